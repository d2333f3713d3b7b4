# @package _global_
experiment:
  op: [vector_add, bmm, softmax, softmax_backward]
  framework: [torch, cuda, triton, helion]
