"""Estimates how long a wgmma kernel takes with some tiling, so that any shape can be given a good one.

The constants are nanoseconds, fitted to races by tests/benchmarks/fit_plans.py. Only the order of the
estimates matters, and the rates are not the hardware's.
"""

from collections.abc import Iterable
from functools import partial

from kernelscope.kernel import ceil_div

from .sm90_tiling import BOX_COLUMNS, ROW_BYTES, SLAB_ROWS, THIN, Tiling
from .tiling import is_aligned, soft_max

SM_BYTES_PER_NS, L2_BYTES_PER_NS, DRAM_BYTES_PER_NS = 116.0, 21600.0, 5480.0
STREAMED_BYTES_PER_NS = 5760.0  # of the large operand, where C is THIN
POWER_PER_BYTE = 1.55e-06  # L2 draws power that the clock then lacks
PRODUCTS_PER_COLUMN, LATENCY = 1.09, 1400.0  # of a slab in one step, and of a stage
WGMMA_START = 23.4  # each costs as much as so many more columns
CLUSTER_START, TILE_START, BLOCK_START = 290.0, 2180.0, 7530.0
STORE_PER_RESULT, SUM_PER_RESULT = 0.0295, 0.335
SHARE_START, SHARE_PER_RESULT = 1520.0, 0.0602  # of a deep split
SECOND_LAUNCH, ADDING_PER_RESULT = 4550.0, 0.00166  # of the kernel that adds its shares
# Times as long:
SPLIT_STEP, WIDE_MULTICAST_STEP = 1.13, 1.09  # the second where over two blocks wait for each other
MISALIGNED_LOADS = 1.78  # where a box of B straddles cache lines
MISALIGNED_STORES, RAGGED_STORES = 1.74, 3.5  # where a tile of C does, and where the TMA cannot store it
OVERLAPPED_STORES = 0.438
# Not fitted:
SWAPPED_PERCENT = 101  # of a step's time, as on large squares

_soft_max = partial(soft_max, sharpness=5)


def fastest(tilings: Iterable[Tiling]) -> list[Tiling]:
    """As many as are worth a race, the best first."""
    return sorted(tilings, key=estimated_ns)[:8]


def estimated_ns(tiling: Tiling) -> float:
    batch, m, k, n = tiling.problem.shape
    in_dram = batch * (m * k + k * n + m * n) * tiling.problem.itemsize / DRAM_BYTES_PER_NS
    along_k = ceil_div(tiling.steps, tiling.splits or tiling.shares) * _step_ns(tiling)
    ending = _ending_ns(tiling)
    if tiling.splits:
        between_tiles = ending + BLOCK_START
    elif tiling.shares > 1:
        between_tiles = ending + SHARE_START
    else:
        between_tiles = ending * (OVERLAPPED_STORES if tiling.overlaps_stores else 1)
    in_sms = tiling.waves * along_k + (tiling.waves - 1) * between_tiles
    start = CLUSTER_START * (tiling.blocks_per_cluster > 1)
    return start + _soft_max(in_sms, in_dram) + ending + _adding_ns(tiling)


def _adding_ns(tiling: Tiling) -> float:
    results = tiling.tiles * tiling.shares * tiling.tile_m * tiling.tile_n
    return SECOND_LAUNCH + results * ADDING_PER_RESULT if tiling.shares > 1 else 0


def _step_ns(tiling: Tiling) -> float:
    """A step along K waits for the slowest of its products, its loads and their latency."""
    products = tiling.tile_m // SLAB_ROWS * (tiling.tile_n + WGMMA_START) * PRODUCTS_PER_COLUMN
    of_a, of_b = _loaded_bytes(tiling)
    streamed = of_a if tiling.is_narrow else of_b if tiling.sizes[0] <= THIN else 0
    into_sm, from_l2 = tiling.stage_bytes / SM_BYTES_PER_NS, (of_a + of_b) / L2_BYTES_PER_NS
    step = _soft_max(
        products, into_sm, from_l2, streamed / STREAMED_BYTES_PER_NS, LATENCY / tiling.most_stages
    )
    step += (of_a + of_b) * POWER_PER_BYTE
    step *= SWAPPED_PERCENT / 100 if tiling.swapped else 1
    if tiling.splits:
        return step * SPLIT_STEP
    return step * (WIDE_MULTICAST_STEP if tiling.blocks_per_cluster > 2 else 1)


def _loaded_bytes(tiling: Tiling) -> tuple[float, float]:
    """What all blocks together read of A and of B in a step."""
    (m, n), row_bytes = tiling.sizes, tiling.resident_blocks * ROW_BYTES
    rows_of_b: float = min(n, tiling.rows_of_b)
    if not tiling.has_k_contiguous[1] and tiling.tile_n % BOX_COLUMNS:
        rows_of_b *= MISALIGNED_LOADS
    return min(m, tiling.tile_m) * row_bytes / tiling.cluster_n, rows_of_b * row_bytes / tiling.cluster


def _ending_ns(tiling: Tiling) -> float:
    results = tiling.tile_m * tiling.tile_n
    if tiling.splits:
        return TILE_START + results * SUM_PER_RESULT
    if tiling.shares > 1:
        return TILE_START + results * SHARE_PER_RESULT
    stores = results * STORE_PER_RESULT
    if not tiling.swapped:
        stores *= MISALIGNED_STORES if tiling.tile_n % BOX_COLUMNS else 1
        stores *= 1 if is_aligned(tiling.problem, tiling.sizes[1]) else RAGGED_STORES
    return TILE_START + stores
