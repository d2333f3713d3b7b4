"""Launches sm90_wgmma_split.cu, with a cluster of blocks for each tile, which share its K."""

from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction

from .op import ADDMM, BMM, has_contiguous_lines, unbatched
from .sm90_costs import fastest
from .sm90_launch import launch
from .sm90_operands import operands, require_hopper
from .sm90_tiling import CLUSTER_OCCUPANCY, Tiling, snug_tiles

multiply = CudaFunction(__file__, "sm90_wgmma_split.cu", "matmul_wgmma_split")


def tilings(problem: Problem) -> Iterator[Tiling]:
    """Those whose blocks all run at once, and have a few steps along K each. One block can always do."""
    for tile in snug_tiles(problem):
        for splits in CLUSTER_OCCUPANCY:
            tiling = replace(tile, splits=splits)
            is_too_fine = splits > 1 and (tiling.waves > 1 or tiling.steps < 2 * splits)
            if is_too_fine or tiling.accumulators > tiling.free_registers:
                break
            yield tiling


def configured(tiling: Tiling) -> Config:
    sizes = {key: getattr(tiling, key) for key in ("tile_m", "tile_n", "swapped", "splits")}
    return sizes | {"stages": tiling.most_stages}


def candidates(problem: Problem) -> list[Config]:
    require_hopper(problem)
    return [configured(tiling) for tiling in fastest(tilings(problem))]


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    factors, k = operands(a, b, Tiling.of(problem, config)), problem.shape[2]
    (m, n), settings = factors.tiling.sizes, config | {"has_bias": bias is not None}
    launch(multiply, factors, c, settings, 0 if bias is None else bias, m, k, n)


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
