# @package _global_
# What a search gains: llm's square layer. Run `kernelscope tune` on this first, and the paper sets its sweep beside llm's.
experiment:
  max_rounds: 4
  framework: [cuda, triton, helion]
  workloads:
    - op: [mm]
      dtype: [fp16]
      shapes: [[1, 4096, 4096], [16, 4096, 4096], [128, 4096, 4096], [512, 4096, 4096], [2048, 4096, 4096]]
