"""Addressing and launches for the Triton kernels that reduce along rows."""

import math
from typing import Any

import triton
import triton.language as tl

from kernelscope.kernel import Config, Problem, ceil_div

from .row_tiles import tiles


@triton.jit
def locate(
    rows: tl.tensor, width: tl.tensor, first_column: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The offsets of a tile of this program's rows, and which of them exist."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = first_column + tl.arange(0, COLUMNS)[None, :]
    return row * width + column, (row < rows) & (column < width)


def configs(problem: Problem, inputs: int) -> list[Config]:
    return [{"ROWS": t.rows, "COLUMNS": t.columns, "num_warps": t.warps} for t in tiles(problem, inputs)]


def launch(
    resident: triton.JITFunction, streaming: triton.JITFunction, *tensors: Any, config: Config
) -> None:
    rows, width = math.prod(tensors[0].shape[:-1]), tensors[0].shape[-1]
    function = resident if width <= config["COLUMNS"] else streaming
    # Of a variable, Triton knows only whether 16 divides it. A width of 5000 allows wide loads as well.
    known_width = tl.constexpr(width) if math.gcd(width, 16) in (4, 8) else width
    function[(ceil_div(rows, config["ROWS"]),)](*tensors, rows, known_width, **config)
