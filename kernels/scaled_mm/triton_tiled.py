"""The fp8 product in the tiles of plan.py. Persistent programs, fed by the TMA, walk the large ones."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from kernelscope.kernel import Config, Problem, ceil_div, kernel

from ..matmul.op import has_contiguous_lines
from ..matmul.triton_parts import add_splits, halves, locate
from . import op
from .op import ADA, SCALED_MM
from .plan import candidates, factors, is_swapped, tile_count

SLICE = tl.constexpr(op.SLICE)


@triton.jit
def load_slice(
    x: tl.tensor, top: tl.tensor, depth: tl.tensor, height: tl.tensor, k: tl.tensor,
    ROWS: tl.constexpr, BY_TMA: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    if BY_TMA:
        values = x.load([top, depth])
    else:
        rows, steps = top + tl.arange(0, ROWS)[:, None], depth + tl.arange(0, SLICE)[None, :]
        values = tl.load(x + rows.to(tl.int64) * k + steps, (rows < height) & (steps < k), other=0.0)
    return values


@triton.jit
def add_slice(total: tl.tensor, a: tl.tensor, b: tl.tensor, ON_ADA: tl.constexpr) -> tl.tensor:
    """Triton promotes only on Hopper. On Ada the limit keeps it from folding the addition into the dot."""
    if ON_ADA:
        total += tl.dot(a, b, max_num_imprecise_acc=SLICE)
    else:
        total = tl.dot(a, b, total, max_num_imprecise_acc=SLICE)
    return total


@triton.jit
def scale_and_store(
    part: tl.tensor, scale_a: tl.tensor, scale_b: tl.tensor, c: tl.tensor, strides: tl.tuple,
    top: tl.tensor, left: tl.tensor, m: tl.tensor, n: tl.tensor,
) -> None:  # fmt: skip
    """The addresses of over 64 columns would spill from the registers."""
    if part.shape[1] <= 64:
        rows, columns = (
            top + tl.arange(0, part.shape[0])[:, None],
            left + tl.arange(0, part.shape[1])[None, :],
        )
        scaled = part * tl.load(scale_a + rows, rows < m) * tl.load(scale_b + columns, columns < n)
        offsets = rows.to(tl.int64) * strides[0] + columns.to(tl.int64) * strides[1]
        tl.store(c + offsets, scaled, (rows < m) & (columns < n))
    else:
        first, second = halves(part)
        scale_and_store(first, scale_a, scale_b, c, strides, top, left, m, n)
        scale_and_store(second, scale_a, scale_b, c, strides, top, left + first.shape[1], m, n)


@triton.jit
def multiply_tiles(
    a: tl.tensor, b: tl.tensor, scale_a: tl.tensor, scale_b: tl.tensor, c: tl.tensor, c_strides: tl.tuple,
    m: tl.tensor, k: tl.tensor, n: tl.tensor, count: tl.tensor,
    PARTS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, SPLITS: tl.constexpr,
    BY_TMA: tl.constexpr, PERSISTENT: tl.constexpr, ON_ADA: tl.constexpr,
) -> None:  # fmt: skip
    """c = a @ b.T. SPLITS programs take turns along a tile's K, and each stores its sum."""
    split = tl.program_id(1) if SPLITS > 1 else 0
    c += split * c_strides[2]
    for tile in tl.range(tl.program_id(0), count, tl.num_programs(0), flatten=PERSISTENT):
        _, top, left = locate(tile, m, n, PARTS * ROWS, COLUMNS)
        upper, lower = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
        for depth in range(split * SLICE, k, SPLITS * SLICE):
            b_slice = load_slice(b, left, depth, n, k, COLUMNS, BY_TMA).T
            upper = add_slice(upper, load_slice(a, top, depth, m, k, ROWS, BY_TMA), b_slice, ON_ADA)
            if PARTS == 2:
                lower = add_slice(
                    lower, load_slice(a, top + ROWS, depth, m, k, ROWS, BY_TMA), b_slice, ON_ADA
                )
        scale_and_store(upper, scale_a, scale_b, c, c_strides, top, left, m, n)
        if PARTS == 2:
            scale_and_store(lower, scale_a, scale_b, c, c_strides, top + ROWS, left, m, n)


@kernel(SCALED_MM, candidates, has_contiguous_lines)
def scaled_mm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, c: Tensor, problem: Problem, config: Config
) -> None:
    (m, _, n), splits = problem.shape, config["splits"]
    by_tma, is_persistent = config["style"] != "pointers", config["style"] == "persistent"
    sums = c.new_empty((m, splits, n), dtype=torch.float32) if splits > 1 else c[:, None]
    (left, right), out = factors(a, b, scale_a, scale_b), sums.mT
    if is_swapped(problem):
        left, right, out = right, left, out.transpose(0, 1)
    sides = (left.rows, config["rows"]), (right.rows, config["columns"])
    count = tile_count(problem, config)
    programs = min(count, config["per_sm"] * problem.target.sm_count) if is_persistent else count
    multiply_tiles[(programs, splits)](
        *(TensorDescriptor.from_tensor(x, [rows, op.SLICE]) if by_tma else x for x, rows in sides),
        *(left.scales, right.scales, out, out.stride(), *left.rows.shape, len(right.rows), count),
        *(config["parts"], config["rows"], config["columns"], splits, by_tma, is_persistent),
        ON_ADA=problem.target.capability == ADA,
        num_warps=config["warps"],
        num_stages=config["stages"],
    )
    if splits > 1:
        add_splits[(m * ceil_div(n, 512),)](sums, c, None, n, splits, BLOCK=512)
