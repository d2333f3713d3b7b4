"""C = A @ B in tiles, on operands with the strides that they have. On Hopper the TMA feeds it."""

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.helion import BY_TMA, PERSISTENT, run

from ..common.product_tile import Tile
from .block_tiles import fits, split_tiles, splits_by_tma, tiles, uses_descriptors
from .hopper_costs import fastest_plans
from .hopper_plans import FEW_ROWS, Plan, has_plans
from .op import ADDMM, BMM, has_contiguous_lines, is_transposed, unbatched
from .operands import aligned, aligned_operands
from .split_helion import multiply_in_splits, row_tiling, with_fewer_splits
from .strips_helion import multiply_with_strips
from .tiling import tile_count

IN_BANDS: Config = {"loop_orders": [[1, 2, 0]], "l2_groupings": [8]}  # of 8 tile rows, a matrix at a time


def matmul(
    a: Tensor, b: Tensor, c: Tensor, bias: Tensor | None,
    a_transposed: hl.constexpr, b_transposed: hl.constexpr, covered: hl.constexpr, tallest: hl.constexpr,
) -> None:  # fmt: skip
    """The last two arguments are those of `row_tiling`."""
    (batches, m, n), height = c.size(), hl.register_block_size(tallest)
    for batch, tile, columns in hl.tile([batches, covered, n], block_size=[1, height, None]):
        top, total = min(tile.begin, m - height), hl.zeros([tile, columns], dtype=torch.float32)
        for depth in hl.tile(a.size(1 if a_transposed else 2)):
            rows = top + hl.arange(height) if covered > m else tile
            a_tile = a[batch.begin, depth, rows].T if a_transposed else a[batch.begin, rows, depth]
            b_tile = b[batch.begin, columns, depth].T if b_transposed else b[batch.begin, depth, columns]
            total = hl.dot(a_tile, b_tile, acc=total)
        if bias is not None:
            total += bias[columns].float()[None, :]
        own_rows = top + hl.arange(height) if covered > m else tile
        c[batch.begin, own_rows, columns] = total.to(c.dtype)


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
    for batch, rows, columns in hl.tile(to.size()):
        exists = (
            (rows.index < source.size(1))[None, :, None]
            & (columns.index < source.size(2))[None, None, :]
        )  # fmt: skip
        to[batch, rows, columns] = hl.load(source, [batch, rows, columns], extra_mask=exists)


def copy(source: Tensor, to: Tensor) -> None:
    tile = [1, 64, 64] if is_transposed(source) else [1, 4, 512]
    if is_transposed(source):
        source, to = source.mT, to.mT
    run(copy_tiles, {"block_sizes": tile, "loop_orders": [[2, 1, 0]]}, source, to)


def candidates(problem: Problem) -> list[Config]:
    def config(tile: Tile) -> Config:
        sizes = [tile.m, tile.n - tile.strip, tile.k_bytes // problem.itemsize]
        return {"block_sizes": sizes, "num_warps": tile.warps, "num_stages": tile.stages}

    def style(tile: Tile) -> Config:
        if not uses_descriptors(problem):
            return IN_BANDS
        has_next_tile = tile_count(problem, tile.m, tile.n) > problem.target.sm_count
        persistent = PERSISTENT if has_next_tile and fits(problem, tile, store_pieces=1) else {}
        return IN_BANDS | BY_TMA | persistent

    def planned(plan: Plan) -> Config:
        m, by_pointers = problem.shape[1], plan.schedule == "pointers"
        if plan.tile.strip:
            return config(plan.tile) | IN_BANDS | BY_TMA | {"strip": plan.tile.strip}
        if plan.splits > 1 or m == 1 or (by_pointers and m <= FEW_ROWS):
            return config(plan.tile) | {"splits": plan.splits} | ({} if by_pointers else BY_TMA)
        return config(plan.tile) | (style(plan.tile) if plan.schedule == "persistent" else IN_BANDS | BY_TMA)

    if has_plans(problem):
        plans = with_fewer_splits(problem, fastest_plans(problem))
        return [planned(plan) for plan in plans if plan.schedule != "halved"]
    # A large tile of tf32 results fits only in the place of the stages, which rules out a persistent kernel.
    # It still wins, given a fourth stage.
    whole = tiles(problem, store_pieces=4 if problem.precision.name == "tf32" else 1)
    whole = [tile for tile in whole if tile.stages > 3 or fits(problem, tile, store_pieces=1)]
    whole.sort(key=lambda tile: tile.m > tile.n)  # Triton's tall tile for the FMA pipe gains nothing here
    return [config(tile) | {"splits": splits} for tile, splits in split_tiles(problem)] + [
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
    transposed, is_split = (False, False), "splits" in config
    if is_split and splits_by_tma(problem):
        config = config | BY_TMA
    if uses_descriptors(problem) and ("indexing" in config or not is_split):
        left, right = aligned_operands(a, b, problem, copy)
        a, b, transposed = left.rows, right.rows, (left.transposed, right.transposed)
    elif problem.precision.name == "fp32":  # the FMA pipe reads transposed tiles slower than a copy takes
        a, b = (aligned(x, False, problem, copy).rows if is_transposed(x) else x for x in (a, b))
    if is_split:
        multiply_in_splits(a, b, c, bias, config, transposed)
    elif "strip" in config:
        multiply_with_strips(a, b, c, bias, config, transposed)
    else:
        function = matmul_tf32 if problem.precision.name == "tf32" else matmul_ieee
        run(function, config, a, b, c, bias, *transposed, *row_tiling(m, config, transposed[0]))


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
