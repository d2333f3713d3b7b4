"""Softmax by the row's width: in one program's registers, in those of several, or in two passes."""

import math
from functools import partial

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from ..common.helion_packs import (
    is_in_body,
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
from .op import SOFTMAX


def exp(x: Tensor) -> Tensor:
    """The hardware's own exponential. torch.exp becomes a slower library call."""
    return torch.exp2(x * 1.4426950408889634)


@helion.kernel
def softmax_resident(x: Tensor, y: Tensor) -> None:
    """Whole rows stay in registers: memory sees one read and one write."""
    for rows in hl.tile(x.size(0)):
        values = x[rows, :].float()
        weights = exp(values - values.amax(dim=1, keepdim=True))
        y[rows, :] = (weights * (1 / weights.sum(dim=1, keepdim=True))).to(y.dtype)


def write_ends(
    x: Tensor, y: Tensor, start: Tensor, width: int, peak: Tensor, scale: Tensor, span: int = 0
) -> None:
    column, inside = locate_ends(y, start, width, span)
    store_singly(y, start + column, exp(load_singly(x, start + column, inside) - peak) * scale, inside)


@helion.kernel
def softmax_realigned(x: Tensor, y: Tensor, width: hl.constexpr, span: hl.constexpr) -> None:
    """The same for ragged rows; see common/row_tiles.py."""
    for rows in hl.tile(x.size(0) // width):
        start, place = rows.index[:, None] * width, hl.arange(span)[None, :]
        values = load_packs(x, start, width, place, -math.inf).float()
        peak = values.amax(dim=1, keepdim=True)
        weights = exp(values - peak)
        scale = 1 / weights.sum(dim=1, keepdim=True)
        store_packs(y, start, place, weights * scale, is_in_body(y, start, width, place))
        write_ends(x, y, start, width, peak, scale, span)


@helion.kernel
def softmax_staged(
    x: Tensor, y: Tensor, width: hl.constexpr, columns: hl.constexpr, rows: hl.constexpr
) -> None:
    for program in hl.grid(x.size(0) // (rows * width)):
        values = load_staged(x, program, width, columns, rows, -math.inf)
        weights = exp(values - values.amax(dim=0, keepdim=True))
        store_staged(y, program, width, weights * (1 / weights.sum(dim=0, keepdim=True)))


def weigh_piece(
    x: Tensor, partials: Tensor, row: int, width: int, index: int, piece: int
) -> tuple[Tensor, Tensor]:
    """Publishes the piece's maximum and sum."""
    values = load_packs(x, row_start(row, width), width, places_of(index, piece), -math.inf).float()
    peak = values.amax(0).clamp(min=-3.4028234e38)  # so that a masked piece gives exp(-inf), not exp(NaN)
    weights = exp(values - peak)
    hl.atomic_xchg(partials, [row, index, slice(None)], hl.join(peak, weights.sum(0)))
    return weights, peak


def merged_partials(seen: Tensor) -> tuple[Tensor, Tensor]:
    """The whole row's maximum and sum."""
    peaks, totals = hl.split(seen)
    top = peaks.amax(0)
    return top, (totals * exp(peaks - top)).sum(0)


@helion.kernel
def softmax_in_pieces(
    x: Tensor, y: Tensor, partials: Tensor, width: hl.constexpr, piece: hl.constexpr, max_polls: hl.constexpr
) -> None:
    """The row stays in the registers of several programs; see common/pieces.py."""
    for own, row in hl.grid([partials.size(1), partials.size(0)]):
        weights, peak = weigh_piece(x, partials, row, width, own, piece)
        seen, polls = read_partials(partials, row), hl.zeros([], dtype=torch.int32)
        while seen.sum(1).sum(0).isnan() & (polls < max_polls):
            seen, polls = read_partials(partials, row), polls + 1
        if polls == max_polls:
            for turn in range(1, partials.size(1) + 1):  # its own comes last, so as to stay in the registers
                index = (own + turn) % partials.size(1)
                weights, peak = weigh_piece(x, partials, row, width, index, piece)
            seen = read_partials(partials, row)
        top, total = merged_partials(seen)
        start, place = row_start(row, width), places_of(own, piece)
        in_body = is_in_body(y, start, width, place)
        store_packs(y, start, place, weights * (exp(peak - top) / total), in_body)
        if width % pack_of(y) != 0 and own == 0:
            write_ends(x, y, start, width, top, 1 / total)


@helion.kernel
def softmax_streaming(x: Tensor, y: Tensor) -> None:
    """One pass finds the maximum and the sum together, and a second writes the result."""
    for rows in hl.tile(x.size(0)):
        # Not -inf, so that a piece which is wholly masked gives exp(-inf) = 0, and not exp(NaN).
        peak = hl.full([rows], -3.4028234e38, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        for columns in hl.tile(x.size(1)):
            values = hl.load(x, [rows, columns], eviction_policy="evict_last").float()
            new_peak = torch.maximum(peak, values.amax(dim=1))
            total = total * exp(peak - new_peak) + exp(values - new_peak[:, None]).sum(dim=1)
            peak = new_peak
        for columns in hl.tile(x.size(1)):
            values = hl.load(x, [rows, columns], eviction_policy="evict_first").float()
            y[rows, columns] = (exp(values - peak[:, None]) * (1 / total[:, None])).to(y.dtype)


KERNELS = RowKernels(
    softmax_resident, softmax_realigned, softmax_staged, softmax_in_pieces, softmax_streaming, partial_size=2
)


@kernel(SOFTMAX, partial(candidates, inputs=1, is_lean=True))
def softmax(x: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    launch(KERNELS, [x, y], config=config)
