"""Launches a kernel that is built on sm90_pipeline.cuh, as its tiling says."""

from torch import Tensor

from kernelscope.kernel import Config
from kernelscope.toolchain.cuda import CudaFunction, TensorMap, macros

from .sm90_operands import Operands
from .sm90_tiling import WARPGROUP

WARP = 32


def launch(
    function: CudaFunction, factors: Operands, c: Tensor, config: Config, *arguments: Tensor | int
) -> dict[str, object]:
    """Returns the macros of its build."""
    maps, defines, tiling = factors
    output: Tensor | TensorMap = c
    if tiling.splits:
        grid, producer = (tiling.tiles * tiling.splits, 1), WARP
    elif tiling.shares > 1:
        grid, producer = (tiling.tiles, tiling.shares), WARPGROUP
    else:
        grid, producer = (tiling.resident_blocks, 1), WARPGROUP
        if defines["aligned"]:
            output = TensorMap(c, min(32, tiling.tile_n) if tiling.swapped else 16)
    stages = min(config["stages"], tiling.most_stages)
    sizes = {"stages": stages, "shared_bytes": tiling.shared_bytes(stages)}
    defines = macros(tiling.problem, config | defines | sizes)
    function(
        *(*maps, output, *arguments),
        grid=grid,
        block=tiling.consumers * WARPGROUP + producer,
        shared_bytes=sizes["shared_bytes"],
        defines=defines,
    )
    return defines
