"""Estimates how long each of hopper_plans.py's plans takes, so that any shape can be given a good one.

The constants are nanoseconds, fitted to races by tests/benchmarks/fit_plans.py. Only the order of
the estimates matters, and the rates are not the hardware's.
"""

from functools import partial

from kernelscope.kernel import Problem, ceil_div

from ..common.product_tile import Tile
from .hopper_plans import HALF_OF_LARGEST, Plan, plans
from .tiling import soft_max, tile_count

PER_PRODUCT, PER_LOADED_BYTE, LATENCY = 0.000185, 0.00511, 621.0  # within an SM
L2_BYTES_PER_NS, DRAM_BYTES_PER_NS = 16700.0, 4990.0
WGMMA_START, STRIP_START = 88.3, 55.3  # each costs as much as so many more columns
PER_RESULT, PROGRAM_START = 0.0816, 1460.0
LAUNCH, SECOND_LAUNCH, PER_PARTIAL_SUM = 1940.0, 1680.0, 0.00435
HALVED_START = 1720.0
# Times as long:
MMA_SYNC = 4.41  # which tiles of fewer than 64 rows use
POINTER_LOADS, ZERO_FILLED_LOADS = 2.18, 2.51
OVERLAPPED_STORES = 0.74

_soft_max = partial(soft_max, sharpness=3)


def fastest_plans(problem: Problem) -> list[Plan]:
    """As many as are worth a race, the best first."""
    ranked = sorted(plans(problem), key=lambda plan: estimated_ns(problem, plan))
    schedule, tile, _ = ranked[0]
    # In a few waves, races favour half tiles throughout, which the estimate underrates.
    if schedule == "halved" and tile_count(problem, tile.m, tile.n) < 3 * problem.target.sm_count:
        ranked.sort(key=lambda plan: plan != Plan("persistent", HALF_OF_LARGEST))
    return ranked[:8]


def estimated_ns(problem: Problem, plan: Plan) -> float:
    (batch, m, k, n), (schedule, tile, splits) = problem.shape, plan
    count, steps = tile_count(problem, tile.m, tile.n) * splits, ceil_div(2 * k, tile.k_bytes * splits)
    waves, is_persistent = ceil_div(count, problem.target.sm_count), schedule in ("persistent", "halved")
    residents = 1 if is_persistent else min(waves, _programs_per_sm(problem, tile))

    # A step along K waits for the slowest of three: its products, its loads, and their latency.
    columns = tile.n + WGMMA_START + STRIP_START * bool(tile.strip)
    products = tile.m * columns * tile.k_bytes / 2 * (MMA_SYNC if tile.m < 64 else 1)
    if schedule == "pointers":
        loaded = (min(m, tile.m) + tile.n) * tile.k_bytes * POINTER_LOADS
    else:
        overhangs = tile.m > m or tile.n > n or tile.k_bytes > 2 * k
        loaded = tile.stage_bytes * (ZERO_FILLED_LOADS if overhangs else 1)
    latency = LATENCY / ((tile.stages - 1) * residents)
    step = _soft_max(products * PER_PRODUCT, loaded * PER_LOADED_BYTE, latency)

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
