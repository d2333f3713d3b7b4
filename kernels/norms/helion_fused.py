"""layer_norm and rms_norm: in one program's registers, in those of several, or in two passes."""

from functools import partial

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.helion import run

from ..common.helion_packs import (
    first_place,
    is_in_body,
    is_in_row,
    load_packs,
    load_singly,
    locate_ends,
    pack_of,
    places_of,
    row_start,
    store_packs,
    store_singly,
)
from ..common.helion_rows import RowKernels, candidates, launch, read_partials
from ..common.helion_staged import load_staged, store_staged
from ..common.row_tiles import is_ragged
from .op import LAYER_NORM, RMS_NORM
from .shifted import shifted


@helion.kernel
def normalize_resident(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None, eps: float) -> None:
    """Whole rows stay in registers: memory sees one read and one write. Without a bias it is rms_norm."""
    for rows in hl.tile(x.size(0)):
        values = x[rows, :].float()
        if bias is not None:  # centered first, since mean(x^2) - mean(x)^2 would cancel
            values = values - values.sum(dim=1, keepdim=True) / x.size(1)
        scale = torch.rsqrt((values * values).sum(dim=1, keepdim=True) / x.size(1) + eps)
        weighted = values * scale * weight[None, :].float()
        if bias is not None:
            weighted = weighted + bias[None, :].float()
        y[rows, :] = weighted.to(y.dtype)


def moments(values: Tensor, inside: Tensor, count: Tensor | int, centered: bool) -> tuple[Tensor, Tensor]:
    """Each row's mean, and its squared distances from that."""
    if centered:
        mean = values.sum(-1, keepdim=True) / count
        values = torch.where(inside, values - mean, 0.0)
    squares = (values * values).sum(-1, keepdim=True)
    return mean if centered else torch.zeros_like(squares), squares


def weigh(normalized: Tensor, weight: Tensor, bias: Tensor | None, offsets: Tensor, inside: Tensor) -> Tensor:
    weighted = normalized * load_singly(weight, offsets, inside)
    return weighted if bias is None else weighted + load_singly(bias, offsets, inside)


def write_body(
    normalized: Tensor,
    y: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    start: Tensor,
    width: int,
    place: Tensor,
) -> None:
    """For ragged rows, the weight and the bias are the tables of shifted.py."""
    pack, in_body = pack_of(y), is_in_body(y, start, width, place)
    offsets = first_place(y, start) * (weight.size(0) // pack) + place if width % pack else place
    store_packs(y, start, place, weigh(normalized, weight, bias, offsets, in_body), in_body)


def write_ends(
    x: Tensor,
    y: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    start: Tensor,
    width: int,
    mean: Tensor,
    scale: Tensor,
    span: int = 0,
) -> None:
    column, inside = locate_ends(y, start, width, span)
    normalized = (load_singly(x, start + column, inside) - mean) * scale
    store_singly(y, start + column, weigh(normalized, weight, bias, column, inside), inside)


@helion.kernel
def normalize_realigned(
    x: Tensor,
    y: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    eps: float,
    width: hl.constexpr,
    span: hl.constexpr,
) -> None:
    """As the resident kernel, for ragged rows; see common/row_tiles.py."""
    for rows in hl.tile(x.size(0) // width):
        start, place = rows.index[:, None] * width, hl.arange(span)[None, :]
        values = load_packs(x, start, width, place, 0.0).float()
        mean, squares = moments(values, is_in_row(x, start, width, place), width, bias is not None)
        scale = torch.rsqrt(squares / width + eps)
        write_body((values - mean) * scale, y, weight, bias, start, width, place)
        write_ends(x, y, weight, bias, start, width, mean, scale, span)


@helion.kernel
def normalize_staged(
    x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None, eps: float,
    width: hl.constexpr, columns: hl.constexpr, rows: hl.constexpr,
) -> None:  # fmt: skip
    for program in hl.grid(x.size(0) // (rows * width)):
        values, column = load_staged(x, program, width, columns, rows, 0.0), hl.arange(columns)[:, None]
        if bias is not None:
            values = torch.where(column < width, values - values.sum(dim=0, keepdim=True) / width, 0.0)
        scale = torch.rsqrt((values * values).sum(dim=0, keepdim=True) / width + eps)
        store_staged(y, program, width, weigh(values * scale, weight, bias, column, column < width))


def count_of(index: Tensor, first: Tensor, width: int, piece: int) -> Tensor:
    """How many of the row's elements the piece with this index has."""
    end = torch.minimum((index + 1) * piece, first + width)
    return (end - torch.maximum(index * piece, first)).clamp(min=0)


def measure_piece(
    x: Tensor, partials: Tensor, row: int, width: int, index: int, piece: int, centered: bool
) -> Tensor:
    """Publishes the piece's moments."""
    start, place = row_start(row, width), places_of(index, piece)
    values, first = load_packs(x, start, width, place, 0.0), first_place(x, start)
    count = count_of(torch.zeros_like(first) + index, first, width, piece).clamp(min=1)
    mean, squares = moments(values.float(), is_in_row(x, start, width, place), count, centered)
    hl.atomic_xchg(partials, [row, index, slice(None)], hl.join(mean.sum(0), squares.sum(0)))
    return values


@helion.kernel
def normalize_in_pieces(
    x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None, eps: float, partials: Tensor,
    width: hl.constexpr, piece: hl.constexpr, max_polls: hl.constexpr,
) -> None:  # fmt: skip
    """The row stays in the registers of several programs; see common/pieces.py."""
    for own, row in hl.grid([partials.size(1), partials.size(0)]):
        values = measure_piece(x, partials, row, width, own, piece, bias is not None)
        seen, polls = read_partials(partials, row), hl.zeros([], dtype=torch.int32)
        while seen.sum(1).sum(0).isnan() & (polls < max_polls):
            seen, polls = read_partials(partials, row), polls + 1
        if polls == max_polls:
            for turn in range(1, partials.size(1) + 1):  # its own comes last, so as to stay in the registers
                index = (own + turn) % partials.size(1)
                values = measure_piece(x, partials, row, width, index, piece, bias is not None)
            seen = read_partials(partials, row)
        means, squares = hl.split(seen)
        start, place = row_start(row, width), places_of(own, piece)
        counts = count_of(hl.arange(means.size(0)), first_place(x, start), width, piece)
        mean = (counts * means).sum(0) / width
        scale = torch.rsqrt((squares + counts * (means - mean) * (means - mean)).sum(0) / width + eps)
        write_body((values.float() - mean) * scale, y, weight, bias, start, width, place)
        if width % pack_of(y) != 0 and own == 0:
            write_ends(x, y, weight, bias, start, width, mean, scale)


@helion.kernel
def normalize_streaming(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None, eps: float) -> None:
    """One pass merges the pieces' moments (Chan, Golub and LeVeque), and a second writes the result."""
    for rows in hl.tile(x.size(0)):
        mean, squares = hl.zeros([rows], dtype=torch.float32), hl.zeros([rows], dtype=torch.float32)
        for columns in hl.tile(x.size(1)):
            values = hl.load(x, [rows, columns], eviction_policy="evict_last").float()
            if bias is not None:
                count = columns.end - columns.begin
                piece_mean = values.sum(dim=1) / count
                values = values - piece_mean[:, None]
                gap = piece_mean - mean
                step = gap * count / columns.end
                mean = mean + step
                squares = squares + gap * (step * columns.begin)
            squares = squares + (values * values).sum(dim=1)
        scale = torch.rsqrt(squares / x.size(1) + eps)
        for columns in hl.tile(x.size(1)):
            values = hl.load(x, [rows, columns], eviction_policy="evict_first").float()
            weighted = (values - mean[:, None]) * scale[:, None] * weight[None, columns].float()
            if bias is not None:
                weighted = weighted + bias[None, columns].float()
            y[rows, columns] = weighted.to(y.dtype)


@helion.kernel
def repeat(parameter: Tensor, to: Tensor) -> None:
    for row, columns in hl.tile(to.size(), block_size=[1, 1024]):
        to[row.begin, columns] = parameter[columns]


KERNELS = RowKernels(
    normalize_resident,
    normalize_realigned,
    normalize_staged,
    normalize_in_pieces,
    normalize_streaming,
    partial_size=2,
)


@kernel(LAYER_NORM, partial(candidates, inputs=1))
def layer_norm(
    x: Tensor, weight: Tensor, bias: Tensor | None, y: Tensor, problem: Problem, config: Config
) -> None:
    parameters = [weight, bias]
    if is_ragged(problem) and ("piece" in config or "places" in config):
        parameters = [shifted(parameter, partial(run, repeat, {})) for parameter in parameters]
    launch(KERNELS, [x, y], *parameters, float(problem.param("eps")), config=config)


@kernel(RMS_NORM, partial(candidates, inputs=1))
def rms_norm(x: Tensor, weight: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    layer_norm.launch(x, weight, None, y, problem, config)
