"""layer_norm and rms_norm: in one program's registers, in those of several, or in two passes."""

from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from ..common.row_tiles import is_ragged
from ..common.triton_packs import first_place, locate_ends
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
from .op import LAYER_NORM, RMS_NORM
from .shifted import shifted


@triton.jit
def moments(
    values: tl.tensor, inside: tl.tensor, count: tl.tensor, CENTERED: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Each row's mean, and its squared distances from that. mean(x^2) - mean(x)^2 would cancel."""
    if CENTERED:
        mean = tl.sum(values, axis=-1, keep_dims=True) / count
        values = tl.where(inside, values - mean, 0.0)
    squares = tl.sum(values * values, axis=-1, keep_dims=True)
    return mean if CENTERED else tl.zeros_like(squares), squares


@triton.jit
def weigh(
    normalized: tl.tensor, weight: tl.tensor, bias: tl.tensor, offsets: tl.tensor, inside: tl.tensor
) -> tl.tensor:
    weighted = normalized * tl.load(weight + offsets, inside).to(tl.float32)
    if bias is not None:
        weighted += tl.load(bias + offsets, inside).to(tl.float32)
    return weighted


@triton.jit
def weigh_realigned(
    normalized: tl.tensor, weight: tl.tensor, bias: tl.tensor,
    first: tl.tensor, width: tl.tensor, place: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """By the tables of shifted.py."""
    PACK: tl.constexpr = 128 // weight.dtype.element_ty.primitive_bitwidth
    pitch = (tl.cdiv(width, PACK) + 1) * PACK
    return weigh(normalized, weight, bias, first * pitch + place, place < pitch)


@triton.jit
def write_ends(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, y: tl.tensor,
    start: tl.tensor, width: tl.tensor, mean: tl.tensor, scale: tl.tensor, PLACES: tl.constexpr = 0,
) -> None:  # fmt: skip
    column, inside = locate_ends(y, start, width, PLACES)
    values = tl.load(x + start + column, inside).to(tl.float32)
    tl.store(y + start + column, weigh((values - mean) * scale, weight, bias, column, inside), inside)


@triton.jit
def normalize_resident(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, y: tl.tensor, rows: tl.tensor, width: tl.tensor,
    eps: float, ROWS: tl.constexpr, COLUMNS: tl.constexpr, ACCESS: tl.constexpr = "plain",
) -> None:  # fmt: skip
    """Whole rows stay in registers: memory sees one read and one write. Without a bias it is rms_norm."""
    values, place = load_rows(x, rows, width, 0, ROWS, COLUMNS, ACCESS), tl.arange(0, COLUMNS)[None, :]
    start, widths = own_rows(rows, width, ROWS)
    first = first_place(x, start) if ACCESS == "realigned" else 0
    mean, squares = moments(values, (place >= first) & (place < first + width), width, bias is not None)
    scale = tl.rsqrt(squares / width + eps)
    normalized = (values - mean) * scale
    if ACCESS == "realigned":
        store_rows(y, rows, width, weigh_realigned(normalized, weight, bias, first, width, place), ACCESS)
        write_ends(x, weight, bias, y, start, widths, mean, scale, COLUMNS)
    else:
        store_rows(y, rows, width, weigh(normalized, weight, bias, place, place < width), ACCESS)


@triton.jit
def count_of(piece: tl.tensor, first: tl.tensor, WIDTH: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tensor:
    """How many of the row's elements a piece has."""
    end = tl.minimum((piece + 1) * COLUMNS, first + WIDTH)
    return tl.maximum(0, end - tl.maximum(piece * COLUMNS, first))


@triton.jit
def measure_piece(
    x: tl.tensor, partials: tl.tensor, piece: tl.tensor,
    CENTERED: tl.constexpr, WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Publishes the piece's moments."""
    values = load_piece(x, piece, 0, WIDTH, PIECES, COLUMNS)
    first, place = first_place(x, row_start(WIDTH, PIECES)), piece * COLUMNS + tl.arange(0, COLUMNS)
    inside, count = (place >= first) & (place < first + WIDTH), count_of(piece, first, WIDTH, COLUMNS)
    mean, squares = moments(values.to(tl.float32), inside, tl.maximum(count, 1), CENTERED)
    publish(partials + 2 * piece + tl.arange(0, 2), tl.join(mean, squares).reshape(2))
    return values


@triton.jit
def normalize_in_pieces(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, y: tl.tensor, partials: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr, MAX_POLLS: tl.constexpr, eps: float,
) -> None:  # fmt: skip
    """The row stays in the registers of several programs."""
    own, start = tl.program_id(0) % PIECES, row_start(WIDTH, PIECES)
    partials += 2 * (tl.program_id(0) - own)
    values = measure_piece(x, partials, own, bias is not None, WIDTH, PIECES, COLUMNS)
    seen, gave_up = await_partials(partials, 2 * PIECES, MAX_POLLS)
    if gave_up:
        for turn in range(1, PIECES + 1):  # its own comes last, so as to stay in the registers
            piece = (own + turn) % PIECES
            values = measure_piece(x, partials, piece, bias is not None, WIDTH, PIECES, COLUMNS)
        seen = read_partials(partials, 2 * PIECES)

    first, place = first_place(x, start), own * COLUMNS + tl.arange(0, COLUMNS)
    means, squares = tl.split(seen.reshape(seen.shape[0] // 2, 2))
    counts = count_of(tl.arange(0, means.shape[0]), first, WIDTH, COLUMNS)
    mean = tl.sum(counts * means) / WIDTH if bias is not None else 0.0
    scale = tl.rsqrt(tl.sum(squares + counts * (means - mean) * (means - mean)) / WIDTH + eps)
    normalized = (values.to(tl.float32) - mean) * scale
    if WIDTH * y.dtype.element_ty.primitive_bitwidth % 128:
        weighted = weigh_realigned(normalized, weight, bias, first, WIDTH, place)
        store_piece(y, own, weighted, WIDTH, PIECES, COLUMNS)
        if own == 0:
            write_ends(x, weight, bias, y, start, WIDTH, mean, scale)
    else:
        store_piece(y, own, weigh(normalized, weight, bias, place, place < WIDTH), WIDTH, PIECES, COLUMNS)


@triton.jit
def normalize_streaming(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, y: tl.tensor, rows: tl.tensor, width: tl.tensor,
    eps: float, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """One pass merges the pieces' moments (Chan, Golub and LeVeque). The second runs backwards, to hit L2."""
    mean, squares = tl.zeros((ROWS, 1), tl.float32), tl.zeros((ROWS, 1), tl.float32)
    for column in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, column, ROWS, COLUMNS)
        values = tl.load(x + offsets, inside, 0, eviction_policy="evict_last").to(tl.float32)
        count = tl.minimum(width - column, COLUMNS)
        piece_mean, piece_squares = moments(values, inside, count, bias is not None)
        gap = piece_mean - mean
        step = gap * (count / (column + count))
        mean += step
        squares += piece_squares + gap * (step * column)

    scale = tl.rsqrt(squares / width + eps)
    last_column = (width - 1) // COLUMNS * COLUMNS
    for back in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, last_column - back, ROWS, COLUMNS)
        values = tl.load(x + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        place = last_column - back + tl.arange(0, COLUMNS)[None, :]
        weighted = weigh((values - mean) * scale, weight, bias, place, place < width)
        tl.store(y + offsets, weighted, inside, eviction_policy="evict_first")


@triton.jit
def repeat(
    parameter: tl.tensor, to: tl.tensor, width: tl.tensor, pitch: tl.tensor, BLOCK: tl.constexpr
) -> None:
    column = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = column < width
    tl.store(to + tl.program_id(1) * pitch + column, tl.load(parameter + column, inside), inside)


def copy_to_rows(parameter: Tensor, to: Tensor) -> None:
    rows, width = to.shape
    repeat[triton.cdiv(width, 1024), rows](parameter, to, width, to.stride(0), BLOCK=1024)


@kernel(LAYER_NORM, partial(candidates, inputs=1))
def layer_norm(
    x: Tensor, weight: Tensor, bias: Tensor | None, y: Tensor, problem: Problem, config: Config
) -> None:
    parameters, eps = [weight, bias], float(problem.param("eps"))
    if is_ragged(problem) and ("piece" in config or config.get("ACCESS") == "realigned"):
        parameters = [shifted(parameter, copy_to_rows) for parameter in parameters]
    functions = normalize_resident, normalize_in_pieces, normalize_streaming
    launch_with_pieces(*functions, x, *parameters, y, partial_size=2, config=config, eps=eps)


@kernel(RMS_NORM, partial(candidates, inputs=1))
def rms_norm(x: Tensor, weight: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    layer_norm.launch(x, weight, None, y, problem, config)
