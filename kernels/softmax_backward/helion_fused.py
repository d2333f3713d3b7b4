from functools import partial

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from ..common.helion_rows import configs, launch
from .op import SOFTMAX_BACKWARD


@helion.kernel
def backward_resident(dy: Tensor, y: Tensor, dx: Tensor) -> None:
    """Whole rows stay in registers: memory sees each byte once."""
    for rows in hl.tile(y.size(0)):
        gradient, weight = dy[rows, :].float(), y[rows, :].float()
        dot = (weight * gradient).sum(dim=1, keepdim=True)
        dx[rows, :] = (weight * (gradient - dot)).to(dx.dtype)


@helion.kernel
def backward_streaming(dy: Tensor, y: Tensor, dx: Tensor) -> None:
    """One pass finds the dot product, and a second writes the result."""
    for rows in hl.tile(y.size(0)):
        dot = hl.zeros([rows], dtype=torch.float32)
        for columns in hl.tile(y.size(1)):
            dot += (y[rows, columns].float() * dy[rows, columns].float()).sum(dim=1)
        for columns in hl.tile(y.size(1)):
            gradient, weight = dy[rows, columns].float(), y[rows, columns].float()
            dx[rows, columns] = (weight * (gradient - dot[:, None])).to(dx.dtype)


@kernel(SOFTMAX_BACKWARD, partial(configs, inputs=2))
def softmax_backward(dy: Tensor, y: Tensor, dx: Tensor, problem: Problem, config: Config) -> None:
    launch(backward_resident, backward_streaming, dy, y, dx, config=config)
