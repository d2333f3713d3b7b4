"""Block sizes for the elementwise kernels of all three languages."""

from typing import NamedTuple

from kernelscope.kernel import VECTOR_BYTES, Problem
from kernelscope.op import Op


class Block(NamedTuple):
    warps: int
    packs: int  # 16-byte loads of each input, for each thread

    def elements(self, problem: Problem) -> int:
        return self.warps * 32 * self.packs * VECTOR_BYTES // problem.itemsize


def blocks(op: Op, problem: Problem) -> list[Block]:
    """At least two loads in flight for each thread keep DRAM busy, also while other warps compute."""
    if len(op.input_names) == 2 and problem.itemsize == 2:
        return [Block(8, 1), Block(4, 1), Block(4, 2), Block(16, 1)]
    return [Block(4, 2), Block(8, 1), Block(8, 2), Block(4, 4)]
