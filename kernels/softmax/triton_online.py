"""Softmax by the row's width: in one program's registers, in those of several, or in two passes."""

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
from .op import SOFTMAX

# Not -inf, so that a piece which is wholly masked gives exp(-inf) = 0, and not exp(NaN).
LOWEST = tl.constexpr(-3.402823466e38)
LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def write_ends(
    x: tl.tensor, y: tl.tensor, start: tl.tensor, width: tl.tensor, peak: tl.tensor, scale: tl.tensor,
    PLACES: tl.constexpr = 0,
) -> None:  # fmt: skip
    column, inside = locate_ends(y, start, width, PLACES)
    values = tl.load(x + start + column, inside).to(tl.float32)
    tl.store(y + start + column, tl.exp2((values - peak) * LOG2_E) * scale, inside)


@triton.jit
def softmax_resident(
    x: tl.tensor, y: tl.tensor, rows: tl.tensor, width: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, ACCESS: tl.constexpr = "plain",
) -> None:  # fmt: skip
    """Whole rows stay in registers: memory sees one read and one write."""
    values = load_rows(x, rows, width, -float("inf"), ROWS, COLUMNS, ACCESS)
    peak = tl.max(values, axis=1, keep_dims=True)
    weights = tl.exp2((values - peak) * LOG2_E)  # tl.exp spends instructions on results below 2^-126
    scale = 1 / tl.sum(weights, axis=1, keep_dims=True)
    store_rows(y, rows, width, weights * scale, ACCESS)
    if ACCESS == "realigned":
        write_ends(x, y, *own_rows(rows, width, ROWS), peak, scale, COLUMNS)


@triton.jit
def larger(one: tl.tensor, other: tl.tensor) -> tl.tensor:
    """With the maximum that ignores NaN, ptxas holds back a piece's last loads until the first arrive."""
    return tl.maximum(one, other, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def weigh_piece(
    x: tl.tensor, partials: tl.tensor, piece: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:  # fmt: skip
    """Publishes the piece's maximum and sum."""
    values = load_piece(x, piece, -float("inf"), WIDTH, PIECES, COLUMNS).to(tl.float32)
    peak = tl.maximum(tl.reduce(values, 0, larger), LOWEST)
    weights = tl.exp2((values - peak) * LOG2_E)
    publish(partials + 2 * piece + tl.arange(0, 2), tl.join(peak, tl.sum(weights)))
    return weights, peak


@triton.jit
def weigh_row(
    x: tl.tensor, partials: tl.tensor, own: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr, MAX_POLLS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:  # fmt: skip
    """The weights and maximum of this program's piece, and the maximum and sum of the whole row."""
    weights, peak = weigh_piece(x, partials, own, WIDTH, PIECES, COLUMNS)
    seen, gave_up = await_partials(partials, 2 * PIECES, MAX_POLLS)
    if gave_up:
        for turn in range(1, PIECES + 1):  # its own comes last, so as to stay in the registers
            weights, peak = weigh_piece(x, partials, (own + turn) % PIECES, WIDTH, PIECES, COLUMNS)
        seen = read_partials(partials, 2 * PIECES)

    peaks, totals = tl.split(seen.reshape(seen.shape[0] // 2, 2))
    peaks = tl.where(totals > 0, peaks, LOWEST)  # the padding has no say
    top = tl.max(peaks)
    return weights, peak, top, tl.sum(totals * tl.exp(peaks - top))


@triton.jit
def softmax_in_pieces(
    x: tl.tensor, y: tl.tensor, partials: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr, MAX_POLLS: tl.constexpr,
) -> None:  # fmt: skip
    """The row stays in the registers of several programs."""
    own = tl.program_id(0) % PIECES
    partials += 2 * (tl.program_id(0) - own)
    weights, peak, top, total = weigh_row(x, partials, own, WIDTH, PIECES, COLUMNS, MAX_POLLS)
    store_piece(y, own, weights * (tl.exp(peak - top) / total), WIDTH, PIECES, COLUMNS)
    if WIDTH * y.dtype.element_ty.primitive_bitwidth % 128 != 0 and own == 0:
        write_ends(x, y, row_start(WIDTH, PIECES), WIDTH, top, 1 / total)


@triton.jit
def softmax_streaming(
    x: tl.tensor, y: tl.tensor, rows: tl.tensor, width: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> None:
    """One pass finds the maximum and the sum together. The second runs backwards, to hit L2."""
    peak = tl.full((ROWS, 1), LOWEST, tl.float32)
    total = tl.zeros((ROWS, 1), tl.float32)
    for column in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, column, ROWS, COLUMNS)
        values = tl.load(x + offsets, inside, -float("inf"), eviction_policy="evict_last").to(tl.float32)
        new_peak = tl.maximum(peak, tl.max(values, axis=1, keep_dims=True))
        total = total * tl.exp(peak - new_peak) + tl.sum(tl.exp(values - new_peak), axis=1, keep_dims=True)
        peak = new_peak

    last_column = (width - 1) // COLUMNS * COLUMNS
    for back in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, last_column - back, ROWS, COLUMNS)
        values = tl.load(x + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        tl.store(y + offsets, tl.exp(values - peak) * (1 / total), inside, eviction_policy="evict_first")


@kernel(SOFTMAX, partial(candidates, inputs=1, is_lean=True))
def softmax(x: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    kernels = softmax_resident, softmax_in_pieces, softmax_streaming
    launch_with_pieces(*kernels, x, y, partial_size=2, config=config)
