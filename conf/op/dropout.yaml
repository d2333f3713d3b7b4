folder: dropout
dtypes: [fp32, fp16, bf16]
default_variants: [philox]
params:
  p: 0.1
shapes:
  large: [50000000]
  small: [50000000]
  cpu: [32768]
