"""dx = y * (dy - dot(y, dy)): in one program's registers, in those of several, or in two passes."""

from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from ..common.triton_packs import locate_ends
from ..common.triton_pieces import (
    await_partials,
    launch_with_pieces,
    load_piece,
    publish,
    read_partials,
    row_start,
    store_piece,
)
from ..common.triton_rows import candidates, load_rows, locate, own_rows, store_rows
from .op import SOFTMAX_BACKWARD


@triton.jit
def write_ends(
    dy: tl.tensor, y: tl.tensor, dx: tl.tensor, start: tl.tensor, width: tl.tensor, dot: tl.tensor,
    PLACES: tl.constexpr = 0,
) -> None:  # fmt: skip
    column, inside = locate_ends(dx, start, width, PLACES)
    gradient = tl.load(dy + start + column, inside).to(tl.float32)
    weight = tl.load(y + start + column, inside).to(tl.float32)
    tl.store(dx + start + column, weight * (gradient - dot), inside)


@triton.jit
def backward_resident(
    dy: tl.tensor, y: tl.tensor, dx: tl.tensor, rows: tl.tensor, width: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, ACCESS: tl.constexpr = "plain",
) -> None:  # fmt: skip
    """Whole rows stay in registers: memory sees each byte once."""
    gradient = load_rows(dy, rows, width, 0, ROWS, COLUMNS, ACCESS)
    weight = load_rows(y, rows, width, 0, ROWS, COLUMNS, ACCESS)
    dot = tl.sum(weight * gradient, axis=1, keep_dims=True)
    store_rows(dx, rows, width, weight * (gradient - dot), ACCESS)
    if ACCESS == "realigned":
        write_ends(dy, y, dx, *own_rows(rows, width, ROWS), dot, COLUMNS)


@triton.jit
def multiply_piece(
    dy: tl.tensor, y: tl.tensor, partials: tl.tensor, piece: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:  # fmt: skip
    """Publishes the piece's dot product."""
    gradient = load_piece(dy, piece, 0, WIDTH, PIECES, COLUMNS)
    weight = load_piece(y, piece, 0, WIDTH, PIECES, COLUMNS)
    publish(partials + piece, tl.sum(gradient.to(tl.float32) * weight.to(tl.float32)))
    return gradient, weight


@triton.jit
def backward_in_pieces(
    dy: tl.tensor, y: tl.tensor, dx: tl.tensor, partials: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr, MAX_POLLS: tl.constexpr,
) -> None:  # fmt: skip
    """The rows stay in the registers of several programs."""
    own = tl.program_id(0) % PIECES
    partials += tl.program_id(0) - own
    gradient, weight = multiply_piece(dy, y, partials, own, WIDTH, PIECES, COLUMNS)
    dots, gave_up = await_partials(partials, PIECES, MAX_POLLS)
    if gave_up:
        for turn in range(1, PIECES + 1):  # its own comes last, so as to stay in the registers
            gradient, weight = multiply_piece(dy, y, partials, (own + turn) % PIECES, WIDTH, PIECES, COLUMNS)
        dots = read_partials(partials, PIECES)

    dot = tl.sum(dots)
    store_piece(dx, own, weight.to(tl.float32) * (gradient.to(tl.float32) - dot), WIDTH, PIECES, COLUMNS)
    if WIDTH * dx.dtype.element_ty.primitive_bitwidth % 128 != 0 and own == 0:
        write_ends(dy, y, dx, row_start(WIDTH, PIECES), WIDTH, dot)


@triton.jit
def backward_streaming(
    dy: tl.tensor,
    y: tl.tensor,
    dx: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """One pass finds the dot product. The second runs backwards, to hit L2."""
    products = tl.zeros((ROWS, COLUMNS), tl.float32)
    for column in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, column, ROWS, COLUMNS)
        gradient = tl.load(dy + offsets, inside, other=0, eviction_policy="evict_last").to(tl.float32)
        products += gradient * tl.load(y + offsets, inside, other=0, eviction_policy="evict_last").to(
            tl.float32
        )
    dot = tl.sum(products, axis=1, keep_dims=True)

    last_column = (width - 1) // COLUMNS * COLUMNS
    for back in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, last_column - back, ROWS, COLUMNS)
        gradient = tl.load(dy + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        weight = tl.load(y + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        tl.store(dx + offsets, weight * (gradient - dot), inside, eviction_policy="evict_first")


@kernel(SOFTMAX_BACKWARD, partial(candidates, inputs=2))
def softmax_backward(dy: Tensor, y: Tensor, dx: Tensor, problem: Problem, config: Config) -> None:
    kernels = backward_resident, backward_in_pieces, backward_streaming
    launch_with_pieces(*kernels, dy, y, dx, partial_size=1, config=config)
