"""Inputs for the elementwise ops. Each function overwrites the tensors that it is given."""

import math

import torch
from torch import Tensor


def normal(*inputs: Tensor) -> None:
    for x in inputs:
        x.normal_()


def positive_first(x: Tensor, *others: Tensor) -> None:
    """For roots and powers, where negative numbers would make half of the results NaN."""
    x.log_normal_(0, 0.5)
    normal(*others)


def with_ties(a: Tensor, b: Tensor) -> None:
    """Without them, > and >= would agree, and == would never hold."""
    normal(a, b)
    torch.where(b.abs() < 0.5, a, b, out=b)


def often_not_finite(x: Tensor) -> None:
    x.normal_()
    x.masked_fill_(x.abs() < 0.25, math.nan).masked_fill_(x > 1, math.inf).masked_fill_(x < -1, -math.inf)


def any_bits(*inputs: Tensor) -> None:
    for x in inputs:
        x.random_(-(2**31), 2**31)


def every_magnitude(*inputs: Tensor) -> None:
    """The first half spreads over the dtype's whole range, the second over where exp is finite."""
    for x in inputs:
        limits, (far, near) = torch.finfo(x.dtype), x.view(-1).tensor_split(2)
        octaves = torch.empty_like(far, dtype=torch.float64)
        octaves.uniform_(math.log2(limits.tiny * limits.eps), math.log2(limits.max))
        far.copy_(octaves.exp2().copysign(far))
        near.mul_(40)


def special_values(dtype: torch.dtype) -> Tensor:
    limits = torch.finfo(dtype)
    subnormals = [limits.tiny * limits.eps, limits.tiny / 2]
    sizes = [0, *subnormals, limits.tiny, 0.5, 1, 1 + limits.eps, 2, 2.5, 3, 100, limits.max, math.inf]
    values = torch.tensor([*sizes, math.nan], dtype=dtype)
    return torch.cat([values, -values])


def every_special_pair(*inputs: Tensor) -> None:
    """Each special value, or each pair of them, over and over: in whole packs and in the remainder."""
    for position, x in enumerate(inputs):
        values = special_values(x.dtype).to(x.device)
        index = torch.arange(x.numel(), device=x.device) // len(values) ** position % len(values)
        x.view(-1).copy_(values[index])
