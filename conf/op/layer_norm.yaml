folder: norms
dtypes: [fp32, fp16, bf16]
default_variants: [fused]
params: {eps: 1.0e-5}
shapes:
  large: [65536, 4096]
  small: [16384, 4096]
  cpu: [2, 9, 256]
