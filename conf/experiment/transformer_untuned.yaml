# @package _global_
# Shapes that nothing was tuned for. Each is near the main shape of its op in experiment=transformer.
experiment:
  max_rounds: 3
  framework: [cuda, triton, helion]
  workloads:
    - {op: [attention, attention_backward], dtype: [bf16], shapes: [[3, 20, 4500, 128]]}
    - {op: [scaled_mm], shapes: [[3700, 5120, 13824]]}
    - {op: [int4_mm], shapes: [[11, 8192, 29568]]}
    - {op: [cross_entropy], dtype: [bf16], shapes: [[7000, 151936]]}
    - {op: [rms_norm_backward], dtype: [bf16], shapes: [[35000, 3584]]}
