"""C = A @ B in tiles. With pointers it runs anywhere; triton_tma.py has the kernel for Hopper and later.

Both read their operands with the strides that they have, and can share a tile's K among several programs.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from kernelscope.kernel import Config, Problem, kernel

from ..common.product_tile import Tile
from .block_tiles import fits, split_tiles, splits_by_tma, tiles, uses_descriptors
from .hopper_costs import fastest_plans
from .hopper_plans import has_plans
from .op import ADDMM, BMM, has_contiguous_lines, is_transposed, unbatched
from .operands import Operand, aligned, aligned_operands
from .tiling import is_aligned, tile_count
from .triton_parts import add_splits, locate, with_bias
from .triton_tma import matmul_tma

STORE_PIECES = (2, 4)  # the fewer, the faster


@triton.jit
def matmul_pointers(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, bias: tl.tensor, m: tl.tensor, k: tl.tensor, n: tl.tensor,
    a_strides: tl.tuple, b_strides: tl.tuple,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr, SPLITS: tl.constexpr,
    PRECISION: tl.constexpr, WHOLE: tl.constexpr,
) -> None:  # fmt: skip
    """For any shape, on any GPU. SPLITS programs take turns along a tile's K, and each stores its sum.

    WHOLE says which of M, K and N the tiles divide. Those need no masks, which delay the FMAs.
    """
    batch, top, left = locate(tl.program_id(0).to(tl.int64), m, n, TILE_M, TILE_N)
    rows, columns = top + tl.arange(0, TILE_M)[:, None], left + tl.arange(0, TILE_N)[None, :]
    split = tl.program_id(1) if SPLITS > 1 else 0
    depth = split * TILE_K + tl.arange(0, TILE_K)
    a_step, b_step = tl.cast(a_strides[2], tl.int64), tl.cast(b_strides[1], tl.int64)
    a += batch * a_strides[0] + rows * a_strides[1] + depth[None, :] * a_step
    b += batch * b_strides[0] + depth[:, None] * b_step + columns * b_strides[2]
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for done in range(0, k, SPLITS * TILE_K):
        inside_k = (depth < k - done) | WHOLE[1]
        a_tile = tl.load(a, ((rows < m) | WHOLE[0]) & inside_k[None, :], other=0)
        b_tile = tl.load(b, inside_k[:, None] & ((columns < n) | WHOLE[2]), other=0)
        total = tl.dot(a_tile, b_tile, total, input_precision=PRECISION)
        a += SPLITS * TILE_K * a_step
        b += SPLITS * TILE_K * b_step
    c += ((batch * m + rows) * SPLITS + split) * n + columns
    tl.store(c, with_bias(total, bias, columns, n), (rows < m) & (columns < n))


@triton.jit
def copy_tiles(
    source: tl.tensor, to: tl.tensor, source_sizes: tl.tuple, to_sizes: tl.tuple,
    source_strides: tl.tuple, to_strides: tl.tuple, TILE_M: tl.constexpr, TILE_N: tl.constexpr,
) -> None:  # fmt: skip
    batch, top, left = locate(tl.program_id(0).to(tl.int64), to_sizes[1], to_sizes[2], TILE_M, TILE_N)
    rows, columns = top + tl.arange(0, TILE_M)[:, None], left + tl.arange(0, TILE_N)[None, :]
    source += batch * source_strides[0] + rows * source_strides[1] + columns * source_strides[2]
    to += batch * to_strides[0] + rows * to_strides[1] + columns * to_strides[2]
    tile = tl.load(source, (rows < source_sizes[1]) & (columns < source_sizes[2]), other=0)
    tl.store(to, tile, (rows < to_sizes[1]) & (columns < to_sizes[2]))


def copy(source: Tensor, to: Tensor) -> None:
    tile = (64, 64) if is_transposed(source) else (4, 512)
    if is_transposed(source):
        source, to = source.mT, to.mT
    batch, height, width = to.shape
    grid = (batch * triton.cdiv(height, tile[0]) * triton.cdiv(width, tile[1]),)
    copy_tiles[grid](source, to, tuple(source.shape), tuple(to.shape), source.stride(), to.stride(), *tile)


def candidates(problem: Problem) -> list[Config]:
    def config(tile: Tile) -> Config:
        sizes = {"TILE_M": tile.m, "TILE_N": tile.n, "TILE_K": tile.k_bytes // problem.itemsize}
        return sizes | {"num_warps": tile.warps, "num_stages": tile.stages}

    if has_plans(problem):
        plans = fastest_plans(problem)
        return [config(plan.tile) | {"SPLITS": plan.splits, "SCHEDULE": plan.schedule} for plan in plans]
    split = [config(tile) | {"SPLITS": splits} for tile, splits in split_tiles(problem)]
    return split + [config(tile) for tile in tiles(problem, max(STORE_PIECES))]


def with_pointers(
    a: Tensor, b: Tensor, c: Tensor, bias: Tensor | None, problem: Problem, config: Config
) -> None:
    if problem.precision.name == "fp32":  # the FMA pipe reads transposed tiles slower than a copy takes
        a, b = (aligned(x, False, problem, copy).rows if is_transposed(x) else x for x in (a, b))
    precision = "tf32" if problem.precision.name == "tf32" else "ieee"
    settings = {name: value for name, value in config.items() if name != "SCHEDULE"}
    steps = config["TILE_M"], config["SPLITS"] * config["TILE_K"], config["TILE_N"]
    settings["WHOLE"] = tuple(size % step == 0 for size, step in zip(problem.shape[1:], steps, strict=True))
    matmul_pointers[tile_count(problem, config["TILE_M"], config["TILE_N"]), config["SPLITS"]](
        a, b, c, bias, *problem.shape[1:], a.stride(), b.stride(), PRECISION=precision, **settings
    )


def described(x: Operand, height: int, width: int) -> TensorDescriptor:
    return TensorDescriptor.from_tensor(x.rows, [1, width, height] if x.transposed else [1, height, width])


def with_descriptors(
    a: Tensor, b: Tensor, c: Tensor, bias: Tensor | None, problem: Problem, config: Config
) -> None:
    (_, m, k, n), schedule = problem.shape, config["SCHEDULE"]
    tile_m, tile_n, tile_k, splits = config["TILE_M"], config["TILE_N"], config["TILE_K"], config["SPLITS"]
    tile = Tile(tile_m, tile_n, tile_k * problem.itemsize, config["num_warps"], config["num_stages"])
    left, right = aligned_operands(a, b, problem, copy)
    count = tile_count(problem, tile_m, tile_n) * splits
    c_by_tma = splits == 1 and is_aligned(problem, n) and not tile.strip  # pointers store a strip faster
    if schedule == "tiles":  # its results leave through the stages' shared memory
        programs, pieces = count, 1
    else:
        programs = min(count, problem.target.sm_count)
        pieces = next((pieces for pieces in STORE_PIECES if fits(problem, tile, pieces)), max(STORE_PIECES))
    wide, narrow = tile_n - tile.strip, tile_n // 2 if schedule == "halved" else tile.strip
    matmul_tma[(programs,)](
        described(left, tile_m, tile_k),
        described(right, tile_k, wide),
        described(right, tile_k, narrow) if narrow else None,
        described(Operand(c, False), tile_m, tile_n // pieces) if c_by_tma else c,
        *(bias, m, k, n, count),
        TRANSPOSED=(left.transposed, right.transposed),
        **config,
    )


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    batch, m, _, n = problem.shape
    by_tma = splits_by_tma(problem) if "SPLITS" in config else uses_descriptors(problem)
    config = {"SPLITS": 1, "SCHEDULE": "persistent" if by_tma else "pointers"} | config
    multiply = with_pointers if config["SCHEDULE"] == "pointers" else with_descriptors
    if (splits := config["SPLITS"]) == 1:
        multiply(a, b, c, bias, problem, config)
    else:
        sums = c.new_empty((batch, m, splits, n), dtype=torch.float32)
        multiply(a, b, sums, None, problem, config)
        add_splits[(batch * m * triton.cdiv(n, 512),)](sums, c, bias, n, splits, BLOCK=512)


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
