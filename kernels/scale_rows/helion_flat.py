"""The rows are read as one, so that loads are 16 bytes wide whatever their width."""

import helion
import helion.language as hl
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.helion import run

from ..elementwise.blocks import Block
from .op import SCALE_ROWS


@helion.kernel
def scale(x: Tensor, factors: Tensor, y: Tensor, width: hl.constexpr) -> None:
    for tile in hl.tile(x.size(0)):
        y[tile] = (x[tile] * factors[tile.index // width]).to(y.dtype)


def candidates(problem: Problem) -> list[Config]:
    blocks = [Block(warps, packs=2) for warps in (4, 8, 16)]
    return [{"block_sizes": [block.elements(problem)], "num_warps": block.warps} for block in blocks]


@kernel(SCALE_ROWS, candidates)
def scale_rows(x: Tensor, factors: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    run(scale, config, x.view(-1), factors.view(-1), y.view(-1), x.shape[-1])
