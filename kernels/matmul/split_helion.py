"""Helion's matmul for a C too small to fill the GPU: several programs share each tile's K."""

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div
from kernelscope.toolchain.helion import run

from ..common.product_tile import Tile
from .block_tiles import LONG_K
from .hopper_plans import Plan
from .tiling import tile_count

FOR_ONE_ROW = Tile(16, 32, 512, warps=4, stages=4)


def with_fewer_splits(problem: Problem, plans: list[Plan]) -> list[Plan]:
    """The plans, in Helion's order. For a few rows, narrower tiles fill the GPU at less cost than splits."""
    (schedule, tile, splits), (_, m, k, _), sms = plans[0], problem.shape, problem.target.sm_count
    if schedule != "pointers":
        return plans
    if m == 1 and k >= LONG_K and 0.75 * sms < tile_count(problem, FOR_ONE_ROW.m, FOR_ONE_ROW.n) <= sms:
        return [Plan(schedule, FOR_ONE_ROW), *plans]
    narrower = Plan(schedule, tile._replace(n=tile.n // 2), splits // 2)
    return sorted(plans, key=lambda plan: splits % 2 == 1 or plan != narrower)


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
    has_long_steps = tile_k * a.itemsize >= FOR_ONE_ROW.k_bytes and "indexing" not in config
    # Helion 1.5 pads a single row slowly. Unless long steps hide that, the row is computed twice.
    if c.size(1) == 1 and not (has_long_steps or a.is_cpu):
        rows, results = a.expand(-1, *((k, 2) if transposed[0] else (2, k))), sums.expand(-1, -1, 2, -1)
    tiling = row_tiling(results.size(2), config, transposed[0])
    run(multiply_shares, settings, rows, b, results, length, *transposed, *tiling)
    if not is_direct:
        run(add_shares, {}, sums.flatten(1, 2), c.flatten(0, 1), bias)
