"""The rows are read as one, so that loads are 16 bytes wide whatever their width."""

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel

from ..elementwise.blocks import Block
from .op import SCALE_ROWS


@triton.jit
def scale(
    x: tl.tensor, factors: tl.tensor, y: tl.tensor, count: tl.tensor, WIDTH: tl.constexpr, BLOCK: tl.constexpr
) -> None:
    start, place = tl.program_id(0).to(tl.int64) * BLOCK, tl.arange(0, BLOCK)
    # Rows are counted from the block's first, so that each element's division is a 32-bit one.
    first_row = start // WIDTH
    first_end = tl.minimum((first_row + 1) * WIDTH - start, BLOCK).to(tl.int32)
    row = (place - first_end + min(WIDTH, BLOCK)) // min(WIDTH, BLOCK)
    factors, x, y = factors + first_row + row, x + start + place, y + start + place
    if start + BLOCK <= count:  # a mask that may end within 16 bytes would narrow every load
        tl.store(y, tl.load(x) * tl.load(factors))
    else:
        inside = place < count - start
        tl.store(y, tl.load(x, inside) * tl.load(factors, inside), inside)


def candidates(problem: Problem) -> list[Config]:
    blocks = [Block(warps, packs=2) for warps in (4, 8, 16)]
    return [{"BLOCK": block.elements(problem), "num_warps": block.warps} for block in blocks]


@kernel(SCALE_ROWS, candidates)
def scale_rows(x: Tensor, factors: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    scale[(ceil_div(x.numel(), config["BLOCK"]),)](x, factors, y, x.numel(), x.shape[-1], **config)
