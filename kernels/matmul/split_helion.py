"""Helion's matmul for a C too small to fill the GPU: several programs share each tile's K."""

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, ceil_div
from kernelscope.toolchain.helion import run


@helion.kernel(dot_precision="tf32")
def multiply_shares(
    a: Tensor, b: Tensor, sums: Tensor, length: hl.constexpr,
    a_transposed: hl.constexpr, b_transposed: hl.constexpr, covered: hl.constexpr, tallest: hl.constexpr,
) -> None:  # fmt: skip
    (_, batches, m, n), k = sums.size(), a.size(1 if a_transposed else 2)
    width, height = hl.register_block_size(n), hl.register_block_size(tallest)
    sizes = [n, covered, k, batches]
    for columns, tile, share, batch in hl.tile(sizes, block_size=[width, height, length, 1]):
        top, total = min(tile.begin, m - height), hl.zeros([tile, columns], dtype=torch.float32)
        for depth in hl.tile(share.begin, share.end):
            rows = top + hl.arange(height) if covered > m else tile
            a_tile = a[batch.begin, depth, rows].T if a_transposed else a[batch.begin, rows, depth]
            b_tile = b[batch.begin, columns, depth].T if b_transposed else b[batch.begin, depth, columns]
            total = hl.dot(a_tile, b_tile, acc=total)
        own_rows = top + hl.arange(height) if covered > m else tile
        sums[share.id, batch.begin, own_rows, columns] = total.to(sums.dtype)


@helion.kernel
def add_shares(sums: Tensor, c: Tensor, bias: Tensor | None) -> None:
    """In a fixed order, so that results repeat, which they would not with atomic additions."""
    for rows, columns in hl.tile(c.size(), block_size=[1, 512]):
        total = sums[:, rows, columns].sum(0)
        if bias is not None:
            total += bias[columns].float()[None, :]
        c[rows, columns] = total.to(c.dtype)


def row_tiling(m: int, config: Config, a_transposed: bool) -> tuple[int, int]:
    """The rows that a kernel's tiles cover, and the tallest tile that suits them.

    The TMA is slow to fill rows beyond A with zeros, so where more than `m` are covered, the last tile moves
    up. They are then whole tiles, or Helion would mask the moved one's rows.
    """
    height = config["block_sizes"][0]
    moves = "indexing" in config and not a_transposed and m > height and m % height
    return (ceil_div(m, height) * height, height) if moves else (m, m)


def multiply_in_splits(
    a: Tensor, b: Tensor, c: Tensor, bias: Tensor | None, config: Config, transposed: tuple[bool, bool]
) -> None:
    settings, k = dict(config), a.size(1 if transposed[0] else 2)
    tile_m, tile_n, tile_k = settings["block_sizes"]
    settings["block_sizes"] = [tile_n, tile_m, tile_k]  # as the kernel registers them
    settings.setdefault("loop_orders", [[1, 0, 2, 3]])  # programs that share a tile of B are neighbours
    length = ceil_div(k, settings.pop("splits") * tile_k) * tile_k
    shares, is_direct = ceil_div(k, length), length >= k and bias is None
    sums = c[None] if is_direct else c.new_empty((shares, *c.shape), dtype=torch.float32)
    rows, results = a, sums
    if c.size(1) == 1 and not a.is_cpu:  # Helion 1.5 pads a single row slowly, so it is computed twice
        rows, results = a.expand(-1, *((k, 2) if transposed[0] else (2, k))), sums.expand(-1, -1, 2, -1)
    tiling = row_tiling(results.size(2), config, transposed[0])
    run(multiply_shares, settings, rows, b, results, length, *transposed, *tiling)
    if not is_direct:
        run(add_shares, {}, sums.flatten(1, 2), c.flatten(0, 1), bias)
