"""How Triton programs share a row through their partial results; see pieces.py."""

import math
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, ceil_div

from .pieces import aligned_span, empty_partials, poll_limit
from .triton_packs import first_place, load_packs, store_body
from .triton_rows import launch

MOST_REGISTERS = 168  # one more, and an SM holds 8 warps instead of 12


@triton.jit
def row_start(WIDTH: tl.constexpr, PIECES: tl.constexpr) -> tl.tensor:
    return (tl.program_id(0) // PIECES).to(tl.int64) * WIDTH


@triton.jit
def load_piece(
    x: tl.tensor, piece: tl.tensor, other: tl.constexpr,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """A piece of this program's row, realigned if that is ragged, with `other` for what lies outside it."""
    start, place = row_start(WIDTH, PIECES), piece * COLUMNS + tl.arange(0, COLUMNS)
    if WIDTH * x.dtype.element_ty.primitive_bitwidth % 128:
        values, first = load_packs(x, start, WIDTH, place), first_place(x, start)
        if (piece == 0) | ((piece + 1) * COLUMNS > first + WIDTH):  # the others have no element to hide
            values = tl.where((place >= first) & (place < first + WIDTH), values, other).to(values.dtype)
    else:
        inside = place < WIDTH if WIDTH % COLUMNS else tl.full((COLUMNS,), True, tl.int1)
        values = tl.load(x + (start + place), inside, other=other)
    return values


@triton.jit
def store_piece(
    y: tl.tensor, piece: tl.tensor, values: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """The ends of a ragged row are left to the caller."""
    start, place = row_start(WIDTH, PIECES), piece * COLUMNS + tl.arange(0, COLUMNS)
    if WIDTH * y.dtype.element_ty.primitive_bitwidth % 128:
        store_body(y, start, WIDTH, place, values)
    else:
        inside = place < WIDTH if WIDTH % COLUMNS else tl.full((COLUMNS,), True, tl.int1)
        tl.store(y + (start + place), values, inside)


@triton.jit
def publish(place: tl.tensor, value: tl.tensor) -> None:
    tl.atomic_xchg(place.to(tl.pointer_type(tl.int32)), value.to(tl.int32, bitcast=True), sem="relaxed")


@triton.jit
def read_partials(partials: tl.tensor, COUNT: tl.constexpr) -> tl.tensor:
    """Padded with zeros. By an atomic, since with a load each warp might see another state of them."""
    slots = tl.arange(0, triton.next_power_of_2(COUNT))
    return tl.where(slots < COUNT, tl.atomic_add(partials + slots, 0.0, slots < COUNT, sem="relaxed"), 0.0)


@triton.jit
def await_partials(
    partials: tl.tensor, COUNT: tl.constexpr, MAX_POLLS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The partial results, and whether it stopped polling before all were there."""
    seen, polls = read_partials(partials, COUNT), 0
    while (tl.sum((seen != seen).to(tl.int32)) > 0) & (polls < MAX_POLLS):
        seen, polls = read_partials(partials, COUNT), polls + 1
    return seen, polls == MAX_POLLS


def launch_pieces(
    function: triton.JITFunction, *tensors: Any, partial_size: int, config: Config, **constants: float
) -> None:
    x, columns, warps = tensors[0], config["piece"], config["num_warps"]
    rows, width = math.prod(x.shape[:-1]), x.shape[-1]
    pieces = ceil_div(aligned_span(width, x.itemsize), columns)
    function[(rows * pieces,)](
        *(*tensors, empty_partials(x, rows, pieces, partial_size)),
        *(width, pieces, columns, poll_limit(x, config)),
        **constants,
        num_warps=warps,
        maxnreg=min(config.get("registers", MOST_REGISTERS), 2048 // warps),
    )


def launch_with_pieces(
    resident: triton.JITFunction, in_pieces: triton.JITFunction, streaming: triton.JITFunction,
    *tensors: Tensor | None, partial_size: int, config: Config, **constants: float,
) -> None:  # fmt: skip
    if "piece" in config:
        launch_pieces(in_pieces, *tensors, partial_size=partial_size, config=config, **constants)
    else:
        launch(resident, streaming, *tensors, config=config | constants)
