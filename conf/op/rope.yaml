folder: rope
dtypes: [fp32, fp16, bf16]
default_variants: [fused]
dimensions: [B, T, H, D]
shapes:
  large: [16, 4096, 32, 128]
  small: [4, 4096, 32, 128]
  cpu: [2, 9, 4, 64]
