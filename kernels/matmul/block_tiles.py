"""Tile sizes for the Triton and Helion matmuls, where hopper_plans.py has none."""

from kernelscope.kernel import Problem, next_power_of_2

from ..common.product_tile import Tile
from .tiling import can_use_tma, fills_gpu, has_wide_pointer_loads, is_aligned, tile_count, waves

# The best first. For tensor cores that is the largest, since a large tile loads the fewest bytes per product.
FOR_TENSOR_CORES = [
    Tile(128, 256, 128, warps=8, stages=3),
    Tile(128, 256, 128, warps=8, stages=4),
    Tile(128, 128, 128, warps=4, stages=6),
    Tile(128, 128, 128, warps=4, stages=4),
    Tile(128, 128, 128, warps=8, stages=5),
    Tile(128, 128, 64, warps=4, stages=4),
    Tile(64, 64, 128, warps=4, stages=3),
]
# Where none of those fills the GPU and K is not short.
HALF_HEIGHT, SMALL_AND_DEEP = Tile(64, 128, 128, warps=4, stages=6), Tile(64, 64, 256, warps=4, stages=6)
LARGE_AND_SPLIT = Tile(128, 128, 128, warps=4, stages=5)
FOR_FMA_PIPE = [
    Tile(128, 64, 128, warps=4, stages=3),
    Tile(64, 128, 128, warps=4, stages=3),
    Tile(64, 128, 128, warps=4, stages=2),
    Tile(128, 256, 64, warps=8, stages=3),
    Tile(64, 64, 64, warps=4, stages=3),
]
# These only stream B from DRAM, so they keep many bytes in flight: width, K bytes, stages, programs per SM.
FOR_FEW_ROWS = [(64, 256, 4, 1), (32, 512, 4, 1), (64, 256, 4, 2), (128, 128, 5, 2)]
FOR_SOME_ROWS = [(64, 256, 4, 1), (128, 128, 5, 1), (128, 128, 3, 2), (64, 128, 4, 2)]
# By the number of warps. Beyond this, a stage's addresses spill from the registers.
LARGEST_STAGE_BY_POINTERS = {4: 24 << 10, 8: 32 << 10}
LONG_K = 1024  # below this, a second kernel costs more than sharing K gains


def uses_descriptors(problem: Problem) -> bool:
    return can_use_tma(problem) and problem.precision.name != "fp32"


def splits_by_tma(problem: Problem) -> bool:
    """Pointers stream B best for a few rows."""
    return uses_descriptors(problem) and (problem.shape[1] > 128 or not has_wide_pointer_loads(problem))


def fits(problem: Problem, tile: Tile, store_pieces: int) -> bool:
    """A descriptor store goes through shared memory, a tile at a time in `store_pieces` pieces."""
    stage, room = tile.stage_bytes, problem.target.shared_memory_bytes
    if uses_descriptors(problem):
        return tile.stages * stage + tile.m * tile.n * problem.itemsize // store_pieces < room
    return tile.stages * stage < room and stage <= LARGEST_STAGE_BY_POINTERS[tile.warps]


def tiles(problem: Problem, store_pieces: int) -> list[Tile]:
    tensor_cores = problem.precision.name != "fp32"
    *larger, smallest = FOR_TENSOR_CORES if tensor_cores else FOR_FMA_PIPE
    usable = [
        tile for tile in larger if fits(problem, tile, store_pieces) and fills_gpu(problem, tile.m, tile.n)
    ]
    # A tile of half the size takes a little over half the time, but can waste less of the last wave.
    # It gains less where C's rows are ragged, since its fewer warps then spill.
    growth = 0.85 if is_aligned(problem, problem.shape[3]) else 0.6
    if tensor_cores:
        usable.sort(key=lambda tile: waves(problem, tile.m, tile.n) * (tile.m * tile.n) ** growth)
    else:  # a tall tile loses its lead once its rows need a mask
        is_masked = {tile: tile.m > tile.n and problem.shape[1] % tile.m > 0 for tile in usable}
        usable.sort(key=lambda tile: (tile_count(problem, tile.m, tile.n) * tile.m * tile.n, is_masked[tile]))
    if tensor_cores and not usable and problem.shape[2] >= LONG_K // 2:
        tile = HALF_HEIGHT if fills_gpu(problem, 64, 128) and problem.shape[1] > 128 else SMALL_AND_DEEP
        usable = [tile] * fits(problem, tile, store_pieces)
    return [*usable, smallest]


def split_tiles(problem: Problem) -> list[tuple[Tile, int]]:
    """For a C too small to fill the GPU: tiles, each with the number of programs that share its K."""
    _, m, k, _ = problem.shape
    if k < LONG_K or problem.precision.name == "fp32":
        return []
    splits = min(problem.target.sm_count // tile_count(problem, 128, 128), k // (2 * LONG_K))
    if m > 128 and splits > 1 and uses_descriptors(problem):
        return [(LARGE_AND_SPLIT, splits)]
    if m > 64 and (fills_gpu(problem, 64, 64) or k < 2 * LONG_K):
        return []
    height, found = min(128, max(16, next_power_of_2(m))), []
    for width, k_bytes, stages, per_sm in FOR_FEW_ROWS if height < 64 else FOR_SOME_ROWS:
        tile = Tile(height, width, k_bytes, warps=4, stages=stages)
        splits = round(per_sm * problem.target.sm_count / tile_count(problem, height, width) - 0.3)
        if stages * tile.stage_bytes < problem.target.shared_memory_bytes:
            found.append((tile, max(1, min(splits, k * 4 // LONG_K))))
    return found
