"""Wide accesses to a ragged row, which starts anywhere within a pack of 16 bytes.

A `place` counts from the 16-byte boundary before the row. The row's body is its whole packs, and its ends
are what it has of the two packs that it shares with its neighbours.
"""

import triton
import triton.language as tl


@triton.jit
def first_place(x: tl.tensor, start: tl.tensor) -> tl.tensor:
    PACK: tl.constexpr = 128 // x.dtype.element_ty.primitive_bitwidth
    return (start % PACK).to(tl.int32)


@triton.jit
def load_packs(x: tl.tensor, start: tl.tensor, width: tl.tensor, place: tl.tensor) -> tl.tensor:
    """Every pack that the row has a part in."""
    PACK: tl.constexpr = 128 // x.dtype.element_ty.primitive_bitwidth
    end = first_place(x, start) + width
    return tl.load(x + (start // PACK * PACK + place), place < (end + PACK - 1) // PACK * PACK)


@triton.jit
def store_body(y: tl.tensor, start: tl.tensor, width: tl.tensor, place: tl.tensor, values: tl.tensor) -> None:
    PACK: tl.constexpr = 128 // y.dtype.element_ty.primitive_bitwidth
    first = first_place(y, start)
    inside = (place >= (first + PACK - 1) // PACK * PACK) & (place < (first + width) // PACK * PACK)
    tl.store(y + (start // PACK * PACK + place), values, inside)


@triton.jit
def locate_ends(y: tl.tensor, start: tl.tensor, width: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The columns of the two shared packs, and which of them are the row's own."""
    PACK: tl.constexpr = 128 // y.dtype.element_ty.primitive_bitwidth
    first, lane = first_place(y, start), tl.arange(0, 2 * PACK)
    edge = tl.where(lane < PACK, first, first + width)
    column = edge // PACK * PACK + lane % PACK - first
    return column, (edge % PACK != 0) & (column >= 0) & (column < width)
