"""Wide accesses to a ragged row, which starts anywhere within a pack of 16 bytes.

A `place` counts from the 16-byte boundary before the row. The row's body is its whole packs, and its ends
are what it has of the two packs that it shares with its neighbours.
"""

import triton
import triton.language as tl


@triton.jit
def rounded_down(count: tl.tensor, PACK: tl.constexpr) -> tl.tensor:
    """A division spends instructions on negative numbers, and a mask would hide the alignment."""
    return (count >> (3 if PACK == 8 else 2)) * PACK


@triton.jit
def first_place(x: tl.tensor, start: tl.tensor) -> tl.tensor:
    PACK: tl.constexpr = 128 // x.dtype.element_ty.primitive_bitwidth
    return start.to(tl.int32) & (PACK - 1)


@triton.jit
def load_packs(x: tl.tensor, start: tl.tensor, width: tl.tensor, place: tl.tensor) -> tl.tensor:
    """Every pack that the row has a part in."""
    PACK: tl.constexpr = 128 // x.dtype.element_ty.primitive_bitwidth
    end = rounded_down(first_place(x, start) + width + (PACK - 1), PACK)
    return tl.load(x + (rounded_down(start, PACK) + place), place < end)


@triton.jit
def store_body(y: tl.tensor, start: tl.tensor, width: tl.tensor, place: tl.tensor, values: tl.tensor) -> None:
    PACK: tl.constexpr = 128 // y.dtype.element_ty.primitive_bitwidth
    first = first_place(y, start)
    inside = (place >= rounded_down(first + (PACK - 1), PACK)) & (place < rounded_down(first + width, PACK))
    tl.store(y + (rounded_down(start, PACK) + place), values, inside)


@triton.jit
def locate_ends(
    y: tl.tensor, start: tl.tensor, width: tl.tensor, PLACES: tl.constexpr = 0
) -> tuple[tl.tensor, tl.tensor]:
    """The columns of the two shared packs, and which of them are the row's own.

    Triton repeats a load that has fewer elements than threads in every register of a thread. So beside a
    tile with so many PLACES for a row, these are padded to one for each of that row's threads.
    """
    PACK: tl.constexpr = 128 // y.dtype.element_ty.primitive_bitwidth
    first, lane = first_place(y, start), tl.arange(0, max(2 * PACK, PLACES // (4 * PACK)))
    edge = tl.where(lane < PACK, first, first + width)
    column = (edge & -PACK) + lane % PACK - first
    return column, (lane < 2 * PACK) & ((edge & (PACK - 1)) != 0) & (column >= 0) & (column < width)
