folder: scale_rows
dtypes: [fp32, fp16, bf16]
default_variants: [flat]
dimensions: [rows, width]
shapes:
  large: [8192, 128256]
  small: [4096, 50257]
  cpu: [9, 1001]
