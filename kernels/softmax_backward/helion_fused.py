"""dx = y * (dy - dot(y, dy)): in one program's registers, in those of several, or in two passes."""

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
from ..common.helion_rows import RowKernels, candidates, launch
from ..common.helion_staged import load_staged, store_staged
from .op import SOFTMAX_BACKWARD


@helion.kernel
def backward_resident(dy: Tensor, y: Tensor, dx: Tensor) -> None:
    """Whole rows stay in registers: memory sees each byte once."""
    for rows in hl.tile(y.size(0)):
        gradient, weight = dy[rows, :].float(), y[rows, :].float()
        dot = (weight * gradient).sum(dim=1, keepdim=True)
        dx[rows, :] = (weight * (gradient - dot)).to(dx.dtype)


def write_ends(
    dy: Tensor, y: Tensor, dx: Tensor, start: Tensor, width: int, dot: Tensor, span: int = 0
) -> None:
    column, inside = locate_ends(dx, start, width, span)
    gradient, weight = load_singly(dy, start + column, inside), load_singly(y, start + column, inside)
    store_singly(dx, start + column, weight * (gradient - dot), inside)


@helion.kernel
def backward_realigned(dy: Tensor, y: Tensor, dx: Tensor, width: hl.constexpr, span: hl.constexpr) -> None:
    """The same for ragged rows; see common/row_tiles.py."""
    for rows in hl.tile(y.size(0) // width):
        start, place = rows.index[:, None] * width, hl.arange(span)[None, :]
        gradient = load_packs(dy, start, width, place, 0.0).float()
        weight = load_packs(y, start, width, place, 0.0).float()
        dot = (weight * gradient).sum(dim=1, keepdim=True)
        store_packs(dx, start, place, weight * (gradient - dot), is_in_body(dx, start, width, place))
        write_ends(dy, y, dx, start, width, dot, span)


@helion.kernel
def backward_staged(
    dy: Tensor, y: Tensor, dx: Tensor, width: hl.constexpr, columns: hl.constexpr, rows: hl.constexpr
) -> None:
    for program in hl.grid(y.size(0) // (rows * width)):
        gradient = load_staged(dy, program, width, columns, rows, 0.0)
        weight = load_staged(y, program, width, columns, rows, 0.0)
        store_staged(dx, program, width, weight * (gradient - (weight * gradient).sum(dim=0, keepdim=True)))


def multiply_piece(
    dy: Tensor, y: Tensor, partials: Tensor, row: int, width: int, index: int, piece: int
) -> tuple[Tensor, Tensor]:
    """Publishes the piece's dot product."""
    start, place = row_start(row, width), places_of(index, piece)
    gradient, weight = load_packs(dy, start, width, place, 0.0), load_packs(y, start, width, place, 0.0)
    hl.atomic_xchg(partials, [row, index], (gradient.float() * weight.float()).sum(0))
    return gradient, weight


def add_partials(partials: Tensor, row: int) -> Tensor:
    return hl.atomic_add(partials, [row, slice(None)], 0.0).sum(0)


@helion.kernel
def backward_in_pieces(
    dy: Tensor, y: Tensor, dx: Tensor, partials: Tensor,
    width: hl.constexpr, piece: hl.constexpr, max_polls: hl.constexpr,
) -> None:  # fmt: skip
    """The rows stay in the registers of several programs; see common/pieces.py."""
    for own, row in hl.grid([partials.size(1), partials.size(0)]):
        gradient, weight = multiply_piece(dy, y, partials, row, width, own, piece)
        dot, polls = add_partials(partials, row), hl.zeros([], dtype=torch.int32)
        while dot.isnan() & (polls < max_polls):
            dot, polls = add_partials(partials, row), polls + 1
        if polls == max_polls:
            for turn in range(1, partials.size(1) + 1):  # its own comes last, so as to stay in the registers
                index = (own + turn) % partials.size(1)
                gradient, weight = multiply_piece(dy, y, partials, row, width, index, piece)
            dot = add_partials(partials, row)
        start, place = row_start(row, width), places_of(own, piece)
        in_body = is_in_body(dx, start, width, place)
        store_packs(dx, start, place, weight.float() * (gradient.float() - dot), in_body)
        if width % pack_of(dx) != 0 and own == 0:
            write_ends(dy, y, dx, start, width, dot)


@helion.kernel
def backward_streaming(dy: Tensor, y: Tensor, dx: Tensor) -> None:
    """One pass finds the dot product, and a second writes the result."""
    for rows in hl.tile(y.size(0)):
        dot = hl.zeros([rows], dtype=torch.float32)
        for columns in hl.tile(y.size(1)):
            dot += (y[rows, columns].float() * dy[rows, columns].float()).sum(dim=1)
        for columns in hl.tile(y.size(1)):
            gradient, weight = dy[rows, columns].float(), y[rows, columns].float()
            dx[rows, columns] = (weight * (gradient - dot[:, None])).to(dx.dtype)


KERNELS = RowKernels(
    backward_resident,
    backward_realigned,
    backward_staged,
    backward_in_pieces,
    backward_streaming,
    partial_size=1,
)


@kernel(SOFTMAX_BACKWARD, partial(candidates, inputs=2))
def softmax_backward(dy: Tensor, y: Tensor, dx: Tensor, problem: Problem, config: Config) -> None:
    launch(KERNELS, [dy, y, dx], config=config)
