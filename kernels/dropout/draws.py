"""How both kernels turn random bits into a mask, so that one seed gives one mask in either language.

Philox4x32-10 (Salmon et al., 2011) makes four words from a counter. Word j of counter i decides element i
of the tensor's quarter j: every word is used, and every access stays contiguous.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Problem, ceil_div

from .op import scale_for

ALIGNMENT = 128  # elements, so that each quarter starts on a cache line


class Draws(NamedTuple):
    seed: Tensor
    quarter: int
    threshold: int  # an element is kept when the top 24 bits of its word reach this
    scale: float


def draws_for(x: Tensor, p: float) -> Draws:
    """The seed comes from PyTorch's generator and stays on the device, where a CUDA graph renews it too."""
    seed = torch.randint(2**63 - 1, (1,), device=x.device)
    return Draws(seed, ceil_div(x.numel(), 4 * ALIGNMENT) * ALIGNMENT, round(p * 2**24), scale_for(p))


def blocks(problem: Problem) -> list[tuple[int, int]]:
    """Counters and warps of a block, for 16 bytes a thread from each quarter."""
    return [(warps * 32 * VECTOR_BYTES // problem.itemsize, warps) for warps in (4, 8, 2)]
