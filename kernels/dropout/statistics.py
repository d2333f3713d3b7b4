"""Tests of a mask (True where kept) against independent draws that drop with probability p."""

import math

import torch
from torch import Tensor

from kernelscope.errors import WrongResult
from kernelscope.kernel import next_power_of_2

# Honest draws fail one test with a chance of about exp(-45), so one of 2^26 tests with less than 1e-11.
SURPRISE = 45
STRETCHES = (32, 1024, 32768)  # a short stretch shows a local fault, and the whole mask a slight bias


def check_keep_rate(mask: Tensor, p: float) -> None:
    """By Chernoff's bound, a count is as unlikely as exp(-its Kullback-Leibler divergence)."""
    for length in (max(1, len(mask)), *STRETCHES):
        both = torch.nn.functional.pad(torch.stack([mask, ~mask]), (0, -len(mask) % length))
        counts = both.unflatten(1, (-1, length)).sum(2).double()
        due = counts.sum(0) * counts.new_tensor([[1 - p], [p]])
        surprise = (counts.xlogy(counts) - counts.xlogy(due)).sum(0)
        if (surprise > SURPRISE).any():
            kept, dropped = map(int, counts[:, surprise.argmax()])
            raise WrongResult(
                f"it kept {kept:,} of {kept + dropped:,} elements in a row ({kept / (kept + dropped):.2%}), "
                f"where the keep rate is {1 - p:.2%}"
            )


def are_related(one: Tensor, other: Tensor, p: float) -> bool:
    return abs(float((_centred(one, p) * _centred(other, p)).sum())) > _by_chance(len(one), p)


def repeating_distance(mask: Tensor, p: float) -> int | None:
    """A distance at which the mask is correlated with itself. One FFT tries them all."""
    if len(mask) < 2:
        return None
    length = next_power_of_2(len(mask))
    power = torch.fft.rfft(_centred(mask, p), length).abs().square_()
    correlations = torch.fft.irfft(power, length)[1 : length // 2 + 1].abs()
    correlations[-1] /= 2  # half-way round, each pair meets twice
    return int(correlations.argmax()) + 1 if correlations.max() > _by_chance(len(mask), p) else None


def _centred(mask: Tensor, p: float) -> Tensor:
    return mask.float() - (1 - p)


def _by_chance(pairs: int, p: float) -> float:
    """Bernstein's bound on a sum of products of two centred draws."""
    return p * (1 - p) * math.sqrt(2 * SURPRISE * pairs) + 2 * SURPRISE / 3
