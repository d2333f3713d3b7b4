"""What one output of a function should hold, and how far each element may lie from that."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from kernelscope.gate.comparison import Comparison
from kernelscope.problems.bounds import PIECE, DerivedBound, Tolerance
from kernelscope.problems.held import as_integers


@dataclass
class Expected:
    """For one output, or a part of it."""

    values: Tensor  # flat
    bound: DerivedBound | Tolerance | None  # None: integers, which must be exact
    slack: Tensor | None = None  # for integers on which the two runs differ, as at a tie of argmax
    l2_limit: float = torch.inf  # of the whole output's relative error
    doubt: str | None = None  # why a result beyond the bound need not be wrong
    doubt_up_to: float = torch.inf  # times the bound
    doubt_up_to_mean: float = torch.inf  # of the error, relative to the mean size
    exact: Tensor | None = None  # the fp64 run of an unsteady function, which a kernel may match instead

    def checksums(self) -> list[int]:
        held = (x for x in (self.values, self.slack, self.exact) if x is not None)
        return [int(bits.sum(dtype=bits.dtype)) for bits in map(as_integers, held)]

    def doubt_about(self, comparison: Comparison) -> str | None:
        if not self.doubt or comparison.worst[0] > self.doubt_up_to:
            return None
        part = self.values[comparison.start :][: len(comparison.output)]
        return None if mean_error(comparison.output, part) > self.doubt_up_to_mean else self.doubt

    def compared(self, comparison: Comparison) -> Comparison:
        comparison.l2_limit = self.l2_limit
        for piece in self.pieces(comparison.start, len(comparison.output)):
            comparison.add(*piece)
        return comparison

    def pieces(self, start: int, count: int) -> Iterator[tuple[Tensor, Tensor]]:
        """References and bounds."""
        part = self.values[start : start + count]
        if isinstance(self.bound, DerivedBound):
            yield from ((piece, self.bound(piece)) for piece in self.bound.pieces(part))
            return
        for at in range(0, len(part), PIECE):
            piece = part[at : at + PIECE]
            if self.bound:
                yield piece.double() if piece.is_floating_point() else piece, self.bound(piece.double())
            elif self.slack is None:
                yield piece, piece.new_zeros((), dtype=torch.float64).expand(len(piece))
            else:
                yield piece, self.slack[start + at :][: len(piece)].double()


def mean_error(flat: Tensor, reference: Tensor) -> float:
    """Relative to the reference's mean size, over the elements that are finite in both."""
    error, size = 0.0, 0.0
    for got, exact in zip(flat.split(PIECE), reference.split(PIECE), strict=True):
        error += float((got.double() - exact.double()).nan_to_num_(0, 0, 0).abs_().sum())
        size += float(exact.double().nan_to_num(0, 0, 0).abs_().sum())
    return error / size if size else torch.inf
