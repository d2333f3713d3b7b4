"""Narrow ragged rows, which a program reads as one and deals out to its threads; see row_tiles.py.

A tile is held transposed, as [columns, rows]. Then each thread has one row, and reduces it without a shuffle.
"""

import helion.language as hl
import torch
from torch import Tensor


def load_staged(x: Tensor, program: int, width: int, columns: int, rows: int, other: float) -> Tensor:
    """The program's rows of a flat tensor in fp32, with `other` after each."""
    flat = hl.arange(columns * rows)
    loaded = hl.load(x, [program * (rows * width) + flat], extra_mask=flat < rows * width)
    tile = torch.gather(loaded, 0, (flat & (rows - 1)) * width + flat // rows).reshape(columns, rows)
    return torch.where(hl.arange(columns)[:, None] < width, tile.float(), other)


def store_staged(y: Tensor, program: int, width: int, tile: Tensor) -> None:
    columns, rows = tile.size()
    flat = hl.arange(columns * rows)
    inside, row = flat < rows * width, flat // width
    places = torch.where(inside, (flat - row * width) * rows + row, 0)
    in_order = torch.gather(tile.to(y.dtype).reshape(columns * rows), 0, places)
    hl.store(y, [program * (rows * width) + flat], in_order, extra_mask=inside)
