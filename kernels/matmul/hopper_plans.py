"""How Triton and Helion may divide a 16-bit product on Hopper, and an estimate of each way's time.

The constants are nanoseconds, fitted to races on an H100 by tests/benchmarks/fit_plans.py. Only the order of
the estimates matters, and the rates are not the hardware's.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kernelscope.kernel import Problem, ceil_div, next_power_of_2

from ..common.product_tile import Tile
from .tiling import can_use_tma, has_wide_pointer_loads, is_aligned, tile_count

# pointers, tiles: a program for each tile, which loads by pointers or by the TMA.
# persistent: a program for each SM, fed by the TMA.
# halved: the same, but in a last wave that would leave half of the SMs idle, two share each tile.
Schedule = Literal["pointers", "tiles", "persistent", "halved"]

PERSISTENT = [Tile(128, 256, 128, warps=8, stages=3), Tile(128, 128, 128, warps=4, stages=6)]
LARGEST = Tile(128, 256, 128, warps=8, stages=4)  # halved or split; whole, the persistent one is as good
FOR_LONG_K = [
    Tile(128, 128, 128, warps=8, stages=6),
    Tile(128, 128, 128, warps=4, stages=3),
    Tile(64, 256, 128, warps=4, stages=5),
    Tile(64, 128, 256, warps=4, stages=4),
    Tile(64, 128, 128, warps=4, stages=4),
    Tile(64, 64, 256, warps=4, stages=6),
]
NARROW = Tile(64, 32, 512, warps=4, stages=4)  # spreads a small C without splitting K
# These mostly store, so an SM wants several programs.
FOR_SHORT_K = [Tile(128, 128, 64, warps=4, stages=3), Tile(64, 128, 64, warps=4, stages=2)]
FOR_ONE_STEP = Tile(64, 128, 32, warps=4, stages=2)
FEW_ROWS = 64
FOR_FEW_ROWS = [(64, 256, 4), (32, 256, 6), (128, 256, 4)]  # width, K bytes, stages
SPLITS = (2, 3, 4, 5, 6, 8, 11, 16, 22, 33, 66, 132)  # few, since each is a build of its own

PER_PRODUCT, PER_LOADED_BYTE, LATENCY = 0.000175, 0.00795, 623.0  # within an SM
L2_BYTES_PER_NS, DRAM_BYTES_PER_NS = 15100.0, 3840.0
WGMMA_START = 52.9  # each costs as much as so many more columns
PER_RESULT, PROGRAM_START = 0.0906, 1550.0
LAUNCH, SECOND_LAUNCH, PER_PARTIAL_SUM = 1690.0, 2410.0, 0.0035
HALVED_START = 2630.0
# Times as long:
MMA_SYNC = 6.22  # which tiles of fewer than 64 rows use
POINTER_LOADS, ZERO_FILLED_LOADS = 1.49, 1.62
OVERLAPPED_STORES = 0.734


class Plan(NamedTuple):
    schedule: Schedule
    tile: Tile
    splits: int = 1  # programs that share a tile's K


def has_plans(problem: Problem) -> bool:
    """block_tiles.py serves the rest: other GPUs and dtypes, and a C whose rows the TMA cannot store."""
    on_hopper = problem.target.is_hopper and can_use_tma(problem)
    return on_hopper and problem.itemsize == 2 and is_aligned(problem, problem.shape[3])


def fastest_plans(problem: Problem) -> list[Plan]:
    """As many as are worth a race, the best first."""
    return sorted(plans(problem), key=lambda plan: estimated_ns(problem, plan))[:8]


def plans(problem: Problem) -> Iterator[Plan]:
    (_, m, k, _), sms = problem.shape, problem.target.sm_count
    found = [Plan("persistent", tile) for tile in PERSISTENT]
    found += [Plan("tiles", tile) for tile in [NARROW, *FOR_SHORT_K * (k <= 512)]]
    found += [plan for tile in FOR_LONG_K for plan in _with_splits(problem, Plan("tiles", tile))]
    found += _with_splits(problem, Plan("tiles", LARGEST))[1:]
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


def estimated_ns(problem: Problem, plan: Plan) -> float:
    (batch, m, k, n), (schedule, tile, splits) = problem.shape, plan
    count, steps = tile_count(problem, tile.m, tile.n) * splits, ceil_div(2 * k, tile.k_bytes * splits)
    waves, is_persistent = ceil_div(count, problem.target.sm_count), schedule in ("persistent", "halved")
    residents = 1 if is_persistent else min(waves, _programs_per_sm(problem, tile))

    # A step along K waits for the slowest of three: its products, its loads, and their latency.
    products = tile.m * (tile.n + WGMMA_START) * tile.k_bytes / 2 * (MMA_SYNC if tile.m < 64 else 1)
    if schedule == "pointers":
        loaded = (min(m, tile.m) + tile.n) * tile.k_bytes * POINTER_LOADS
    else:
        overhangs = tile.m > m or tile.n > n or tile.k_bytes > 2 * k
        loaded = tile.stage_bytes * (ZERO_FILLED_LOADS if overhangs else 1)
    step = _soft_max(
        products * PER_PRODUCT, loaded * PER_LOADED_BYTE, LATENCY / (tile.stages - 1) / residents
    )

    stores = min(m, tile.m) * tile.n * PER_RESULT * (OVERLAPPED_STORES if is_persistent else 1 / residents)
    in_sms = (waves - 0.5 * (schedule == "halved")) * (steps * step + stores)
    in_sms += 0 if is_persistent else (ceil_div(waves, residents) - 1) * PROGRAM_START
    in_l2 = count * steps * loaded / L2_BYTES_PER_NS
    in_dram = batch * (m * k + k * n + m * n) * 2 / DRAM_BYTES_PER_NS
    adding = SECOND_LAUNCH + batch * m * n * splits * PER_PARTIAL_SUM if splits > 1 else 0
    return LAUNCH + _soft_max(in_sms, in_l2, in_dram) + adding + HALVED_START * (schedule == "halved")


def _programs_per_sm(problem: Problem, tile: Tile) -> int:
    """The results leave through the stages' shared memory. A thread has about 56 registers besides them."""
    shared_bytes = max(tile.stages * tile.stage_bytes, 2 * tile.m * tile.n)
    registers = tile.m * tile.n + 56 * 32 * tile.warps
    return min((problem.target.shared_memory_bytes + 1024) // (shared_bytes + 1024), 65536 // registers)


def _soft_max(*times: float) -> float:
    """Waits of about the same length do not overlap perfectly."""
    return sum(time**3 for time in times) ** (1 / 3)
