"""Tile sizes for the Triton and Helion matmuls."""

from typing import NamedTuple

from kernelscope.kernel import Problem

from .tiling import can_use_tma, fills_card


class Tile(NamedTuple):
    m: int
    n: int
    k_bytes: int
    warps: int
    stages: int


# Largest first: a large tile loads the fewest bytes per product.
FOR_TENSOR_CORES = [
    Tile(128, 256, 128, warps=8, stages=3),
    Tile(128, 256, 128, warps=8, stages=4),
    Tile(256, 128, 128, warps=8, stages=4),
    Tile(128, 128, 128, warps=4, stages=4),
    Tile(128, 128, 64, warps=4, stages=4),
    Tile(64, 64, 128, warps=4, stages=3),
]
FOR_FMA_PIPE = [
    Tile(128, 128, 64, warps=8, stages=3),
    Tile(128, 128, 128, warps=8, stages=2),
    Tile(128, 256, 64, warps=8, stages=3),
    Tile(64, 128, 64, warps=4, stages=3),
    Tile(64, 128, 128, warps=4, stages=3),
    Tile(64, 64, 64, warps=4, stages=3),
]


def uses_descriptors(problem: Problem) -> bool:
    return can_use_tma(problem) and problem.precision.name != "fp32"


def wants_b_transposed(problem: Problem) -> bool:
    """Hopper's tensor cores read 32-bit operands only with K contiguous."""
    return uses_descriptors(problem) and problem.precision.name == "tf32"


def tiles(problem: Problem, store_pieces: int) -> list[Tile]:
    """A descriptor store goes through shared memory, a tile at a time in `store_pieces` pieces."""

    def fits(tile: Tile) -> bool:
        staged = tile.m * tile.n * problem.itemsize // store_pieces if uses_descriptors(problem) else 0
        return tile.stages * (tile.m + tile.n) * tile.k_bytes + staged < problem.target.shared_memory_bytes

    *larger, smallest = FOR_FMA_PIPE if problem.precision.name == "fp32" else FOR_TENSOR_CORES
    return [tile for tile in larger if fits(tile) and fills_card(problem, tile.m, tile.n)] + [smallest]
