"""Addressing and launches for the Triton kernels that reduce along rows."""

import math

import triton
import triton.language as tl
from torch import Tensor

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
    resident: triton.JITFunction, streaming: triton.JITFunction, *tensors: Tensor, config: Config
) -> None:
    rows, width = math.prod(tensors[0].shape[:-1]), tensors[0].shape[-1]
    function = resident if width <= config["COLUMNS"] else streaming
    function[(ceil_div(rows, config["ROWS"]),)](*tensors, rows, width, **config)
