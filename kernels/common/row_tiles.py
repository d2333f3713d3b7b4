"""Tile sizes for the Triton and Helion kernels that reduce along rows.

Wide accesses must be aligned, and a ragged row is not. A kernel has two ways to use them all the same.
*Realigned*, it reads each row from the 16-byte boundary before it, and writes the row's two ends apart.
*Staged*, it reads many narrow rows as one, and deals them out through shared memory, a row to a thread.
"""

from typing import NamedTuple

from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, next_power_of_2

from .pieces import aligned_span, most_pieces

# A block has 64K registers, and needs half of them for addresses and temporaries.
RESIDENT_VALUES = 32768
WIDEST_WHOLE_ROW = 16384  # a wider one leaves an SM a single block, which cannot load and store at once
WIDEST_RAGGED_ROW = 32768  # the same in bytes, since its masks take registers too
WIDEST_STAGED_ROW = 32  # wider ones would conflict in shared memory's banks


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
    return _of_whole_rows(width, problem.itemsize)


def is_ragged(problem: Problem) -> bool:
    return problem.shape[-1] * problem.itemsize % VECTOR_BYTES != 0


def needs_wider_accesses(problem: Problem) -> bool:
    """Plain ones of half a pack take fewer instructions than realigning or staging does."""
    return problem.shape[-1] * problem.itemsize % (VECTOR_BYTES // 2) != 0


def realigned_tiles(problem: Problem, inputs: int) -> list[Tile]:
    width = problem.shape[-1]
    span = aligned_span(width, problem.itemsize)
    has_two_ends = width * problem.itemsize > VECTOR_BYTES  # that lie in different packs
    if needs_wider_accesses(problem) and has_two_ends and fits_registers(span, inputs):
        return _of_whole_rows(span, problem.itemsize, is_realigned=True)
    return []


def staged_tiles(problem: Problem) -> list[Tile]:
    width = problem.shape[-1]
    if needs_wider_accesses(problem) and 1 < width < WIDEST_STAGED_ROW:
        return [Tile(32 * warps, next_power_of_2(width), warps) for warps in (4, 2)]
    return []


def _of_whole_rows(span: int, itemsize: int, is_realigned: bool = False) -> list[Tile]:
    columns, per_warp = next_power_of_2(span), 32 * VECTOR_BYTES // itemsize
    first = _for_masked_rows(columns, is_realigned) if itemsize == 2 and span < columns else (4, 4)
    found = []
    for warps, loads in (first, (4, 4), (4, 2), (8, 2), (2, 4), (2, 2), (1, 4), (1, 8), (4, 8)):
        elements = max(columns, warps * loads * per_warp)
        found.append(Tile(elements // columns, columns, min(32, elements // (loads * per_warp))))
    return list(dict.fromkeys(found))


def _for_masked_rows(columns: int, is_realigned: bool) -> tuple[int, int]:
    """Warps, and loads for each thread. Instructions are scarce, so one warp takes a row where it can."""
    if columns <= 128:
        return 4, 2
    if columns <= 1024:
        return 1, 4 if is_realigned or columns < 1024 else 8
    return (4, 4) if is_realigned and columns == 4096 else (1, 8)


def piece_configs(problem: Problem, inputs: int, is_lean: bool = False) -> list[Config]:
    """For wide rows; see pieces.py. With few warps, most of a program's registers hold the row.

    A kernel that `is_lean` needs so few others that a thread can hold 128 values.
    """
    width = problem.shape[-1]
    span = aligned_span(width, problem.itemsize)
    widest = WIDEST_RAGGED_ROW // problem.itemsize if is_ragged(problem) else WIDEST_WHOLE_ROW
    if problem.itemsize == 2:
        choices = [(4096, 2), (4096 // inputs, 1), (8192, 4), (16384, 8)]
        if is_lean and width % 8192 == 0:  # and no masks
            choices.insert(0, (8192, 2))
    else:
        choices = [(8192, 4), (4096, 2), (4096, 4), (16384, 8)]
    return [
        {"piece": columns, "num_warps": warps}
        for columns, warps in choices
        if span > widest and 1 < ceil_div(span, columns) <= most_pieces(problem)
    ]
