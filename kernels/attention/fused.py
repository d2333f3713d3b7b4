"""PyTorch's fused attention, one pass at a time. Its public function hides the log-sum-exp."""

from typing import Literal

import torch
from torch import Tensor
from torch.backends import cuda

aten = torch.ops.aten
Backend = Literal["cudnn", "flash", "cpu"]


def backend_for(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Backend | None:
    """cuDNN is the fastest from Hopper on. None takes fp32 on a GPU, or rows that are not aligned."""
    if q.is_cpu:
        return "cpu"
    if not q.is_cuda or q.itemsize != 2 or q.shape[-1] % 8:
        return None
    call = (q, k, v, None, 0.0, causal, k.shape[1] != q.shape[1])
    suits_cudnn = torch.cuda.get_device_capability(q.device) >= (9, 0) and q.shape[-1] <= 128
    is_traced = torch.compiler.is_compiling()  # Dynamo cannot ask cuDNN
    if suits_cudnn and q.shape[2] > 1 and (is_traced or cuda.can_use_cudnn_attention(cuda.SDPAParams(*call))):
        return "cudnn"
    return "flash" if cuda.can_use_flash_attention(cuda.SDPAParams(*call)) else None


def forward(backend: Backend, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
    if backend == "cudnn":
        out, logsumexp, *_ = aten._scaled_dot_product_cudnn_attention(q, k, v, None, True, 0.0, causal)
    elif backend == "flash":
        out, logsumexp, *_ = aten._scaled_dot_product_flash_attention(q, k, v, 0.0, causal)
    else:
        out, logsumexp = aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, causal)
    return out, logsumexp.reshape(q.shape[:-1])


def backward(backend: Backend, *inputs: Tensor, causal: bool) -> tuple[Tensor, ...]:
    """`inputs` are grad, q, k, v, out and logsumexp."""
    if backend == "cpu":  # which sums dk and dv in the dtype that it is given
        wide = (x.to(inputs[-1].dtype) for x in inputs)
        gradients = aten._scaled_dot_product_flash_attention_for_cpu_backward(*wide, 0.0, causal)
        return tuple(x.to(inputs[0].dtype) for x in gradients)
    *tensors, logsumexp = inputs
    lengths = (None, None, logsumexp.shape[-1], logsumexp.shape[-1])  # all sequences are equally long
    if backend == "cudnn":
        seed = logsumexp.new_empty((), dtype=torch.int64)  # of a dropout that is off
        return aten._scaled_dot_product_cudnn_attention_backward(
            *tensors, logsumexp.unsqueeze(-1), seed, seed, None, *lengths, 0.0, causal
        )
    seed = logsumexp.new_empty(2, dtype=torch.uint64)
    return aten._scaled_dot_product_flash_attention_backward(*inputs, *lengths, 0.0, causal, seed, seed)
