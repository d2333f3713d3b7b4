"""Launches a kernel that is built on sm90_persistent.cuh or on sm90_split.cuh, as its tiling says."""

from torch import Tensor

from kernelscope.kernel import Config
from kernelscope.toolchain.cuda import CudaFunction, TensorMap, macros

from .sm90_operands import Operands
from .sm90_tiling import WARPGROUP

WARP = 32


def launch(
    function: CudaFunction, factors: Operands, c: Tensor, config: Config, *arguments: Tensor | int
) -> None:
    maps, defines, tiling = factors
    output: Tensor | TensorMap = c
    if tiling.splits:
        blocks, producer = tiling.clusters * tiling.splits, WARP
    else:
        blocks, producer = tiling.resident_blocks, WARPGROUP
        if defines["aligned"]:
            output = TensorMap(c, min(32, tiling.tile_n) if tiling.swapped else 16)
    stages = min(config["stages"], tiling.most_stages)
    sizes = {"stages": stages, "shared_bytes": tiling.shared_bytes(stages)}
    function(
        *(*maps, output, *arguments),
        grid=blocks,
        block=tiling.consumers * WARPGROUP + producer,
        shared_bytes=sizes["shared_bytes"],
        defines=macros(tiling.problem, config | defines | sizes),
    )
