"""y = x @ weight.T, a group at a time, as plan.py describes it. packing.py has the weights' format."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel

from ..matmul.triton_parts import add_splits
from .op import INT4_MM
from .plan import candidates


@triton.jit
def halves(words: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return words.to(tl.int16), (words >> 16).to(tl.int16)


@triton.jit
def as_bf16(bits: tl.tensor) -> tl.tensor:
    return bits.to(tl.bfloat16, bitcast=True)


@triton.jit
def dequantized(words: tl.tensor, scales_and_zeros: tl.tensor) -> tl.tensor:
    """A group's weights, from 16 words for each column.

    Written just so, they stay in their lanes, and each instruction works on two. A level, put into the last
    bits of the bf16 number 128, is 128 + level.
    """
    low, high = halves(tl.join(tl.join(words, words >> 8), tl.join(words >> 4, words >> 12)))
    by_q_j_i_h = tl.join(low, high).reshape(words.shape[0], 4, 4, 4, 2)
    levels = by_q_j_i_h.permute(0, 2, 3, 1, 4).reshape(words.shape[0], 128) & 15
    scales, zeros = halves(scales_and_zeros)
    return (as_bf16(levels | 0x4300) - 136.0) * as_bf16(scales) + as_bf16(zeros)


@triton.jit
def multiply_groups(
    x: tl.tensor, weights: tl.tensor, scales_and_zeros: tl.tensor, sums: tl.tensor, m: tl.tensor,
    GROUPS: tl.constexpr, N: tl.constexpr, TOKENS: tl.constexpr, COLUMNS: tl.constexpr, SPLITS: tl.constexpr,
) -> None:  # fmt: skip
    tile, split, down = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.cdiv(m, TOKENS)
    tokens = tile % down * TOKENS + tl.arange(0, TOKENS)[None, :]
    columns = tile // down * COLUMNS + tl.arange(0, COLUMNS)[:, None]
    exist = columns < N if N % COLUMNS else tl.full((COLUMNS, 1), True, tl.int1)
    x += tokens * (GROUPS * 128) + tl.arange(0, 128)[:, None]
    weights += columns // 8 * (GROUPS * 128) + columns % 8 * 16 + tl.arange(0, 16)[None, :]
    scales_and_zeros = scales_and_zeros.to(tl.pointer_type(tl.int32)) + columns
    total = tl.zeros((COLUMNS, TOKENS), tl.float32)
    for group in range(GROUPS * split // SPLITS, GROUPS * (split + 1) // SPLITS):
        words, pairs = tl.load(weights + group * 128, exist), tl.load(scales_and_zeros + group * N, exist)
        weight = dequantized(words, pairs)
        total = tl.dot(weight, tl.load(x + group * 128, tokens < m, other=0.0), total)
    tl.store(sums + (tokens * SPLITS + split) * N + columns, total, exist & (tokens < m))


@kernel(INT4_MM, candidates)
def int4_mm(
    x: Tensor, weights: Tensor, scales_and_zeros: Tensor, y: Tensor, problem: Problem, config: Config
) -> None:
    (m, _, n), tokens, columns, splits = problem.shape, config["tokens"], config["columns"], config["splits"]
    sums = y.new_empty((m, splits, n), dtype=torch.float32) if splits > 1 else y
    multiply_groups[(ceil_div(m, tokens) * ceil_div(n, columns), splits)](
        *(x, weights, scales_and_zeros, sums, m, len(scales_and_zeros), n, tokens, columns, splits),
        num_warps=config["warps"],
        num_stages=config["stages"],
    )
    if splits > 1:
        add_splits[(m * ceil_div(n, 512),)](sums, y, None, n, splits, BLOCK=512)
