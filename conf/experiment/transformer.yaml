# @package _global_
# The kernels that a transformer spends its time in. docs/transformer.md describes them.
# Each op has a main shape, and a neighbour of it that nothing was tuned for.
experiment:
  max_rounds: 3
  framework: [torch, torch_compile, cuda, triton, helion]
  workloads:
    - {op: [attention, attention_backward], dtype: [bf16], shapes: [[4, 16, 4096, 128]], labels: [main]}
    - {op: [scaled_mm], shapes: [[4096, 4096, 14336]], labels: [main]}
    - {op: [int4_mm], shapes: [[16, 8192, 28672]], labels: [main]}
    - {op: [cross_entropy], dtype: [bf16], shapes: [[8192, 128256]], labels: [main]}
    - {op: [rms_norm_backward], dtype: [bf16], shapes: [[32768, 4096]], labels: [main]}

    - {op: [attention, attention_backward], dtype: [bf16], shapes: [[3, 20, 4500, 128]], labels: [neighbour]}
    - {op: [scaled_mm], shapes: [[3700, 5120, 13824]], labels: [neighbour]}
    - {op: [int4_mm], shapes: [[11, 8192, 29568]], labels: [neighbour]}
    - {op: [cross_entropy], dtype: [bf16], shapes: [[7000, 151936]], labels: [neighbour]}
    - {op: [rms_norm_backward], dtype: [bf16], shapes: [[35000, 3584]], labels: [neighbour]}

    - op: [scaled_mm]
      shapes: [[16, 7168, 18432], [64, 7168, 18432], [256, 7168, 18432], [1000, 8192, 8192], [8192, 8192, 8192]]
    - op: [int4_mm]  # Llama-3-70B's MLP: 117 MB of weights
      shapes: [[1, 8192, 28672], [64, 8192, 28672], [1, 28672, 8192], [16, 28672, 8192], [64, 28672, 8192]]
    - op: [cross_entropy]
      dtype: [bf16]
      shapes: [[8192, 32000], [8192, 50257]]
    - op: [rms_norm_backward]
      dtype: [bf16]
      shapes: [[65536, 2048], [32768, 5120], [16384, 8192], [8192, 16384]]
    - &attention
      op: [attention, attention_backward]
      dtype: [bf16]
      shapes: [  # about 16,384 tokens of width 2,048
        [16, 32, 1024, 64], [4, 32, 4096, 64], [1, 32, 16384, 64], [5, 32, 3001, 64],
        [16, 16, 1024, 128], [4, 16, 4096, 128], [1, 16, 16384, 128], [5, 16, 3001, 128],
      ]
    - {<<: *attention, params: {causal: true}}
    - &in_fp16 {<<: *attention, dtype: [fp16], shapes: [[4, 32, 4096, 64], [4, 16, 4096, 128]]}
    - {<<: *in_fp16, params: {causal: true}}
    - {<<: *attention, shapes: [[2, 32, 4096, 128]], params: {causal: true, group: 4}}
