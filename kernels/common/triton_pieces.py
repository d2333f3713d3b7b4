"""How Triton programs share a row through their partial results; see pieces.py."""

import math

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, ceil_div

from .pieces import aligned_span, empty_partials, poll_limit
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
    """A piece of this program's row, with `other` for what lies outside the row.

    Wide loads must be aligned, so the pieces of a ragged row count from the 16-byte boundary before it.
    """
    PACK: tl.constexpr = 128 // x.dtype.element_ty.primitive_bitwidth
    start, column = row_start(WIDTH, PIECES), piece * COLUMNS + tl.arange(0, COLUMNS)
    if WIDTH % PACK == 0:
        inside = column < WIDTH if WIDTH % COLUMNS else tl.full((COLUMNS,), True, tl.int1)
        values = tl.load(x + (start + column), inside, other=other)
    else:
        first = (start % PACK).to(tl.int32)
        values = tl.load(
            x + (start // PACK * PACK + column), column < (first + WIDTH + PACK - 1) // PACK * PACK
        )
        if (piece == 0) | ((piece + 1) * COLUMNS > first + WIDTH):  # the others have no element to hide
            values = tl.where((column >= first) & (column < first + WIDTH), values, other).to(values.dtype)
    return values


@triton.jit
def store_piece(
    y: tl.tensor, piece: tl.tensor, values: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """All of it but the row's edges."""
    PACK: tl.constexpr = 128 // y.dtype.element_ty.primitive_bitwidth
    start, column = row_start(WIDTH, PIECES), piece * COLUMNS + tl.arange(0, COLUMNS)
    if WIDTH % PACK == 0:
        inside = column < WIDTH if WIDTH % COLUMNS else tl.full((COLUMNS,), True, tl.int1)
        tl.store(y + (start + column), values, inside)
    else:
        first = (start % PACK).to(tl.int32)
        inside = (column >= (first + PACK - 1) // PACK * PACK) & (column < (first + WIDTH) // PACK * PACK)
        tl.store(y + (start // PACK * PACK + column), values, inside)


@triton.jit
def locate_edges(y: tl.tensor, WIDTH: tl.constexpr, PIECES: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The 16 bytes at each end that a ragged row shares with its neighbours, and which are its own."""
    PACK: tl.constexpr = 128 // y.dtype.element_ty.primitive_bitwidth
    start, lane = row_start(WIDTH, PIECES), tl.arange(0, 2 * PACK)
    edge = tl.where(lane < PACK, start, start + WIDTH)
    offsets = edge // PACK * PACK + lane % PACK
    return offsets, (edge % PACK != 0) & (offsets >= start) & (offsets < start + WIDTH)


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
    function: triton.JITFunction, *tensors: Tensor, partial_size: int, config: Config, **constants: int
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
    *tensors: Tensor, partial_size: int, config: Config,
) -> None:  # fmt: skip
    if "piece" in config:
        launch_pieces(in_pieces, *tensors, partial_size=partial_size, config=config)
    else:
        launch(resident, streaming, *tensors, config=config)
