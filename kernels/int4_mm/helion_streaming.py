"""y = x @ weight.T, a group at a time, as plan.py describes it. packing.py has the weights' format."""

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel
from kernelscope.toolchain.helion import run

from ..common.helion_shares import in_shares, repeated_if_single
from .op import INT4_MM
from .packing import GROUP
from .plan import candidates


def halves(words: Tensor) -> tuple[Tensor, Tensor]:
    return words.to(torch.int16), (words >> 16).to(torch.int16)


def dequantized(words: Tensor, scales_and_zeros: Tensor) -> Tensor:
    """A group's weights, from 16 words for each column; see the Triton kernel's function of this name."""
    low, high = halves(hl.join(hl.join(words, words >> 8), hl.join(words >> 4, words >> 12)))
    by_q_j_i_h = hl.join(low, high).reshape(words.size(0), 4, 4, 4, 2)
    levels = by_q_j_i_h.permute(0, 2, 3, 1, 4).reshape(words.size(0), 128) & 15
    scales, zeros = (bits.view(torch.bfloat16).unsqueeze(1) for bits in halves(scales_and_zeros))
    return ((levels | 0x4300).view(torch.bfloat16) - 136.0) * scales + zeros


@helion.kernel
def multiply_groups(
    x: Tensor, weights: Tensor, scales_and_zeros: Tensor, sums: Tensor, length: hl.constexpr
) -> None:
    """Each share of K adds `length` products. The weights come flat, and each scale and zero as one word."""
    (m, k), n = x.size(), sums.size(2)
    for tokens, columns, share in hl.tile([m, n, k], block_size=[None, None, length]):
        starts = columns.index // 8 * k + columns.index % 8 * 16
        total = hl.zeros([columns, tokens], dtype=torch.float32)
        for step in hl.tile(length, block_size=128):  # if it might be empty, ptxas waits after each product
            depth, steps = min(share.begin + step.begin, k - 128), share.begin + step.index
            offsets = starts[:, None] + depth + hl.arange(16)[None, :]
            weight = dequantized(weights[offsets], scales_and_zeros[depth // 128, columns])
            exist = (steps < k)[None, :] if k % length else None  # the last share may be shorter
            total = hl.dot(weight, hl.load(x, [tokens, steps], extra_mask=exist).T, acc=total)
        sums[share.id, tokens, columns] = total.T.to(sums.dtype)


@kernel(INT4_MM, candidates)
def int4_mm(
    x: Tensor, weights: Tensor, scales_and_zeros: Tensor, y: Tensor, problem: Problem, config: Config
) -> None:
    k = problem.shape[1]
    length = ceil_div(k, config["splits"] * GROUP) * GROUP
    settings = {"block_sizes": [config["tokens"], config["columns"]]}
    settings |= {"num_warps": config["warps"], "num_stages": config["stages"]}
    inputs = repeated_if_single(x), weights.view(-1), scales_and_zeros.view(torch.int32)[..., 0]
    in_shares(y, ceil_div(k, length), lambda sums: run(multiply_groups, settings, *inputs, sums, length))
