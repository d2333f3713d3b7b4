# @package _global_
# llm's square layer, to sweep after `kernelscope tune experiment=tuning`.
# The paper sets the result beside llm's, to say what a search gains.
experiment:
  max_rounds: 4
  framework: [cuda, triton, helion]
  workloads:
    - op: [mm]
      dtype: [fp16]
      shapes: [[1, 4096, 4096], [16, 4096, 4096], [128, 4096, 4096], [512, 4096, 4096], [2048, 4096, 4096]]
