"""Launches sm90_persistent.cu, or sm90_split.cu where C has too few tiles to fill the GPU.

To the TMA, and in the time that it takes, this is the bf16 product `x @ w.T` with half the K.
So the GEMM's tensor maps and its estimates of each tile's time serve here too.
"""

import torch
from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, kernel
from kernelscope.precision import PRECISIONS
from kernelscope.toolchain.cuda import CudaFunction

from ..matmul import cuda_wgmma_persistent, cuda_wgmma_split
from ..matmul.op import has_contiguous_lines
from ..matmul.sm90_costs import fastest
from ..matmul.sm90_launch import launch
from ..matmul.sm90_operands import can_run, operands
from ..matmul.sm90_tiling import Tiling
from .op import SCALED_MM
from .plan import factors

persistent = CudaFunction(__file__, "sm90_persistent.cu", "scaled_mm_persistent")
split = CudaFunction(__file__, "sm90_split.cu", "scaled_mm_split")


def in_pairs(problem: Problem) -> Problem:
    m, k, n = problem.shape
    pairs = ceil_div(k, VECTOR_BYTES) * VECTOR_BYTES // 2
    return Problem((1, m, pairs, n), PRECISIONS["bf16"], problem.target, (("layout", "nt"),))


def part_width(tiling: Tiling) -> int | None:
    """The columns of a slice whose sum fits in the registers beside the totals: all, or half."""
    widths = [tiling.tile_n] + [tiling.tile_n // 2] * (tiling.tile_n % 16 == 0)
    return next(
        (width for width in widths if tiling.accumulators + width // 2 <= tiling.free_registers), None
    )


def configured(tiling: Tiling) -> Config:
    config = (cuda_wgmma_split if tiling.splits else cuda_wgmma_persistent).configured(tiling)
    return {key: value for key, value in config.items() if key != "overlap"}


def candidates(problem: Problem) -> list[Config]:
    if not can_run(gemm := in_pairs(problem)):
        raise Unsupported("the CUDA fp8 product needs Hopper's wgmma, and sizes below 2^31")
    tilings = filter(part_width, [*cuda_wgmma_persistent.tilings(gemm), *cuda_wgmma_split.tilings(gemm)])
    return [configured(tiling) for tiling in fastest(tilings)]


@kernel(SCALED_MM, candidates, has_contiguous_lines)
def scaled_mm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, c: Tensor, problem: Problem, config: Config
) -> None:
    (left, right), tiling = factors(a, b, scale_a, scale_b), Tiling.of(in_pairs(problem), config)
    a, b = (factor.rows.view(torch.bfloat16)[None] for factor in (left, right))
    scales = (right.scales, left.scales) if tiling.swapped else (left.scales, right.scales)
    (m, n), pairs = tiling.sizes, a.shape[2]
    is_whole = n >= tiling.tile_n and n % 8 == 0
    settings = config | {"part_n": part_width(tiling), "whole_tiles": is_whole, "has_bias": False}
    function = split if tiling.splits else persistent
    launch(function, operands(a, b.mT, tiling), c[None], settings, *scales, m, pairs, n)
