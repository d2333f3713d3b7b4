"""Launches the CUDA matmuls built on async_stages.cuh."""

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Config, Problem
from kernelscope.toolchain.cuda import CudaFunction, macros

from .tiling import rows_are_aligned, tile_count


def launch(function: CudaFunction, *tensors: Tensor, problem: Problem, config: Config) -> None:
    tile_m, tile_n, tile_k = config["tile_m"], config["tile_n"], config["tile_k"]
    stage_bytes = (
        tile_m * (tile_k * problem.itemsize + VECTOR_BYTES) + tile_k * (tile_n + 8) * problem.itemsize
    )
    function(
        *tensors,
        *problem.shape[1:],
        grid=tile_count(problem, tile_m, tile_n),
        block=config["threads"],
        shared_bytes=config["stages"] * stage_bytes,
        defines=macros(problem, config | {"aligned": rows_are_aligned(problem)}),
    )
