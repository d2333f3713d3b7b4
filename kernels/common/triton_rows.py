"""Addressing and launches for the Triton kernels that reduce along rows. row_tiles.py explains ACCESS."""

import math
from typing import Any

import triton
import triton.language as tl

from kernelscope.kernel import Config, Problem, ceil_div

from .row_tiles import piece_configs, realigned_tiles, staged_tiles, tiles
from .triton_packs import first_place, load_packs, store_body


@triton.jit
def locate(
    rows: tl.tensor, width: tl.tensor, first_column: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The offsets of a tile of this program's rows, and which of them exist."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = first_column + tl.arange(0, COLUMNS)[None, :]
    return row * width + column, (row < rows) & (column < width)


@triton.jit
def own_rows(rows: tl.tensor, width: tl.tensor, ROWS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The start and the width of each. Past the last row, a negative width reaches no pack."""
    top, row = tl.program_id(0).to(tl.int64) * ROWS, tl.arange(0, ROWS)[:, None]
    return top * width + row * width, tl.where(row < tl.minimum(rows - top, ROWS).to(tl.int32), width, -8)


@triton.jit
def load_rows(
    x: tl.tensor, rows: tl.tensor, width: tl.tensor, other: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, ACCESS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """This program's whole rows in fp32, with `other` around them."""
    place = tl.arange(0, COLUMNS)[None, :]
    if ACCESS == "realigned":
        start, widths = own_rows(rows, width, ROWS)
        values, first = load_packs(x, start, widths, place).to(tl.float32), first_place(x, start)
        values = tl.where((place >= first) & (place < first + width), values, other)
    elif ACCESS == "staged":
        top, flat = tl.program_id(0).to(tl.int64) * ROWS, tl.arange(0, ROWS * COLUMNS)
        if top + ROWS <= rows:  # only a mask that ends with a pack allows wide loads
            loaded = tl.load(x + top * width + flat, flat < ROWS * width)
        else:
            loaded = tl.load(x + top * width + flat, flat < (rows - top) * width)
        values = tl.gather(loaded, flat % ROWS * width + flat // ROWS, 0).reshape(COLUMNS, ROWS).T
        values = tl.where(place < width, values.to(tl.float32), other)
    else:
        offsets, inside = locate(rows, width, 0, ROWS, COLUMNS)
        values = tl.load(x + offsets, inside, other=other).to(tl.float32)
    return values


@triton.jit
def store_rows(
    y: tl.tensor, rows: tl.tensor, width: tl.tensor, values: tl.tensor, ACCESS: tl.constexpr
) -> None:
    """The ends of realigned rows are left to the caller."""
    ROWS: tl.constexpr = values.shape[0]
    COLUMNS: tl.constexpr = values.shape[1]
    if ACCESS == "realigned":
        start, widths = own_rows(rows, width, ROWS)
        store_body(y, start, widths, tl.arange(0, COLUMNS)[None, :], values)
    elif ACCESS == "staged":
        top, flat = tl.program_id(0).to(tl.int64) * ROWS, tl.arange(0, ROWS * COLUMNS)
        places = tl.where(flat < ROWS * width, flat % width * ROWS + flat // width, 0)
        in_order = tl.gather(values.to(y.dtype.element_ty).T.reshape(ROWS * COLUMNS), places, 0)
        if top + ROWS <= rows:
            tl.store(y + top * width + flat, in_order, flat < ROWS * width)
        else:
            tl.store(y + top * width + flat, in_order, flat < (rows - top) * width)
    else:
        offsets, inside = locate(rows, width, 0, ROWS, COLUMNS)
        tl.store(y + offsets, values, inside)


def configs(problem: Problem, inputs: int) -> list[Config]:
    return [{"ROWS": t.rows, "COLUMNS": t.columns, "num_warps": t.warps} for t in tiles(problem, inputs)]


def candidates(problem: Problem, inputs: int, is_lean: bool = False) -> list[Config]:
    """For an op that has a kernel for pieces, and one that uses `load_rows`."""
    by_access = {"staged": staged_tiles(problem), "realigned": realigned_tiles(problem, inputs)}
    ragged = [
        {"ROWS": tile.rows, "COLUMNS": tile.columns, "num_warps": tile.warps, "ACCESS": access}
        for access, found in by_access.items()
        for tile in found
    ]
    return piece_configs(problem, inputs, is_lean) + ragged + configs(problem, inputs)


def launch(
    resident: triton.JITFunction, streaming: triton.JITFunction, *tensors: Any, config: Config
) -> None:
    rows, width = math.prod(tensors[0].shape[:-1]), tensors[0].shape[-1]
    function = resident if width <= config["COLUMNS"] else streaming
    # Of a variable, Triton knows only whether 16 divides it. A width of 5000 allows wide loads as well.
    # Staged rows divide by their width, and realigned ones need no mask where it is known to reach.
    is_constant = math.gcd(width, 16) in (4, 8) or "ACCESS" in config
    grid = (ceil_div(rows, config["ROWS"]),)
    function[grid](*tensors, rows, tl.constexpr(width) if is_constant else width, **config)
