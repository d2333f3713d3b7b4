from functools import partial

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from ..common.helion_rows import configs, launch
from .op import SOFTMAX


def exp(x: Tensor) -> Tensor:
    """The hardware's own exponential. torch.exp becomes a slower library call."""
    return torch.exp2(x * 1.4426950408889634)


@helion.kernel
def softmax_resident(x: Tensor, y: Tensor) -> None:
    """Whole rows stay in registers: memory sees one read and one write."""
    for rows in hl.tile(x.size(0)):
        values = x[rows, :].float()
        weights = exp(values - values.amax(dim=1, keepdim=True))
        y[rows, :] = (weights * (1 / weights.sum(dim=1, keepdim=True))).to(y.dtype)


@helion.kernel
def softmax_streaming(x: Tensor, y: Tensor) -> None:
    """One pass finds the maximum and the sum together, and a second writes the result."""
    for rows in hl.tile(x.size(0)):
        # Not -inf, so that a piece which is wholly masked gives exp(-inf) = 0, and not exp(NaN).
        peak = hl.full([rows], -3.4028234e38, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        for columns in hl.tile(x.size(1)):
            values = hl.load(x, [rows, columns], eviction_policy="evict_last").float()
            new_peak = torch.maximum(peak, values.amax(dim=1))
            total = total * exp(peak - new_peak) + exp(values - new_peak[:, None]).sum(dim=1)
            peak = new_peak
        for columns in hl.tile(x.size(1)):
            values = hl.load(x, [rows, columns], eviction_policy="evict_first").float()
            y[rows, columns] = (exp(values - peak[:, None]) * (1 / total[:, None])).to(y.dtype)


@kernel(SOFTMAX, partial(configs, inputs=1))
def softmax(x: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    launch(softmax_resident, softmax_streaming, x, y, config=config)
