"""Tile sizes for the Triton and Helion kernels of attention's backward pass."""

from typing import NamedTuple

from kernelscope.kernel import Problem

from ..attention.tiles import padded_head


class Tile(NamedTuple):
    own: int  # the queries, or the keys, whose gradients a program sums in its registers
    step: int  # how many of the other kind it takes at a time
    warps: int
    stages: int


# By the largest head that they suit. A program holds the sums for dk and dv, and two tiles of scores.
FOR_16_BITS = {
    64: [Tile(64, 64, 4, 3), Tile(128, 64, 8, 3), Tile(128, 32, 4, 3)],
    128: [Tile(128, 64, 8, 3), Tile(128, 32, 8, 3), Tile(128, 32, 8, 2), Tile(64, 32, 4, 2)],
    256: [Tile(32, 32, 8, 2), Tile(32, 16, 8, 1)],
}
# mma.sync takes its operands from registers as well, which leaves fewer for the tiles.
FOR_MMA = FOR_16_BITS | {
    64: [Tile(64, 32, 4, 2), Tile(128, 64, 8, 3), Tile(64, 64, 4, 3)],
    128: [Tile(64, 32, 4, 2), Tile(128, 16, 8, 2)],
}
FOR_32_BITS = {
    64: [Tile(32, 32, 8, 2), Tile(32, 16, 4, 2)],
    128: [Tile(32, 16, 8, 2), Tile(16, 16, 8, 1)],
    256: [Tile(16, 16, 8, 1)],
}


def tiles(problem: Problem) -> list[Tile]:
    head = padded_head(problem)

    def fits(tile: Tile) -> bool:
        rows = 2 * (tile.own + tile.stages * tile.step)
        return rows * head * problem.itemsize < problem.target.shared_memory_bytes

    uses_mma = problem.target.capability[0] in (8, 12)
    table = FOR_32_BITS if problem.itemsize == 4 else FOR_MMA if uses_mma else FOR_16_BITS
    return list(filter(fits, table[max(head, min(table))]))
