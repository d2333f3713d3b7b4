"""Runs a function on pieces of its inputs, where a trial shows that this gives the result of the whole."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import torch
from torch import Tensor

Outputs = dict[str, Tensor]
Run = Callable[[Sequence[Tensor]], Outputs]  # in fp64
AGREEMENT = 1e-11  # of two fp64 runs, as a share of the largest value


@dataclass
class Split:
    dim: int
    size: int
    step: int
    is_cut: list[bool]  # for each input
    joined_along: dict[str, int | None] = field(default_factory=dict)  # None: the pieces are added up

    def piece(self, tensors: Sequence[Tensor], start: int, length: int) -> list[Tensor]:
        length = min(length, self.size - start)
        pairs = zip(tensors, self.is_cut, strict=True)
        return [x.narrow(self.dim, start, length) if is_cut else x for x, is_cut in pairs]

    def run(self, run: Run, tensors: Sequence[Tensor], dtypes: dict[str, torch.dtype]) -> Outputs:
        """`dtypes` says how each output is kept."""
        whole: Outputs = {}
        for start in range(0, self.size, self.step):
            for name, part in run(self.piece(tensors, start, self.step)).items():
                if (dim := self.joined_along[name]) is None:
                    whole[name] = whole[name].add_(part) if name in whole else part.clone()
                    continue
                if name not in whole:
                    shape = (*part.shape[:dim], self.size, *part.shape[dim + 1 :])
                    whole[name] = part.new_empty(shape, dtype=dtypes[name])
                whole[name].narrow(dim, start, part.shape[dim]).copy_(part)
        return whole


def find_split(run: Run, tensors: Sequence[Tensor], pieces: int, largest: torch.Size) -> Split | None:
    """`largest` is the shape of the largest tensor of a run, which a split is there to shrink."""
    for split in _candidates(tensors, pieces, largest):
        with suppress(Exception):  # whatever a function raises on inputs that it was not made for
            if _holds(split, run, tensors):
                return split
    return None


def _candidates(tensors: Sequence[Tensor], pieces: int, largest: torch.Size) -> Iterator[Split]:
    """Along each dimension of the largest input, with the inputs that seem to go with it."""
    lead = max(tensors, key=Tensor.numel)
    # A leading dimension may have been merged with the next.
    dims = [dim for dim, size in enumerate(lead.shape) if size in largest or lead.shape[:dim].numel() == 1]
    # The first that is nearly long enough: a batch seldom fails, and each trial shape may plan a convolution.
    for dim in sorted(dims, key=lambda dim: -min(lead.shape[dim], pieces // 2)):
        size = lead.shape[dim]
        fitting = [x.ndim > dim and x.shape[dim] == size for x in tensors]
        choices = [
            fitting,
            [fits and x.ndim == lead.ndim for fits, x in zip(fitting, tensors, strict=True)],
            *([fits and x is not left for fits, x in zip(fitting, tensors, strict=True)] for left in tensors),
        ]
        for is_cut in dict.fromkeys(map(tuple, choices)):
            if size >= 4 and any(is_cut):
                yield Split(dim, size, max(1, size // max(pieces, 2)), list(is_cut))


def _holds(split: Split, run: Run, tensors: Sequence[Tensor]) -> bool:
    """Two neighbouring pieces must give what they give together, which a batch norm, for one, does not."""
    half = max(1, split.step // 2)
    first, second, both = (
        run(split.piece(tensors, start, length)) for start, length in ((0, half), (half, half), (0, 2 * half))
    )
    for name, together in both.items():
        grown = [dim for dim, size in enumerate(together.shape) if size != first[name].shape[dim]]
        dim = split.joined_along[name] = grown[0] if grown else None
        parts = [first[name], second[name]]
        joined = parts[0] + parts[1] if dim is None else torch.cat(parts, dim)
        if joined.shape != together.shape or (dim is not None and joined.shape[dim] != 2 * half):
            return False
        if not joined.is_complex():
            joined, together = joined.double(), together.double()
        margin = AGREEMENT * float(together.abs().nan_to_num_(0, 0).max())
        if (dim is None and not margin) or not torch.allclose(joined, together, 0, margin, equal_nan=True):
            return False
    return True
