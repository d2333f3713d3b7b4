"""Tile sizes for the Triton and Helion attention kernels."""

from typing import NamedTuple

from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import VECTOR_BYTES, Problem, next_power_of_2

LARGEST_HEAD = 256  # a tile of the output stays in registers
SMALLEST_DOT = 16


class Tile(NamedTuple):
    queries: int
    keys: int
    warps: int
    stages: int


# By the largest head that they suit. Neither compiler overlaps a program's softmax with its products,
# so an SM wants several small programs: one's softmax then runs beside another's products.
FOR_16_BITS = {
    64: [Tile(64, 128, 4, 3), Tile(128, 128, 4, 3), Tile(128, 64, 8, 3), Tile(64, 64, 4, 3)],
    128: [Tile(64, 64, 4, 3), Tile(128, 128, 8, 3), Tile(128, 64, 8, 2), Tile(64, 64, 4, 2)],
    256: [Tile(128, 64, 8, 2), Tile(64, 32, 4, 2)],
}
FOR_TF32 = {
    64: [Tile(128, 64, 8, 2), Tile(64, 32, 4, 2)],
    128: [Tile(128, 32, 8, 2), Tile(64, 32, 4, 2), Tile(32, 32, 4, 1)],
    256: [Tile(32, 32, 4, 2), Tile(16, 16, 4, 1)],
}
FOR_FMA_PIPE = {
    64: [Tile(64, 32, 8, 2), Tile(32, 32, 4, 2)],
    128: [Tile(32, 32, 8, 2), Tile(32, 16, 4, 2)],
    256: [Tile(16, 16, 8, 2), Tile(16, 16, 4, 1)],
}


def padded_head(problem: Problem) -> int:
    if (head_size := problem.shape[-1]) > LARGEST_HEAD:
        raise Unsupported(f"attention kernels take head sizes up to {LARGEST_HEAD}, not {head_size}")
    return max(SMALLEST_DOT, next_power_of_2(head_size))


def smallest_sizes(problem: Problem) -> tuple[int, int]:
    """The tokens and head size that Helion 1.5 needs. It fails to pad the smallest matrices itself."""
    tokens, head_size = problem.shape[2:]
    is_small = min(tokens, head_size) < SMALLEST_DOT
    return (max(tokens, SMALLEST_DOT), padded_head(problem)) if is_small else (tokens, head_size)


def uses_descriptors(problem: Problem) -> bool:
    rows_are_aligned = problem.shape[-1] * problem.itemsize % VECTOR_BYTES == 0
    return problem.target.has_clusters and problem.itemsize == 2 and rows_are_aligned


def arranged(k: Tensor, problem: Problem) -> Tensor:
    """In the FMA pipe's products, neighbouring threads read neighbouring keys.

    Stored token by token, those would all lie in one bank of shared memory.
    """
    return k.mT.contiguous().mT if problem.precision.name == "fp32" else k


def tiles(problem: Problem) -> list[Tile]:
    head = padded_head(problem)

    def fits(tile: Tile) -> bool:
        rows = tile.queries + 2 * tile.stages * tile.keys
        return rows * head * problem.itemsize < problem.target.shared_memory_bytes

    table = {"fp32": FOR_FMA_PIPE, "tf32": FOR_TF32}.get(problem.precision.name, FOR_16_BITS)
    return list(filter(fits, table[max(head, min(table))]))
