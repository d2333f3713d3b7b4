description: bf16 storage, summed in fp32
