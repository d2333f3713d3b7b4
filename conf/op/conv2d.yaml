folder: conv2d
dtypes: [fp32, tf32, fp16, bf16]
default_variants: [implicit_gemm]
dimensions: ["N", H, W, C, K, R, S]
params:
  stride: 1
  padding: 1
shapes:  # the 3x3 layer of ResNet-50's first stage
  large: [256, 56, 56, 64, 64, 3, 3]
  small: [64, 56, 56, 64, 64, 3, 3]
  cpu: [2, 8, 8, 16, 32, 3, 3]
