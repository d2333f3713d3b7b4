"""C = A @ B in tiles, on operands with the strides that they have. On Hopper the TMA feeds it."""

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.helion import BY_TMA, PERSISTENT, run

from ..common.product_tile import Tile
from .block_tiles import fits, split_tiles, splits_by_tma, tiles, uses_descriptors
from .op import ADDMM, BMM, has_contiguous_lines, is_transposed, unbatched
from .operands import aligned, aligned_operands
from .split_helion import multiply_in_splits
from .tiling import tile_count

IN_BANDS: Config = {"loop_orders": [[1, 2, 0]], "l2_groupings": [8]}  # of 8 tile rows, a matrix at a time


def matmul(
    a: Tensor,
    b: Tensor,
    c: Tensor,
    bias: Tensor | None,
    a_transposed: hl.constexpr,
    b_transposed: hl.constexpr,
) -> None:
    for batch, rows, columns in hl.tile(c.size(), block_size=[1, None, None]):
        total = hl.zeros([rows, columns], dtype=torch.float32)
        for depth in hl.tile(a.size(1 if a_transposed else 2)):
            a_tile = a[batch.begin, depth, rows].T if a_transposed else a[batch.begin, rows, depth]
            b_tile = b[batch.begin, columns, depth].T if b_transposed else b[batch.begin, depth, columns]
            total = hl.dot(a_tile, b_tile, acc=total)
        if bias is not None:
            total += bias[columns].float()[None, :]
        c[batch.begin, rows, columns] = total.to(c.dtype)


# Left to itself, Helion multiplies fp32 in TF32.
matmul_ieee = helion.kernel(matmul, dot_precision="ieee")
matmul_tf32 = helion.kernel(matmul, dot_precision="tf32")


@helion.kernel
def inner_products(a: Tensor, b: Tensor, c: Tensor, bias: Tensor | None) -> None:
    """For 1 x 1 results, which Helion 1.5 fails to pad for the tensor cores."""
    for batch in hl.tile(c.size(0)):
        total = hl.zeros([batch], dtype=torch.float32)
        for depth in hl.tile(a.size(1)):
            total += (a[batch, depth].float() * b[batch, depth].float()).sum(1)
        if bias is not None:
            total += bias[batch].float()
        c[batch] = total.to(c.dtype)


@helion.kernel
def copy_tiles(source: Tensor, to: Tensor) -> None:
    for tile in hl.tile(source.size()):
        to[tile] = source[tile]


def copy(source: Tensor, to: Tensor) -> None:
    tile = [1, 64, 64] if is_transposed(source) else [1, 4, 512]
    if is_transposed(source):
        source, to = source.mT, to.mT
    run(copy_tiles, {"block_sizes": tile, "loop_orders": [[2, 1, 0]]}, source, to)


def candidates(problem: Problem) -> list[Config]:
    def config(tile: Tile) -> Config:
        sizes = [tile.m, tile.n, tile.k_bytes // problem.itemsize]
        return {"block_sizes": sizes, "num_warps": tile.warps, "num_stages": tile.stages}

    def style(tile: Tile) -> Config:
        if not uses_descriptors(problem):
            return IN_BANDS
        has_next_tile = tile_count(problem, tile.m, tile.n) > problem.target.sm_count
        persistent = PERSISTENT if has_next_tile and fits(problem, tile, store_pieces=1) else {}
        return IN_BANDS | BY_TMA | persistent

    split = split_tiles(problem)
    if problem.shape[1] == 1:  # Helion pads a single row slowly, which the longest stages hide best
        split.sort(key=lambda choice: -choice[0].k_bytes)
    # A large tile of tf32 results fits only in the place of the stages, which rules out a persistent kernel.
    # It still wins, given a fourth stage.
    whole = tiles(problem, store_pieces=4 if problem.precision.name == "tf32" else 1)
    whole = [tile for tile in whole if tile.stages > 3 or fits(problem, tile, store_pieces=1)]
    return [config(tile) | {"splits": splits} for tile, splits in split] + [
        config(tile) | style(tile) for tile in whole
    ]


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    _, m, _, n = problem.shape
    if m == n == 1:
        run(inner_products, {"block_sizes": [1, 1024]}, a[:, 0], b[..., 0], c.view(-1), bias)
        return
    transposed = False, False
    if splits_by_tma(problem) if "splits" in config else uses_descriptors(problem):
        left, right = aligned_operands(a, b, problem, copy)
        a, b, transposed = left.rows, right.rows, (left.transposed, right.transposed)
        config = config | BY_TMA if "splits" in config else config
    elif problem.precision.name == "fp32":  # the FMA pipe reads transposed tiles slower than a copy takes
        a, b = (aligned(x, False, problem, copy).rows if is_transposed(x) else x for x in (a, b))
    if "splits" in config:
        multiply_in_splits(a, b, c, bias, config, transposed)
    else:
        run(
            matmul_tf32 if problem.precision.name == "tf32" else matmul_ieee,
            config,
            a,
            b,
            c,
            bias,
            *transposed,
        )


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
