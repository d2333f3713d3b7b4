"""How far an honest result may lie from a function's, when nothing is known of that function."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from kernelscope.gate.comparison import is_same_special
from kernelscope.precision import FP32_ROUNDOFF, RANDOM_WALK_MARGIN, Precision
from kernelscope.signature import TensorSpec

OWN_ERROR_MULTIPLE = 4
PIECE = 1 << 23
SHORTEST_ROW, LONGEST_ROW = 32, 1 << 20  # a row gives each element's error a scale, which cancellation cannot
ROWS_SURVEYED = 1 << 10
FEWEST_FOR_L2 = 64  # elements that carry a norm; the error of fewer is a matter of luck


class Tolerance(NamedTuple):
    """The caller's own bound."""

    rtol: float
    atol: float

    def __call__(self, reference: Tensor) -> Tensor:
        return self.atol + self.rtol * reference.abs()


@dataclass
class DerivedBound:
    """A multiple of the function's own worst error, relative to each element and to its row's scale."""

    row_length: int
    roundoff: float
    floor: float  # PyTorch sums pairwise, and can be exact by luck. An honest kernel may be neither
    row_floor: float  # it may also round the terms of a sum, whose errors follow the row and not the result
    underflow: float
    masked: float  # from here on a value is a mask, such as -1e9, and says nothing of its row's scale
    step: float = 0  # in fp8, the least error before the last rounding can move a result to its neighbour
    own_error: float = 0
    sum_error: float = 0  # what the function makes of a running sum's error in its matrix products
    least_scale: float = 0  # of the median row, for the rows that cancel as a whole

    @classmethod
    def of(cls, output: TensorSpec, precision: Precision, longest_sum: int) -> "DerivedBound":
        limits = torch.finfo(output.dtype)
        is_fp8 = limits.bits == 8
        roundoff = 0 if is_fp8 else limits.eps / 2
        if precision.name == "tf32" and limits.bits == 32:
            roundoff = precision.roundoff
        summing = min(FP32_ROUNDOFF, limits.eps / 2)
        # Fast exponentials flush the subnormals of fp32's range to zero. Narrower ranges keep theirs.
        underflow = limits.tiny if limits.tiny < 1e-30 else limits.tiny * limits.eps
        of_sums = RANDOM_WALK_MARGIN * summing * longest_sum**0.5
        floors = (of_sums + roundoff, of_sums + RANDOM_WALK_MARGIN * roundoff)
        masked = math.inf if is_fp8 else min(2.0**29, 0.9 * limits.max)
        return cls(row_length(output), roundoff or summing, *floors, underflow, masked, limits.eps * is_fp8)

    def __call__(self, reference: Tensor) -> Tensor:
        size = reference.abs().nan_to_num_(0, 0)
        factor = max(OWN_ERROR_MULTIPLE * max(self.own_error, self.sum_error), self.floor)
        for rows in self._rows(size):
            of_rows = self._row_scales(rows).mul_(max(factor, self.row_floor)).add_(self.underflow)
            torch.add(of_rows, rows, alpha=factor + self.step, out=rows)
        return size

    def note_scale(self, flat: Tensor) -> None:
        """The largest over all draws counts, since a lone sum can be near zero by chance."""
        if length := min(self.row_length, len(flat)):
            rows = flat[: len(flat) // length * length].view(-1, length)
            rows = rows[:: max(1, len(rows) // min(ROWS_SURVEYED, max(1, PIECE // length)))]
            sizes = rows.double().abs().nan_to_num_(0, 0)
            self.least_scale = max(self.least_scale, float(self._row_means(sizes).median()))

    def error_of(self, flat: Tensor, reference: Tensor) -> float:
        """The worst, in units of the scale. It is infinite where only one of them is a number."""
        worst = [0.0]
        for got, exact in zip(self.pieces(flat), self.pieces(reference), strict=True):
            size, error = exact.abs(), (got - exact).abs_()
            if not error.sum().isfinite():  # seldom, and outputs of gigabytes pay for every pass
                error.masked_fill_(is_same_special(got, exact, flat.dtype), 0).nan_to_num_(math.inf, math.inf)
                size.nan_to_num_(0, 0)
            error.sub_(size * self.step + self.underflow if self.step else self.underflow)
            for rows in self._rows(size):
                rows.add_(self._row_scales(rows))
            worst.append(float(error.div_(size).nan_to_num_(0, math.inf).max()))
        return max(worst)

    def pieces(self, flat: Tensor) -> Iterator[Tensor]:
        """Of whole rows, in fp64."""
        step = PIECE // self.row_length * self.row_length
        return (flat[start : start + step].double() for start in range(0, len(flat), step))

    def l2_limit(self, flat: Tensor, reference: Tensor) -> float:
        """Of the relative L2 error. The worst element may hardly count, yet widen every bound."""
        own = self.l2_error(flat, reference)
        if self.step:  # some elements may move to their neighbour, but not most
            return max(OWN_ERROR_MULTIPLE**0.5 * own, self.step / 4)
        return max(OWN_ERROR_MULTIPLE * own, self.floor + 3 * self.roundoff)

    def l2_error(self, flat: Tensor, reference: Tensor) -> float:
        """Relative. It is infinite where too few elements carry the norm."""
        sums = torch.zeros(3, dtype=torch.float64, device=flat.device)
        for got, exact in zip(self.pieces(flat), self.pieces(reference), strict=True):
            error, squares = (got - exact).nan_to_num_(0, 0, 0), exact.nan_to_num(0, 0, 0).square_()
            sums += torch.stack([error.dot(error), squares.sum(), squares.dot(squares)])
        squared_error, squared, fourth_powers = sums.tolist()
        is_spread = squared * squared > FEWEST_FOR_L2 * fourth_powers
        return (squared_error / squared) ** 0.5 if is_spread else math.inf

    def _rows(self, flat: Tensor) -> list[Tensor]:
        """Views of the whole rows, and of a short last one."""
        whole = len(flat) // self.row_length * self.row_length
        parts = flat[:whole].view(-1, self.row_length), flat[None, whole:]
        return [rows for rows in parts if rows.numel()]

    def _row_scales(self, sizes: Tensor) -> Tensor:
        return self._row_means(sizes).clamp_(min=self.least_scale)

    def _row_means(self, sizes: Tensor) -> Tensor:
        if sizes.max() >= self.masked:
            sizes = sizes.masked_fill(sizes >= self.masked, 0)
        return sizes.mean(-1, keepdim=True)


def row_length(output: TensorSpec) -> int:
    """In real numbers. Short last dimensions are taken together."""
    length = 1 + output.dtype.is_complex
    for size in reversed(output.shape):
        if length < SHORTEST_ROW:
            length *= size
    return max(1, min(length, LONGEST_ROW))
