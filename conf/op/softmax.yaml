folder: softmax
dtypes: [fp32, fp16, bf16]
default_variants: [online]
shapes:
  large: [64, 4096, 1024]
  small: [16, 4096, 1024]
  cpu: [2, 9, 256]
