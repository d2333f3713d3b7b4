"""Tile sizes for the Triton and Helion kernels that reduce along rows."""

from typing import NamedTuple

from kernelscope.kernel import VECTOR_BYTES, Problem, next_power_of_2

# A block has 64K registers, and needs half of them for addresses and temporaries.
RESIDENT_VALUES = 32768


class Tile(NamedTuple):
    rows: int
    columns: int
    warps: int


def fits_registers(width: int, inputs: int) -> bool:
    return inputs * width <= RESIDENT_VALUES


def tiles(problem: Problem, inputs: int) -> list[Tile]:
    """Tiles of whole rows where those fit in registers, otherwise pieces of one row."""
    width = problem.shape[-1]
    if not fits_registers(width, inputs):
        return [
            Tile(1, columns, warps) for columns, warps in ((16384, 32), (8192, 32), (8192, 16), (4096, 8))
        ]
    columns, per_warp = next_power_of_2(width), 32 * VECTOR_BYTES // problem.itemsize
    found = []
    for warps, loads in ((4, 4), (4, 2), (8, 2), (2, 4), (2, 2), (1, 4), (1, 8), (4, 8)):
        elements = max(columns, warps * loads * per_warp)
        found.append(Tile(elements // columns, columns, min(32, elements // (loads * per_warp))))
    return list(dict.fromkeys(found))
