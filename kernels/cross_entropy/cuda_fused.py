"""Launches fused.cu, with as many threads for a row as hold it in registers."""

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction

from ..common.cuda_rows import candidates, launch
from .op import CROSS_ENTROPY

loss_and_gradient = CudaFunction(__file__, "fused.cu", "cross_entropy")


@kernel(CROSS_ENTROPY, candidates)
def cross_entropy(
    logits: Tensor, target: Tensor, out: tuple[Tensor, Tensor], problem: Problem, config: Config
) -> None:
    settings = config | {"ignore_index": f"{problem.param('ignore_index')}ll"}
    launch(loss_and_gradient, logits, target, *out, problem=problem, config=settings)
