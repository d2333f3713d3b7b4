"""Launches sm90_wgmma_deep_split.cu, in which any number of blocks share a tile's K."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction

from . import cuda_wgmma_persistent
from .op import ADDMM, BMM, has_contiguous_lines, unbatched
from .sm90_costs import fastest
from .sm90_launch import launch
from .sm90_operands import operands, require_hopper
from .sm90_tiling import BOX_COLUMNS, WARPGROUP, Tiling

multiply = CudaFunction(__file__, "sm90_wgmma_deep_split.cu", "multiply_shares")
add = CudaFunction(__file__, "sm90_wgmma_deep_split.cu", "add_shares")

WAVES = (1, 2, 3, 5)
FEWEST_STEPS = 8  # in a share


def tilings(problem: Problem) -> Iterator[Tiling]:
    """Of a C that takes up to two waves, with as many shares as fill a few."""
    for tile in cuda_wgmma_persistent.tilings(problem):
        has_whole_boxes = tile.swapped or tile.tile_n % BOX_COLUMNS == 0
        if has_whole_boxes and tile.blocks_per_cluster <= 2 and tile.waves <= 2:
            most = tile.steps // FEWEST_STEPS
            counts = {min(most, waves * tile.resident_clusters // tile.clusters) for waves in WAVES}
            yield from (replace(tile, shares=shares) for shares in sorted(counts) if shares > 1)


def configured(tiling: Tiling) -> Config:
    config = cuda_wgmma_persistent.configured(tiling)
    return {key: value for key, value in config.items() if key != "overlap"} | {"shares": tiling.shares}


def candidates(problem: Problem) -> list[Config]:
    require_hopper(problem)
    if not (found := fastest(tilings(problem))):
        raise Unsupported("a deep split needs a long K, and a C of few tiles")
    return list(map(configured, found))


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    factors, k = operands(a, b, Tiling.of(problem, config)), problem.shape[2]
    tiling, settings = factors.tiling, config | {"has_bias": bias is not None}
    (m, n), shares = tiling.sizes, settings.pop("shares")  # an argument, so that one build serves all
    sums = c.new_empty((tiling.tiles, shares, tiling.tile_m * tiling.tile_n), dtype=torch.float32)
    defines = launch(multiply, factors, sums, settings, m, k, n, shares)
    grid, block = (tiling.tiles, tiling.accumulators // 4), tiling.consumers * WARPGROUP
    add(sums, c, 0 if bias is None else bias, m, n, shares, grid=grid, block=block, defines=defines)


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
