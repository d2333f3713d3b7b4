"""Estimates how long a wgmma kernel takes with some tiling, so that any shape can be given a good one.

The constants are nanoseconds, fitted to bf16 products on an H100: the layers that
tests/benchmarks/model_shapes.py draws with seeds 1 and 2. Only the order of the estimates matters.
"""

from collections.abc import Iterable
from functools import partial

from kernelscope.kernel import ceil_div

from .sm90_tiling import BOX_COLUMNS, ROW_BYTES, SLAB_ROWS, Tiling
from .tiling import is_aligned, soft_max

L2_BYTES_PER_NS, DRAM_BYTES_PER_NS = 12100, 2970
PRODUCTS_PER_COLUMN, LATENCY = 1.23, 1620  # of a slab in one step, and of a stage
CLUSTER_START, TILE_START, BLOCK_START = 259, 697, 24600
STORE_PER_RESULT, SUM_PER_RESULT = 0.023, 0.221
# Times as long:
TALL_PRODUCTS = 1.023  # where a consumer has two slabs
SWAPPED_PRODUCTS = 1.015
SPLIT_STEP = 1.17
MISALIGNED_LOADS = 1.94  # where a box of B straddles cache lines
MISALIGNED_STORES, RAGGED_STORES = 1.59, 4.1  # where a tile of C does, and where the TMA cannot store it
OVERLAPPED_STORES = 0.6

_soft_max = partial(soft_max, sharpness=5)


def fastest(tilings: Iterable[Tiling]) -> list[Tiling]:
    """As many as are worth a race, the best first."""
    return sorted(tilings, key=estimated_ns)[:8]


def estimated_ns(tiling: Tiling) -> float:
    batch, m, k, n = tiling.problem.shape
    in_dram = batch * (m * k + k * n + m * n) * tiling.problem.itemsize / DRAM_BYTES_PER_NS
    along_k, ending = ceil_div(tiling.steps, tiling.splits or 1) * _step_ns(tiling), _ending_ns(tiling)
    if tiling.splits:
        between_tiles = ending + BLOCK_START
    else:
        between_tiles = ending * (OVERLAPPED_STORES if tiling.overlaps_stores else 1)
    in_sms = tiling.waves * along_k + (tiling.waves - 1) * between_tiles
    return CLUSTER_START * (tiling.blocks_per_cluster > 1) + _soft_max(in_sms, in_dram) + ending


def _step_ns(tiling: Tiling) -> float:
    """A step along K waits for the slowest of three: its products, its loads from L2, and their latency."""
    (m, n), slabs = tiling.sizes, tiling.tile_m // SLAB_ROWS
    products = slabs * tiling.tile_n * PRODUCTS_PER_COLUMN
    products *= (TALL_PRODUCTS if slabs > tiling.consumers else 1) * (
        SWAPPED_PRODUCTS if tiling.swapped else 1
    )
    rows_of_b: float = min(n, tiling.rows_of_b)
    if not tiling.has_k_contiguous[1] and tiling.tile_n % BOX_COLUMNS:
        rows_of_b *= MISALIGNED_LOADS
    rows = min(m, tiling.tile_m) / tiling.cluster_n + rows_of_b / tiling.cluster
    loads = tiling.resident_blocks * rows * ROW_BYTES / L2_BYTES_PER_NS
    step = _soft_max(products, loads, LATENCY / tiling.most_stages)
    return step * (SPLIT_STEP if tiling.splits else 1)


def _ending_ns(tiling: Tiling) -> float:
    results = tiling.tile_m * tiling.tile_n
    if tiling.splits:
        return TILE_START + results * SUM_PER_RESULT
    stores = results * STORE_PER_RESULT
    if not tiling.swapped:
        stores *= MISALIGNED_STORES if tiling.tile_n % BOX_COLUMNS else 1
        stores *= 1 if is_aligned(tiling.problem, tiling.sizes[1]) else RAGGED_STORES
    return TILE_START + stores
