"""The fastest CUDA kernel that the GPU allows."""

from torch import Tensor

from kernelscope.kernel import Config, Kernel, Problem, kernel

from . import cuda_streaming, cuda_wgmma
from .op import INT4_MM


def kernel_for(problem: Problem) -> Kernel:
    return (cuda_wgmma if problem.target.is_hopper else cuda_streaming).int4_mm


@kernel(INT4_MM, lambda problem: kernel_for(problem).candidates(problem))
def int4_mm(
    x: Tensor, weights: Tensor, scales_and_zeros: Tensor, y: Tensor, problem: Problem, config: Config
) -> None:
    kernel_for(problem).launch(x, weights, scales_and_zeros, y, problem, config)
