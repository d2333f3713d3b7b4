# @package _global_
# The shapes of experiment=transformer to search, with `kernelscope tune experiment=transformer_tuned --ship`.
experiment:
  max_rounds: 3
  framework: [cuda, triton, helion]
  workloads:
    - op: [cross_entropy]
      dtype: [bf16]
      shapes: [[8192, 32000], [8192, 50257], [8192, 128256]]
    - &attention
      op: [attention, attention_backward]
      dtype: [bf16]
      shapes: [[4, 32, 4096, 64], [4, 16, 4096, 128]]
    - {<<: *attention, op: [attention], params: {causal: true}}
    - op: [scaled_mm]
      shapes: [[256, 7168, 18432], [4096, 4096, 14336]]
    - op: [int4_mm]
      shapes: [[16, 8192, 28672]]
    - op: [rms_norm_backward]
      dtype: [bf16]
      shapes: [[32768, 4096]]
