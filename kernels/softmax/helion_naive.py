"""The streaming kernel with an element for each thread, as in naive.cu: narrow loads, and two passes."""

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.helion import run

from .helion_online import softmax_streaming
from .op import SOFTMAX


@kernel(SOFTMAX, lambda problem: [{"block_sizes": [1, 128, 128], "num_warps": 4}])
def softmax(x: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    run(softmax_streaming, config, x.view(-1, x.shape[-1]), y.view(-1, x.shape[-1]))
