"""The rows are read as one, so that loads are 16 bytes wide whatever their width."""

import helion
import helion.language as hl
from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Config, Problem, kernel
from kernelscope.toolchain.helion import run

from .op import SCALE_ROWS


@helion.kernel
def scale(x: Tensor, factors: Tensor, y: Tensor, width: hl.constexpr) -> None:
    for tile in hl.tile(x.size(0)):
        y[tile] = (x[tile] * factors[tile.index // width]).to(y.dtype)


def candidates(problem: Problem) -> list[Config]:
    per_warp = 32 * 2 * VECTOR_BYTES // problem.itemsize  # two loads in flight for each thread
    return [{"block_sizes": [warps * per_warp], "num_warps": warps} for warps in (4, 8, 16)]


@kernel(SCALE_ROWS, candidates)
def scale_rows(x: Tensor, factors: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    run(scale, config, x.view(-1), factors.view(-1), y.view(-1), x.shape[-1])
