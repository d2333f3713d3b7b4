# @package _global_
# From a thread for each output to Hopper's tensor cores, one idea at a time.
ncu:
  longest_call_ms: 1000
experiment:
  framework: [cuda]
  workloads:
    - op: [mm]
      dtype: [fp32]
      shapes: [[4096, 4096, 4096]]
      variant: [naive, coalesced, tiled, blocktile_2d, vectorized, vectorized_transposed, warptile]
    - op: [mm]
      dtype: [fp16]
      shapes: [[4096, 4096, 4096]]
      variant: [warptile, tensor_core, wgmma, wgmma_persistent]
