# @package _global_
# One algorithm in three languages, and then a better one: which of the two makes the difference?
experiment:
  workloads:
    - op: [vector_add, softmax]
      dtype: [fp32, fp16]
      variant: [naive, vectorized, online]
