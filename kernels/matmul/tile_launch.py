"""Launches the CUDA matmuls that give each tile of C a block."""

from pathlib import Path

from torch import Tensor

from kernelscope.kernel import Config, Kernel, Problem
from kernelscope.toolchain.cuda import CudaFunction, macros

from .op import BMM
from .tiling import rows_are_aligned, tile_count


def launch(
    function: CudaFunction,
    matrices: tuple[Tensor, ...],
    bias: Tensor | None,
    problem: Problem,
    config: Config,
    shared_bytes: int = 0,
) -> None:
    function(
        *matrices,
        0 if bias is None else bias,
        *problem.shape[1:],
        grid=tile_count(problem, config["tile_m"], config["tile_n"]),
        block=config["threads"],
        shared_bytes=shared_bytes,
        defines=macros(
            problem, config | {"aligned": rows_are_aligned(problem), "has_bias": bias is not None}
        ),
    )


def ladder_step(file: str, source: str, **config: int) -> Kernel:
    """The early steps have one configuration each, so that only their idea sets them apart."""
    function = CudaFunction(file, source, f"matmul_{Path(source).stem}")

    def bmm(a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config) -> None:
        launch(function, (a, b, c), None, problem, config)

    return Kernel(BMM, bmm, lambda problem: [config], Path(file))
