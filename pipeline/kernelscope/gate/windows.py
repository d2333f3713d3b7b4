"""Checks the result of an `Op` against its fp64 reference, one window of the inputs at a time."""

from typing import Any

import torch
from torch import Tensor

from kernelscope.gate.bench import Bench
from kernelscope.gate.comparison import Comparison
from kernelscope.op import Op, Probe
from kernelscope.precision import Precision
from kernelscope.signature import Signature, TensorSpec, leaves, mapped, tensors_in

PIECE = 1 << 24  # elements compared at a time; their fp64 temporaries take about SPARE_BYTES
SPARE_BYTES = 12 * 8 * PIECE
Expected = list[tuple[Tensor, Tensor]]  # each output's flat reference and bound


class OpBench(Bench):
    """Rows are those of the first output. Each of them has an equal share of every other output."""

    def __init__(self, op: Op, precision: Precision, probe: Probe, device: torch.device, seed: int) -> None:
        super().__init__(op, op.signature(probe.shape, precision), precision, probe, device, seed)
        self._specs = _result_specs(self.signature)
        for spec in self.signature.inputs:
            if spec.role == "in_place" and spec not in self._specs:
                raise TypeError(f"{op.name} changes {spec.name} in place, so its result must hold it too")
        first = self._specs[0].numel
        self._rows = first // op.row_length(probe.shape) if op.has_independent_rows else 1
        if any(spec.numel % self._rows for spec in self._specs):
            raise TypeError(f"{op.name}'s outputs have no rows in common; set has_independent_rows = False")
        self._row_lengths = {spec.name: spec.numel // self._rows for spec in self._specs}
        self.restore()

    def restore(self) -> None:
        self._kept: dict[range, Expected] = {}
        super().restore()

    def _sampled_parts(self) -> dict[str, slice]:
        rows = self._sampled_rows(self._rows, max(self._row_lengths.values()))
        return {name: slice(rows.start * each, rows.stop * each) for name, each in self._row_lengths.items()}

    def _compare(self, comparisons: dict[str, Comparison], every_element: bool) -> None:
        longest = max(self._row_lengths, key=self._row_lengths.__getitem__)
        lead, row_length = comparisons[longest], self._row_lengths[longest]
        while len(lead.unchecked):
            first_row = (lead.start + lead.elements) // row_length
            rows = range(first_row, first_row + max(1, min(PIECE, len(lead.unchecked)) // row_length))
            expected = self._expect(rows, comparisons[self._specs[0].name].unchecked)
            for spec, (reference, bound) in zip(self._specs, expected, strict=True):
                for piece in zip(reference.split(PIECE), bound.split(PIECE), strict=True):
                    comparisons[spec.name].add(*piece)

    def _expect(self, rows: range, output: Tensor) -> Expected:
        """Kept for the next contender: all windows where that takes little room, or else the last."""
        op = self.op
        if op.is_random or rows not in self._kept:
            if op.is_random or not _kept_bytes(self.signature):
                self._kept.clear()
            inputs = list(mapped(self._original, self.signature.arguments))
            window = op.window(inputs, rows.start, len(rows)) if op.has_independent_rows else inputs
            exact = mapped(self._in_fp64, window)
            reference = op.expected(mapped(self._in_fp64, window) if self._originals else exact, output)
            reference = mapped(lambda x: x.double() if isinstance(x, Tensor) else x, reference)
            bounds = op.error_bound(exact, reference, self.precision)
            pairs = zip(tensors_in(reference), tensors_in(bounds), strict=True)
            self._kept[rows] = [(x.reshape(-1), bound.expand_as(x).reshape(-1)) for x, bound in pairs]
        return self._kept[rows]

    def _original(self, leaf: Any) -> Any:
        if isinstance(leaf, TensorSpec) and leaf.name in self._originals:
            return self._originals[leaf.name].expand(leaf.shape)
        return self._tensor_for(leaf)

    def _in_fp64(self, leaf: Any) -> Any:
        """A copy, if the reference may change it."""
        if not isinstance(leaf, Tensor):
            return leaf
        return leaf.to(torch.float64 if leaf.is_floating_point() else leaf.dtype, copy=bool(self._originals))


def bytes_needed(op: Op, probe: Probe, precision: Precision) -> int:
    signature = op.signature(probe.shape, precision)
    held = sum(spec.nbytes * (1 + (spec.role != "input")) for spec in signature.inputs)
    held += sum(spec.nbytes for spec in signature.outputs)
    return held + min(SPARE_BYTES + _kept_bytes(signature), 64 * held)


def _result_specs(signature: Signature) -> list[TensorSpec]:
    return [leaf for _, leaf in leaves(signature.result) if isinstance(leaf, TensorSpec)]


def _kept_bytes(signature: Signature) -> int:
    """Of every output's reference and bound, or 0 if they are too large to keep."""
    size = 2 * torch.float64.itemsize * sum(spec.numel for spec in _result_specs(signature))
    return size if size <= SPARE_BYTES else 0
