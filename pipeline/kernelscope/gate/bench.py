"""The inputs and the output buffer that a workload's contenders share, and the check of each call."""

import math
import random
from collections.abc import Callable

import torch
from torch import Tensor

from kernelscope.errors import WrongResult
from kernelscope.gate.buffers import FENCE, POISON, Guarded, poison
from kernelscope.gate.comparison import Comparison
from kernelscope.op import Op, Probe
from kernelscope.precision import Precision
from kernelscope.records import Accuracy, TensorInfo

PIECE = 1 << 24  # elements compared at a time; their fp64 temporaries take about SPARE_BYTES
SPARE_BYTES = 12 * 8 * PIECE
SAMPLE = 1 << 20
Call = Callable[..., object]  # (*inputs, out=)


class Bench:
    def __init__(self, op: Op, precision: Precision, probe: Probe, device: torch.device, seed: int) -> None:
        self.op, self.precision, self.probe, self._seed = op, precision, probe, seed
        described = zip(op.input_names, op.input_shapes(probe.shape), op.input_dtypes(precision), strict=True)
        self._inputs = [Guarded(name, shape, dtype, device, POISON) for name, shape, dtype in described]
        self._out = Guarded(
            "the output", op.output_shape(probe.shape), op.output_dtype(precision), device, FENCE
        )
        self._row_length = op.row_length(probe.shape)
        self._rows = self.out.numel() // self._row_length
        self._expected: tuple[tuple[int, int], Tensor, Tensor] | None = None
        self.restore()

    @property
    def inputs(self) -> list[Tensor]:
        """New tensor objects each time, so that no call can change the shape that the next one sees."""
        return [buffer.tensor.detach() for buffer in self._inputs]

    @property
    def out(self) -> Tensor:
        return self._out.tensor.detach()

    def tensors(self) -> tuple[TensorInfo, ...]:
        named = zip((*self.op.input_names, "out"), (*self.inputs, self.out), strict=True)
        return tuple(
            TensorInfo(
                name=name, shape=tuple(x.shape), strides=x.stride(), dtype=str(x.dtype).partition(".")[2]
            )
            for name, x in named
        )

    def refill(self) -> None:
        """New data at the same addresses, which exposes a result that was remembered."""
        self._seed += 1
        self.restore()

    def restore(self) -> None:
        """The current data again, whatever a contender did to it."""
        torch.manual_seed(self._seed)
        self.op.fill(*self.inputs)
        if self.probe.distort:
            self.probe.distort(*self.inputs)
        for buffer in (*self._inputs, self._out):
            buffer.reset_guards()
        self._checksums = [buffer.checksums() for buffer in self._inputs]
        self._sampled_row = random.SystemRandom().randrange(self._rows)  # not to be foreseen from the seed
        self._expected = None

    def prepare(self, call: Call) -> Callable[[], object]:
        self._out.inside.fill_(POISON)
        inputs, out = self.inputs, self.out
        torch.get_device_module(out.device).synchronize()  # a call on another stream would race with this
        return lambda: call(*inputs, out=out)

    def check_all(self, returned: object) -> Accuracy:
        return self._check(self._flat(returned), returned, first_row=0, tally=True).accuracy()

    def check_timed(self, returned: object, every_element: bool) -> None:
        """Every element, or some rows from a random place."""
        flat, rows = self._flat(returned), max(1, SAMPLE // self._row_length)
        first_row = 0 if every_element else max(0, min(self._sampled_row - rows // 2, self._rows - rows))
        if not every_element:  # copied at once, before any work that the call put off can finish
            flat = flat[first_row * self._row_length : (first_row + rows) * self._row_length].clone()
        self._check(flat, returned, first_row, tally=False)
        if not every_element:
            poison(flat)

    def _flat(self, returned: object) -> Tensor:
        out = self._out.tensor
        if type(returned) is not Tensor:  # a subclass could put off its work until it is read
            raise WrongResult(f"returned {type(returned).__name__}, not a plain torch.Tensor")
        for trait in ("dtype", "shape", "device", "layout"):
            if getattr(returned, trait) != getattr(out, trait):
                raise WrongResult(f"returned {trait} {getattr(returned, trait)}, not {getattr(out, trait)}")
        return returned.detach().reshape(-1)

    def _check(self, flat: Tensor, returned: object, first_row: int, tally: bool) -> Comparison:
        for buffer, checksums in zip(self._inputs, self._checksums, strict=True):
            if change := buffer.change_since(checksums):
                raise WrongResult(change)
        if stray := self._out.stray_write():
            raise WrongResult(stray)
        comparison, start, done = Comparison(tuple(self.out.shape)), first_row * self._row_length, 0
        while done < len(flat):
            rows = max(1, min(PIECE, len(flat) - done) // self._row_length)
            reference, bound = self._expect((start + done) // self._row_length, rows, flat[done:])
            for at in range(0, len(reference), PIECE):
                piece = slice(at, min(at + PIECE, len(reference)))
                comparison.add(start + done + at, flat[done:][piece], reference[piece], bound[piece], tally)
            done += len(reference)
        assert isinstance(returned, Tensor)
        if not any(buffer.holds(returned) for buffer in (*self._inputs, self._out)):
            poison(returned)  # or the allocator would hand the right answer to the next torch.empty
        if fault := comparison.fault():
            raise WrongResult(fault)
        return comparison

    def _expect(self, first_row: int, rows: int, output: Tensor) -> tuple[Tensor, Tensor]:
        """The flat reference and bound for some rows. The last are kept for the next contender."""
        if self.op.is_random or not self._expected or self._expected[0] != (first_row, rows):
            self._expected = None
            window = [
                x.double() if x.is_floating_point() else x
                for x in self.op.window(self.inputs, first_row, rows)
            ]
            reference = self.op.expected(window, output).double()
            bound = self.op.error_bound(window, reference, self.precision).expand_as(reference)
            self._expected = (first_row, rows), reference.reshape(-1), bound.reshape(-1)
        return self._expected[1:]


def bytes_needed(op: Op, probe: Probe, precision: Precision) -> int:
    held = sum(math.prod(shape) * dtype.itemsize for shape, dtype in op.layouts(probe.shape, precision))
    return held + min(SPARE_BYTES, 64 * held)
