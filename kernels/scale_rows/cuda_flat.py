"""Launches flat.cu, which reads all rows as one."""

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, kernel
from kernelscope.toolchain.cuda import CudaFunction, macros

from .op import SCALE_ROWS

scale = CudaFunction(__file__, "flat.cu", "scale_rows")


@kernel(SCALE_ROWS, lambda problem: [{"threads": threads} for threads in (256, 128, 512)])
def scale_rows(x: Tensor, factors: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    count, threads = x.numel(), config["threads"]
    blocks = ceil_div(count * problem.itemsize, threads * VECTOR_BYTES)
    defines = macros(problem, config | {"width": x.shape[-1]})  # dividing by a constant is a multiplication
    scale(x, factors, y, count, grid=blocks, block=threads, defines=defines)
