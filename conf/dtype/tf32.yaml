description: fp32 matrices multiplied in TF32, and summed in fp32
