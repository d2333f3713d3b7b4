"""Wide accesses to rows of any width, in a tensor that comes flat. triton_packs.py explains the terms."""

import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES


def pack_of(x: Tensor) -> int:
    return VECTOR_BYTES // x.element_size()


def rounded_down(count: Tensor, pack: int) -> Tensor:
    """Helion's `//` spends instructions on negative numbers, and a mask would hide the alignment."""
    return (count >> (pack.bit_length() - 1)) * pack


def row_start(row: int, width: int) -> Tensor:
    return (hl.zeros([], dtype=torch.int64) + row) * width


def places_of(index: int, piece: int) -> Tensor:
    return hl.arange(piece) + index * piece


def first_place(x: Tensor, start: Tensor) -> Tensor:
    return (start & (pack_of(x) - 1)).to(torch.int32)


def is_in_row(x: Tensor, start: Tensor, width: int, place: Tensor) -> Tensor:
    first = first_place(x, start)
    return (place >= first) & (place < first + width) if width % pack_of(x) else place < width


def is_in_body(x: Tensor, start: Tensor, width: int, place: Tensor) -> Tensor:
    pack, first = pack_of(x), first_place(x, start)
    if width % pack == 0:
        return place < width
    return (place >= rounded_down(first + pack - 1, pack)) & (place < rounded_down(first + width, pack))


def load_packs(x: Tensor, start: Tensor, width: int, place: Tensor, other: float) -> Tensor:
    """With `other` for what lies outside the row."""
    pack = pack_of(x)
    end = rounded_down(first_place(x, start) + width + pack - 1, pack) if width % pack else width
    loaded = hl.load(x, [rounded_down(start, pack) + place], extra_mask=place < end)
    return torch.where(is_in_row(x, start, width, place), loaded, other) if width % pack or other else loaded


def store_packs(y: Tensor, start: Tensor, place: Tensor, values: Tensor, wanted: Tensor) -> None:
    hl.store(y, [rounded_down(start, pack_of(y)) + place], values.to(y.dtype), extra_mask=wanted)


def locate_ends(y: Tensor, start: Tensor, width: int, places: int = 0) -> tuple[Tensor, Tensor]:
    """The columns of the two shared packs, and which of them are the row's own."""
    pack, first = pack_of(y), first_place(y, start)
    lane = hl.arange(max(2 * pack, places // (4 * pack)))
    edge = torch.where(lane < pack, first, first + width)
    # Triton must see that they run on, or it gives a warp's lanes one row each.
    column = lane + (rounded_down(edge, pack) - torch.where(lane < pack, 0, pack) - first)
    return column, (lane < 2 * pack) & ((edge & (pack - 1)) != 0) & (column >= 0) & (column < width)


def load_singly(x: Tensor, offsets: Tensor, inside: Tensor) -> Tensor:
    return hl.load(x, [offsets], extra_mask=inside).float()


def store_singly(y: Tensor, offsets: Tensor, values: Tensor, inside: Tensor) -> None:
    hl.store(y, [offsets], values.to(y.dtype), extra_mask=inside)
