"""The buffers that a workload's contenders share, and the check of each call."""

import copy
import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kernelscope.errors import WrongResult
from kernelscope.gate.buffers import POISON, Guarded, SpentOutputs, distinct, guarded, overwrite
from kernelscope.gate.comparison import Comparison
from kernelscope.gate.structure import about, returned_tensors
from kernelscope.op import Op, Probe
from kernelscope.precision import Precision
from kernelscope.signature import Signature, TensorSpec, mapped

SAMPLE = 1 << 20  # elements of each output that are checked after a timed call
Call = Callable[..., object]  # (*inputs, out=)


def seed_torch(seed: int, device: torch.device) -> None:
    """Only the generators in use: `torch.manual_seed` would reach the caller's other GPUs too."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


class Bench(ABC):
    """A subclass says what the outputs should hold."""

    result_name = "out"

    def __init__(
        self,
        op: Op,
        signature: Signature,
        precision: Precision,
        probe: Probe,
        device: torch.device,
        seed: int,
        lender: "Bench | None" = None,
    ) -> None:
        """`lender` has the same signature, and lends its buffers while it is set aside."""
        self.op, self.signature, self.precision, self.probe = op, signature, precision, probe
        self.device, self.seed = device, seed
        self._take(*((lender._inputs, lender._outputs) if lender else self._new_buffers()))
        self._changeable = [spec for spec in signature.inputs if spec.role != "input"]
        self._originals: dict[str, Tensor] = {}
        self._spent = SpentOutputs()
        self.flags: list[str] = []  # what a reader of any result on these inputs must know

    def _new_buffers(self) -> tuple[list[Guarded], list[Guarded]]:
        inputs, outputs = self.signature.inputs, self.signature.outputs
        return guarded(inputs, self.device), guarded(outputs, self.device, are_outputs=True)

    def _take(self, inputs: list[Guarded], outputs: list[Guarded]) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._tensors = {name: x for buffer in inputs + outputs for name, x in buffer.tensors.items()}

    def decoy(self) -> "Bench":
        """A copy with the current data in its own buffers, for calls that are neither timed nor checked."""
        decoy = copy.copy(self)
        decoy._take(*self._new_buffers())
        for buffer, original in zip(decoy._inputs, self._inputs, strict=True):
            buffer.raw.copy_(original.raw)
        decoy._originals = dict(self._originals)
        return decoy

    @property
    def inputs(self) -> list[Any]:
        """New tensor objects each time, so that no call can change the shape that the next one sees."""
        return list(mapped(self._tensor_for, self.signature.arguments))

    @property
    def out(self) -> Any:
        return mapped(self._tensor_for, self.signature.result)

    @property
    def prepares_every_call(self) -> bool:
        """If not, what `prepare` returns may be called again and again."""
        return bool(self._changeable)

    def _tensor_for(self, leaf: Any) -> Any:
        if not isinstance(leaf, TensorSpec):
            return leaf
        return self._tensors[leaf.name].detach().requires_grad_(leaf.requires_grad)

    def refill(self, every_element: bool = False) -> None:
        """New data at the same addresses, which exposes a result that was remembered."""
        self.seed += 1
        self.restore()

    def restore(self) -> None:
        """The current data again, whatever a contender did to it."""
        self._spent.release()
        for buffer in self._inputs + self._outputs:
            buffer.reset_guards()
        seed_torch(self.seed, self.device)
        with torch.no_grad():
            self._fill()
        self._originals.clear()
        self._originals = {spec.name: distinct(self._tensors[spec.name]).clone() for spec in self._changeable}
        self._checksums = {buffer: buffer.checksums() for buffer in self._inputs}
        self._sampled_at = random.SystemRandom().random()  # not to be foreseen from the seed

    def repair(self) -> None:
        """After a call that failed, and may have written anywhere."""
        self.restore()

    def _fill(self) -> None:
        self.op.fill(*self.inputs)
        if self.probe.distort:
            self.probe.distort(*self.inputs)

    def _undo_changes(self) -> None:
        for name, original in self._originals.items():
            overwrite(self._tensors[name], original)

    def prepare(self, call: Call) -> Callable[[], object]:
        """Does all that must come before a call, and outside its time."""
        self._spent.release()
        self._undo_changes()
        for buffer in self._outputs:
            buffer.inside.fill_(POISON)
        bound = self._bind(call)
        torch.get_device_module(self.device).synchronize()  # a call on another stream would race with this
        return bound

    def repeatable(self, call: Call) -> Callable[[], object]:
        return (lambda: self.prepare(call)()) if self.prepares_every_call else self.prepare(call)

    def _bind(self, call: Call) -> Callable[[], object]:
        return partial(call, *self.inputs, out=self.out)

    def check_all(self, returned: object) -> dict[str, Comparison]:
        """Every element of every output, with its error figures."""
        return self._check(returned, every_element=True, tally=True)

    def check_timed(self, returned: object, every_element: bool) -> None:
        """Every element, or some from a random place."""
        self._check(returned, every_element, tally=False)

    def _check(self, returned: object, every_element: bool, tally: bool) -> dict[str, Comparison]:
        outputs = self._outputs_of(returned)
        self._spent.add(outputs.values())
        flat = {name: output.reshape(-1) for name, output in outputs.items()}
        parts = dict.fromkeys(flat, slice(0, None)) if every_element else self._sampled_parts()
        if not every_element:  # copied at once, before any work that the call put off can finish
            flat = {name: flat[name][part].clone() for name, part in parts.items()}
        self._spent.add(flat.values())
        changeable = [buffer for buffer in self._inputs if buffer.tensors.keys() & self._originals.keys()]
        self._check_unchanged([buffer for buffer in self._inputs if buffer not in changeable])
        for buffer in self._outputs:
            if stray := buffer.stray_write():
                raise WrongResult(stray)
        comparisons = {
            name: Comparison(tuple(outputs[name].shape), flat[name], parts[name].start, tally)
            for name in flat
        }
        with torch.no_grad():
            self._compare(comparisons, every_element)
        assert not any(len(each.unchecked) for each in comparisons.values()), "the reference is too short"
        self._undo_changes()
        self._check_unchanged(changeable)
        if faults := {name: fault for name, each in comparisons.items() if (fault := each.fault())}:
            first, *others = faults
            raise WrongResult(
                about(first, faults[first]) + f"; also wrong: {', '.join(others)}" * bool(others)
            )
        return comparisons

    def _outputs_of(self, returned: object) -> dict[str, Tensor]:
        """What it returned, and the inputs that it was to change."""
        outputs = returned_tensors(self._expected_result(), returned, self.result_name, self.device)
        for spec in self._changeable:
            if spec.role == "in_place":
                changed = self._tensors[spec.name]
                if not is_same_view(outputs.setdefault(spec.name, changed), changed):
                    raise WrongResult(
                        f"returned another tensor for {spec.name}, which it must change in place"
                    )
        return outputs

    def _check_unchanged(self, buffers: list[Guarded]) -> None:
        for buffer in buffers:
            if change := buffer.change_since(self._checksums[buffer]):
                raise WrongResult(change)

    def _sampled_rows(self, rows: int, row_length: int) -> range:
        count = min(rows, max(1, SAMPLE // max(1, row_length)))
        first = max(0, min(int(self._sampled_at * rows) - count // 2, rows - count))
        return range(first, first + count)

    def set_aside(self) -> AbstractContextManager[None]:
        """Within this, the benches of the probes are in use."""
        return nullcontext()

    def close(self) -> None:  # noqa: B027 - most have nothing to undo
        """Its last use."""

    def describe(self) -> list[str]:
        """What a result should say of how it was judged."""
        return []

    def _expected_result(self) -> Any:
        """Its nesting, with a spec for each tensor."""
        return self.signature.result

    @abstractmethod
    def _sampled_parts(self) -> dict[str, slice]:
        """Of each flat output."""

    @abstractmethod
    def _compare(self, comparisons: dict[str, Comparison], every_element: bool) -> None:
        """Gives each its reference and bound, piece by piece."""


def is_same_view(one: Tensor, other: Tensor) -> bool:
    return all(trait(one) == trait(other) for trait in (Tensor.data_ptr, Tensor.size, Tensor.stride))
