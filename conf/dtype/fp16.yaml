description: fp16 storage, summed in fp32
