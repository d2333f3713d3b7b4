"""How Triton and Helion may divide a 16-bit product on Hopper. hopper_costs.py chooses among the plans."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kernelscope.kernel import Problem, ceil_div, next_power_of_2

from ..common.product_tile import Tile
from .tiling import can_use_tma, has_wide_pointer_loads, is_aligned, layout, tile_count

# pointers, tiles: a program for each tile, which loads by pointers or by the TMA.
# persistent: a program for each SM, fed by the TMA.
# halved: the same, but in a last wave that would leave half of the SMs idle, two share each tile.
Schedule = Literal["pointers", "tiles", "persistent", "halved"]

LARGEST = Tile(128, 256, 128, warps=8, stages=4)  # halved or split; whole, the persistent one is as good
HALF_OF_LARGEST = Tile(128, 128, 128, warps=4, stages=6)
PERSISTENT = [Tile(128, 256, 128, warps=8, stages=3), HALF_OF_LARGEST]
FOR_LONG_K = [
    Tile(128, 128, 128, warps=8, stages=6),
    Tile(128, 128, 128, warps=4, stages=3),
    Tile(64, 256, 128, warps=4, stages=5),
    Tile(64, 128, 256, warps=4, stages=4),
    Tile(64, 128, 128, warps=4, stages=4),
    Tile(64, 64, 256, warps=4, stages=6),
]
# Widths between the powers of two, with which the last wave can be fuller.
WITH_STRIPS = [
    Tile(128, 320, 128, warps=8, stages=4),
    Tile(128, 288, 128, warps=8, stages=4),
    Tile(128, 192, 128, warps=8, stages=5),
    Tile(128, 160, 128, warps=8, stages=6),
    Tile(128, 144, 128, warps=8, stages=6),
    Tile(64, 160, 128, warps=4, stages=4),
]
NARROW = Tile(64, 32, 512, warps=4, stages=4)  # spreads a small C without splitting K
# These mostly store, so an SM wants several programs.
FOR_SHORT_K = [Tile(128, 128, 64, warps=4, stages=3), Tile(64, 128, 64, warps=4, stages=2)]
FOR_ONE_STEP = Tile(64, 128, 32, warps=4, stages=2)
FEW_ROWS = 64
FOR_FEW_ROWS = [(64, 256, 4), (32, 256, 6), (128, 256, 4)]  # width, K bytes, stages
SPLITS = (2, 3, 4, 5, 6, 8, 11, 16, 22, 33, 66, 132)  # few, since each is a build of its own


class Plan(NamedTuple):
    schedule: Schedule
    tile: Tile
    splits: int = 1  # programs that share a tile's K


def has_plans(problem: Problem) -> bool:
    """block_tiles.py serves the rest: other GPUs and dtypes, and a C whose rows the TMA cannot store."""
    on_hopper = problem.target.is_hopper and can_use_tma(problem)
    return on_hopper and problem.itemsize == 2 and is_aligned(problem, problem.shape[3])


def plans(problem: Problem) -> Iterator[Plan]:
    (_, m, k, n), sms = problem.shape, problem.target.sm_count
    found = [Plan("persistent", tile) for tile in PERSISTENT]
    found += [Plan("tiles", tile) for tile in [NARROW, *FOR_SHORT_K * (k <= 512)]]
    found += [plan for tile in FOR_LONG_K for plan in _with_splits(problem, Plan("tiles", tile))]
    found += _with_splits(problem, Plan("tiles", LARGEST))[1:]
    if layout(problem)[0] == "n" or is_aligned(problem, m):  # the last tiles move back inside C
        found += [Plan("tiles", tile) for tile in WITH_STRIPS if tile.m <= m and tile.n <= n and k >= 256]
    full_waves, rest = divmod(tile_count(problem, LARGEST.m, LARGEST.n), sms)
    if 0 < full_waves < 32 and 0 < rest <= sms // 2:
        found.append(Plan("halved", LARGEST))
    if has_wide_pointer_loads(problem):
        found += [Plan("pointers", FOR_ONE_STEP)] * (k <= 16)
        for width, k_bytes, stages in FOR_FEW_ROWS * (m <= FEW_ROWS):
            tile = Tile(max(16, next_power_of_2(m)), width, k_bytes, warps=4, stages=stages)
            found += _with_splits(problem, Plan("pointers", tile))
    for plan in found:  # but those whose tile would be more than half empty
        if plan.tile.m < 2 * max(m, 33) and plan.tile.k_bytes // 2 <= 2 * max(k, 16):
            yield plan


def _with_splits(problem: Problem, plan: Plan) -> list[Plan]:
    """Whole; split to fill the GPU half, once or twice; and split to waste the least of the last wave."""
    (_, _, k, _), sms = problem.shape, problem.target.sm_count
    count = tile_count(problem, plan.tile.m, plan.tile.n)
    possible = [splits for splits in SPLITS if k >= max(512, 128 * splits) and count < 3 * sms]
    chosen = {max((s for s in possible if s * count <= room), default=1) for room in (sms // 2, sms, 2 * sms)}
    if possible and count > sms // 2:
        chosen.add(min(possible[:3], key=lambda splits: ceil_div(count * splits, sms) / splits))
    return [plan._replace(splits=splits) for splits in sorted({1} | chosen)]
