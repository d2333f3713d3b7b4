folder: max_pool2d
dtypes: [fp32, fp16, bf16]
default_variants: [direct]
dimensions: ["N", H, W, C]
params:  # ResNet-50's
  kernel_size: 3
  stride: 2
  padding: 1
shapes:
  large: [64, 112, 112, 64]
  small: [64, 112, 112, 64]
  cpu: [2, 12, 12, 16]
