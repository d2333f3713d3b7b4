"""Compares an output with its reference a piece at a time, and words what it finds."""

import math
import sys
from dataclasses import dataclass

import numpy
import torch
from torch import Tensor

from kernelscope.gate.buffers import POISON
from kernelscope.signature import Shape

TOO_COARSE = 0.01
PACKED_FP4 = torch.float4_e2m1fn_x2  # two to a byte, which PyTorch cannot convert


def as_reals(flat: Tensor) -> Tensor:
    """A complex number is checked as its two parts, and a pair of fp4 numbers as its byte."""
    if flat.dtype == PACKED_FP4:
        return flat.view(torch.uint8)
    return torch.view_as_real(flat.resolve_conj()).reshape(-1) if flat.is_complex() else flat


def is_same_special(got: Tensor, reference: Tensor, dtype: torch.dtype) -> Tensor:
    """Where both are NaN, or `got` is the infinity that the reference becomes in the output's dtype."""
    return (got.isnan() & reference.isnan()) | (got.isinf() & (got == reference.to(dtype).double()))


@dataclass
class Comparison:
    shape: Shape
    output: Tensor  # flat: all of it, or a part
    start: int = 0  # of that part
    tally: bool = False  # also gather the error figures, which only a right output has
    l2_limit: float = math.inf  # judged only with those figures
    elements: int = 0  # compared so far
    wrong: int = 0
    unwritten: int = 0
    nans: int = 0
    first_wrong: int | None = None
    worst: tuple[float, str] = (0.0, "")
    max_abs: float = 0
    max_rel: float = 0
    bound_used: float = 0
    too_coarse: int = 0
    squared_error: float = 0
    squared_reference: float = 0

    def __post_init__(self) -> None:
        if self.output.is_complex():
            self.shape, self.start = (*self.shape, 2), 2 * self.start
        self.output = as_reals(self.output)

    @property
    def unchecked(self) -> Tensor:
        return self.output[self.elements :]

    @property
    def rel_l2(self) -> float:
        return math.sqrt(self.squared_error / (self.squared_reference or 1))

    def afresh(self) -> "Comparison":
        return Comparison(self.shape, self.output, self.start, self.tally)

    def add(self, reference: Tensor, bound: Tensor) -> None:
        """Compares the next elements. Integers that differ do so by at least 1, however fp64 rounds them."""
        offset, output = self.start + self.elements, self.unchecked[: len(reference)]
        self.elements += len(reference)
        if not len(output):
            return
        numbers = output.view(torch.uint8) if output.dtype == torch.bool else output
        got = numbers.double()
        if reference.is_floating_point():
            error = (got - reference).abs_()
        else:
            error = (
                (got - reference.double()).abs_().maximum((numbers != reference.view(numbers.dtype)).double())
            )
        reference = reference.double()
        # An infinite reference has an infinite bound, which anything would meet.
        is_plainly_right = bool(((error <= bound) & (error < math.inf)).all())
        if not is_plainly_right:
            special = is_same_special(got, reference, output.dtype)
            error.masked_fill_(special, 0)
            outside = ~special & ~((error <= bound) & (error < math.inf))
            if outside.any():
                self._note_wrong(offset, output, got, reference, error / bound, outside)
        if self.wrong or not self.tally:
            return
        if not is_plainly_right:
            countable = error.isfinite() & reference.isfinite()
            error, reference = error.where(countable, 0), reference.where(countable, 0)
        self._tally(error, reference, bound)

    def _note_wrong(
        self, offset: int, output: Tensor, got: Tensor, reference: Tensor, excess: Tensor, outside: Tensor
    ) -> None:
        unwritten = outside & (output.contiguous().view(torch.uint8).view(len(got), -1) == POISON).all(1)
        if not output.is_floating_point() and not unwritten.equal(outside):
            unwritten.zero_()  # as an integer, poison is just -1
        self.wrong += int(outside.sum())
        self.unwritten += int(unwritten.sum())
        self.nans += int((outside & ~unwritten & got.isnan()).sum())
        if self.first_wrong is None:
            self.first_wrong = offset + int(outside.byte().argmax())
        excess = excess.nan_to_num(math.inf, math.inf).where(outside, 0)
        index = int(excess.argmax())
        if (ratio := float(excess[index])) > self.worst[0]:
            found = "nothing" if unwritten[index] else f"{float(got[index]):.9g}"
            place = f"at {self._place(offset + index)} " if self.shape else ""
            text = f"{place}it gave {found} for {float(reference[index]):.9g}"
            self.worst = ratio, text + (f", {ratio:,.1f} times the error allowed" if ratio < math.inf else "")

    def _tally(self, error: Tensor, reference: Tensor, bound: Tensor) -> None:
        relative = (error / reference).abs_().nan_to_num_(0, 0)  # a reference of 0 has no relative error
        used = (error / bound).nan_to_num_(0, sys.float_info.max)
        sums = [(relative > TOO_COARSE).sum(), error.dot(error), reference.dot(reference)]
        max_abs, max_rel, bound_used, coarse, squared_error, squared_reference = torch.stack(
            [error.max(), relative.max(), used.max(), *sums]
        ).tolist()
        self.max_abs, self.max_rel = max(self.max_abs, max_abs), max(self.max_rel, max_rel)
        self.bound_used = max(self.bound_used, bound_used)
        self.too_coarse += int(coarse)
        self.squared_error += squared_error
        self.squared_reference += squared_reference

    def _place(self, index: int) -> str:
        return str([int(i) for i in numpy.unravel_index(index, self.shape)])

    def fault(self) -> str | None:
        if self.first_wrong is None:
            is_far = self.rel_l2 > self.l2_limit
            return (
                f"its relative L2 error is {self.rel_l2:.2g}, of {self.l2_limit:.2g} allowed"
                if is_far
                else None
            )
        kinds = {"never written": self.unwritten, "NaN where the reference has none": self.nans}
        details = "".join(f", {count:,} {kind}" for kind, count in kinds.items() if count)
        checked = "" if self.elements == math.prod(self.shape) else " sampled"
        amount = f"{self.wrong:,} of {self.elements:,}{checked} elements are wrong{details}"
        first = f", the first at {self._place(self.first_wrong)}" if self.shape else ""
        return f"{amount}{first}; {self.worst[1]}"
