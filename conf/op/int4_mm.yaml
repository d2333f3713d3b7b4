folder: int4_mm
dtypes: [bf16]
default_variants: [best, streaming]
dimensions: [M, K, N]
shapes:
  large: [16, 8192, 28672]
  small: [16, 4096, 14336]
  cpu: [5, 384, 72]
