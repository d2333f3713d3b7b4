"""Launches fused.cu as layer_norm or rms_norm."""

from functools import partial

from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel
from kernelscope.toolchain.cuda import CudaFunction, macros

from ..common.cuda_floats import float_literal
from ..common.cuda_rows import candidates, launch
from .op import LAYER_NORM, RMS_NORM
from .shifted import empty_table

normalize = CudaFunction(__file__, "fused.cu", "normalize")
shift = CudaFunction(__file__, "shifted.cu", "shift")


@kernel(LAYER_NORM, partial(candidates, is_heavy=True))
def layer_norm(
    x: Tensor, weight: Tensor, bias: Tensor | None, y: Tensor, problem: Problem, config: Config
) -> None:
    width, centered = len(weight), {"centered": bias is not None}
    parameters = [weight] if bias is None else [weight, bias]  # without a bias, the weight stands in for it
    if width % config["pack"]:
        tables, defines = list(map(empty_table, parameters)), macros(problem, centered)
        grid, pitch = ceil_div(width, 256), tables[0].stride(0)
        shift(
            weight, parameters[-1], tables[0], tables[-1], width, pitch, grid=grid, block=256, defines=defines
        )
        parameters = tables
    settings = config | centered | {"eps": float_literal(problem.param("eps"))}
    launch(normalize, x, parameters[0], parameters[-1], y, problem=problem, config=settings)


@kernel(RMS_NORM, candidates)
def rms_norm(x: Tensor, weight: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    layer_norm.launch(x, weight, None, y, problem, config)
