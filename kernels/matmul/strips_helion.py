"""Helion's matmul for a tile whose width is no power of two: a wide part, and a narrow strip beside it."""

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, ceil_div
from kernelscope.toolchain.helion import run


def store(c: Tensor, bias: Tensor | None, batch: int, rows: Tensor, columns: Tensor, total: Tensor) -> None:
    if bias is not None:
        total = total + hl.load(bias, [columns]).float().unsqueeze(0)
    hl.store(c, [batch, rows, columns], total.to(c.dtype))


@helion.kernel
def matmul_with_strips(
    a: Tensor, b: Tensor, c: Tensor, bias: Tensor | None,
    a_transposed: hl.constexpr, b_transposed: hl.constexpr, down: hl.constexpr, across: hl.constexpr,
    tile_m: hl.constexpr, wide_n: hl.constexpr, strip_n: hl.constexpr,
) -> None:  # fmt: skip
    """The last tiles move back inside C. Helion gives the TMA only ranges of a registered block size."""
    (batches, m, n), height = c.size(), hl.register_block_size(tile_m)
    wide, narrow = hl.register_block_size(wide_n), hl.register_block_size(strip_n)
    sizes = [batches, down * tile_m, across * wide_n, strip_n]
    for batch, row, column, beside in hl.tile(sizes, block_size=[1, height, wide, narrow]):
        top, left = min(row.begin, m - tile_m), min(column.id * (wide_n + strip_n), n - wide_n - strip_n)
        total = hl.zeros([row, column], dtype=torch.float32)
        strip = hl.zeros([row, beside], dtype=torch.float32)
        for depth in hl.tile(a.size(1 if a_transposed else 2)):
            rows, columns = top + hl.arange(height), left + hl.arange(wide)
            further = left + wide_n + hl.arange(narrow)
            a_tile = a[batch.begin, depth, rows].T if a_transposed else a[batch.begin, rows, depth]
            b_tile = b[batch.begin, columns, depth].T if b_transposed else b[batch.begin, depth, columns]
            b_strip = b[batch.begin, further, depth].T if b_transposed else b[batch.begin, depth, further]
            strip, total = hl.dot(a_tile, b_strip, acc=strip), hl.dot(a_tile, b_tile, acc=total)
        store(c, bias, batch.begin, top + hl.arange(height), left + hl.arange(wide), total)
        store(c, bias, batch.begin, top + hl.arange(height), left + wide_n + hl.arange(narrow), strip)


def multiply_with_strips(
    a: Tensor, b: Tensor, c: Tensor, bias: Tensor | None, config: Config, transposed: tuple[bool, bool]
) -> None:
    settings, (_, m, n) = dict(config), c.size()
    (tile_m, wide_n, tile_k), strip_n = settings["block_sizes"], settings.pop("strip")
    settings |= {"block_sizes": [tile_m, wide_n, strip_n, tile_k], "loop_orders": [[1, 2, 0, 3]]}
    counts = ceil_div(m, tile_m), ceil_div(n, wide_n + strip_n)
    run(matmul_with_strips, settings, a, b, c, bias, *transposed, *counts, tile_m, wide_n, strip_n)
