"""Step 10 of the ladder: launches sm90_wgmma_persistent.cu, with a block for each SM."""

from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction

from .op import ADDMM, BMM, has_contiguous_lines, unbatched
from .sm90_costs import fastest
from .sm90_launch import launch
from .sm90_operands import operands, require_hopper
from .sm90_tiling import Tiling, snug_tiles

multiply = CudaFunction(__file__, "sm90_wgmma_persistent.cu", "matmul_wgmma_persistent")

CLUSTERS = ((1, 1), (2, 1), (1, 2), (2, 2), (4, 1), (4, 2))
WIDEST_CLUSTER = 384  # columns; with more, a large product takes up to a tenth longer
BAND_ROWS = 2048  # of C, which are walked together


def tilings(problem: Problem) -> Iterator[Tiling]:
    """Clusters of over two blocks cannot use every SM, so they suit only a single wave."""
    for tile in snug_tiles(problem):
        if tile.accumulators > tile.free_registers or tile.most_stages < 3:
            continue
        m, n = tile.sizes
        for down, across in CLUSTERS:
            if m > (down - 1) * tile.tile_m and n > (across - 1) * tile.tile_n:
                tiling = replace(tile, cluster=down, cluster_n=across)
                if tiling.waves == 1 or (down * across <= 2 and across * tile.tile_n <= WIDEST_CLUSTER):
                    yield tiling


def configured(tiling: Tiling) -> Config:
    """A narrow C is walked a row of tiles at a time. Blocks that read one tile of A are then neighbours."""
    return {
        **{key: getattr(tiling, key) for key in ("tile_m", "tile_n", "swapped", "cluster", "cluster_n")},
        "stages": tiling.most_stages,
        "band": 1 if tiling.is_narrow else BAND_ROWS // tiling.tile_m,
        "overlap": tiling.overlaps_stores,
    }


def candidates(problem: Problem) -> list[Config]:
    require_hopper(problem)
    return [configured(tiling) for tiling in fastest(tilings(problem))]


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    factors, (batch, _, k, _) = operands(a, b, Tiling.of(problem, config)), problem.shape
    (m, n), settings = factors.tiling.sizes, config | {"has_bias": bias is not None}
    launch(multiply, factors, c, settings, 0 if bias is None else bias, batch, m, k, n)


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
