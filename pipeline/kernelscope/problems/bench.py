"""Checks a contender against a plain function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from kernelscope.errors import WEAK, Unsupported
from kernelscope.gate.bench import SAMPLE, Bench, Call, seed_torch
from kernelscope.gate.comparison import Comparison
from kernelscope.op import Probe
from kernelscope.precision import Precision
from kernelscope.problems.backward import BackwardProblem
from kernelscope.problems.bounds import OWN_ERROR_MULTIPLE, SHORTEST_ROW, DerivedBound, row_length
from kernelscope.problems.expected import Expected
from kernelscope.problems.function import FunctionProblem, Runner, floats_as_tensors
from kernelscope.problems.oracle import Oracle
from kernelscope.problems.variation import is_real
from kernelscope.signature import Signature
from kernelscope.toolchain.substitution import substituted

FIXED = (
    "the example has no floats to vary, so a remembered answer would pass; draw the inputs with a function"
)
STATEFUL = "the reference gives another result on each call; pass it the state that it keeps as a tensor"
T = TypeVar("T")
DRAWS_FOR_A_SCALE = 4
NOISE_SEED = 1 << 32  # added to the data's seed, or a function's noise would equal its input


class FunctionBench(Bench):
    """A timed call is held against the function's own result, which is cheap, and in doubt the oracle's."""

    op: FunctionProblem
    _expected: dict[str, Expected]  # from the oracle, of every element
    _screen: dict[str, Expected]  # from the function's own result, of the sampled part

    def __init__(
        self,
        op: FunctionProblem,
        precision: Precision,
        probe: Probe,
        device: torch.device,
        seed: int,
        lender: Bench | None = None,
    ) -> None:
        buffers = Signature(tuple(op.inputs), op.result if op.takes_out else None)
        super().__init__(op, buffers, precision, probe, device, seed, lender)
        self.result_name, self._first_seed = op.result_name, seed
        self.oracle = Oracle(op, self._fresh_inputs)
        has_lone_sums = any(spec.numel < SHORTEST_ROW for spec in self._output_specs())
        other_draws = [
            self._run_on_draw(seed - 1 - n) for n in range(DRAWS_FOR_A_SCALE if has_lone_sums else not lender)
        ]
        self.seed, self._every_element = seed, True
        self.restore()
        if not lender:
            self._note_weakness(other_draws[0])
            for name, other in other_draws[0].items():  # such as a variance that has become negative
                if _has_nan(other) and not _has_nan(self._expected[name].values[:SAMPLE]):
                    op.arguments.only_scales = True

    def _run_on_draw(self, seed: int) -> dict[str, Tensor]:
        """The start of each output. The bounds learn their scale on the way."""
        self.seed = seed
        self.oracle.spent.release()
        self.oracle.note_scales(outputs := self._on_new_data(self.oracle.run))
        starts = {name: flat[:SAMPLE].clone() for name, flat in outputs.items()}
        del outputs
        self.oracle.note_lone_errors()
        return starts

    def _note_weakness(self, other_draw: dict[str, Tensor]) -> None:
        for name, other in other_draw.items():
            expected, comparison = self._expected[name], Comparison((len(other),), other)
            if len(expected.values[:SAMPLE]) != len(other):
                return
            if expected.compared(comparison).wrong:
                return
        self.flags = [WEAK if any(map(is_real, self.inputs)) or not self.op.arguments.is_example else FIXED]

    @property
    def prepares_every_call(self) -> bool:
        return super().prepares_every_call or self.op.draws_noise or isinstance(self.op, BackwardProblem)

    def describe(self) -> list[str]:
        """What the outputs are held against."""
        against = self.oracle.against
        if tolerance := self.op.options.tolerance:
            notes = [
                f"the reference is its own result, within rtol={tolerance.rtol:g} and atol={tolerance.atol:g}"
            ]
        elif len(set(against.values())) == 1:
            notes = [f"the reference is {next(iter(against.values()))}"]
        else:
            notes = [f"for {name} the reference is {what}" for name, what in against.items()]
        notes += ["with the same random numbers as the reference"] * self.op.draws_noise
        return notes + ["its inputs may be overwritten"] * self.op.options.may_overwrite

    def decoy(self) -> Bench:
        self._expected, self._screen = {}, {}  # a refill follows, and the copy would keep these alive
        return super().decoy()

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        self._free()
        yield
        self.refill()

    def close(self) -> None:
        """It and its oracle refer to each other, and gigabytes must not wait for the collector."""
        self._free()
        vars(self).clear()

    def _free(self) -> None:
        self._expected, self._screen = {}, {}
        self._originals.clear()
        self._spent.release()
        self.oracle.spent.release()

    def refill(self, every_element: bool = False) -> None:
        self._every_element = every_element
        super().refill()

    def restore(self) -> None:
        self._expected, self._screen = {}, {}
        self.oracle.spent.release()
        self.oracle.is_first = self.seed == self._first_seed and not self.probe.distort
        if self._every_element:
            self._expected = self._on_new_data(self.oracle.expect)
        else:
            self._screen = self._screen_from(self._on_new_data(self.oracle.run))
        self.oracle.spent.release()
        self._expected_sums = self._checksums_of_expected()

    def repair(self) -> None:
        """Most failures damage nothing, and the fp64 run can take seconds."""
        self._undo_changes()
        changed = any(buffer.change_since(sums) for buffer, sums in self._checksums.items())
        strayed = any(buffer.stray_write() for buffer in self._outputs)
        if changed or strayed or not self._expected or self._checksums_of_expected() != self._expected_sums:
            self.restore()

    def _checksums_of_expected(self) -> list[list[int]]:
        return [each.checksums() for each in self._expected.values()]

    def _on_new_data(self, run: Callable[[], T]) -> T:
        """A function may refuse what is derived from its example, as a Cholesky factorisation does."""
        super().restore()
        arguments = self.op.arguments
        try:
            with torch.no_grad():
                return run()
        except Exception as error:
            is_derived = arguments.is_example and self.seed != self._first_seed and not self.probe.distort
            if not is_derived or isinstance(error, torch.OutOfMemoryError):
                raise
            if arguments.only_scales:
                cause = "the reference fails on data derived from the example inputs"
                raise ValueError(f"{cause}; draw them with a function") from error
        arguments.only_scales = True
        return self._on_new_data(run)

    def _screen_from(self, outputs: dict[str, Tensor]) -> dict[str, Expected]:
        """The function's own error takes up its share of the bound."""
        screen = {}
        for name, part in self._sampled_parts().items():
            bound, reals = self.oracle.bound_of(name), 1 + self._specs()[name].dtype.is_complex
            if isinstance(bound, DerivedBound):
                share = 1 - 1 / OWN_ERROR_MULTIPLE
                errors = ("own_error", "sum_error", "floor", "row_floor")
                bound = replace(bound, **{key: share * getattr(bound, key) for key in errors})
            screen[name] = Expected(outputs[name][reals * part.start : reals * part.stop].clone(), bound)
        self.oracle.spent.add(each.values for each in screen.values())
        return screen

    def _fill(self) -> None:
        self.op.fill(*self.inputs, is_first=self.seed == self._first_seed)
        if self.probe.distort:
            self.probe.distort(*self.inputs)

    def _fresh_inputs(self) -> list[Tensor]:
        self._undo_changes()
        self._seed_noise()
        return self.inputs

    def _seed_noise(self) -> None:
        if self.op.draws_noise:
            seed_torch(self.seed + NOISE_SEED, self.device)

    def _bind(self, call: Call) -> Callable[[], object]:
        self._seed_noise()
        return call.bind(self.inputs) if isinstance(call, Runner) else super()._bind(call)

    def _expected_result(self) -> Any:
        return self.oracle.result

    def _outputs_of(self, returned: object) -> dict[str, Tensor]:
        """Where the reference returns nothing, a contender may return the tensors that it changed."""
        plain = floats_as_tensors(returned, arrays_too=self.op.returns_arrays)
        return super()._outputs_of(None if self.oracle.result is None else plain)

    def _output_specs(self) -> list[Any]:
        changed = [spec for spec in self.op.inputs if spec.role == "in_place"]
        return Signature((), self.oracle.result).outputs + changed

    def _specs(self) -> dict[str, Any]:
        return {spec.name: spec for spec in self._output_specs()}

    def _sampled_parts(self) -> dict[str, slice]:
        parts = {}
        for name, spec in self._specs().items():
            length = max(1, row_length(spec) // (1 + spec.dtype.is_complex))
            rows = self._sampled_rows(-(-spec.numel // length), length)
            parts[name] = slice(rows.start * length, rows.stop * length)
        return parts

    def _compare(self, comparisons: dict[str, Comparison], every_element: bool) -> None:
        if comparisons and not self._expected:
            assert not every_element, "refill must be told, since the call may have changed the inputs"
            for name, comparison in comparisons.items():
                for piece in self._screen[name].pieces(0, len(comparison.output)):
                    comparison.add(*piece)
            if not any(comparison.wrong for comparison in comparisons.values()):
                return
            comparisons |= {name: comparison.afresh() for name, comparison in comparisons.items()}
            self._expected = self.oracle.expect()
            self.oracle.spent.release()
        for name, comparison in comparisons.items():
            expected = self._expected[name]
            if expected.compared(comparison).wrong and expected.exact is not None:
                again = replace(expected, values=expected.exact).compared(comparison.afresh())
                comparisons[name] = comparison if again.wrong else again
        if wrong := {name: comparison for name, comparison in comparisons.items() if comparison.wrong}:
            self._raise_in_doubt(wrong)

    def _raise_in_doubt(self, wrong: dict[str, Comparison]) -> None:
        """Where a difference from the reference proves nothing."""
        name, comparison = next(iter(wrong.items()))
        doubts = [self._expected[name].doubt_about(each) for name, each in wrong.items()]
        if all(doubts):
            fault = f"{name}: {comparison.fault()}"
            raise Unsupported(f"it cannot be judged without rtol and atol: {doubts[0]} ({fault})")
        if self.op.draws_noise and 0.8 < self._distance_in_draws(name, comparison) < 1.25:
            cause = "it differs from the reference as much as other random numbers would"
            raise Unsupported(f"{cause}; compare the two with dropout off")
        if all(not self._expected[name].doubt and self._keeps_state(name) for name in wrong):
            raise Unsupported(STATEFUL)

    def _keeps_state(self, name: str) -> bool:
        """Whether the reference fails against its own last call, as with a cache inside an object."""
        earlier = self.oracle.run()[name][:SAMPLE].clone()
        later = self.oracle.run()[name][:SAMPLE]
        expected = Expected(earlier, self.oracle.bound_of(name))
        return len(later) != len(earlier) or expected.compared(Comparison((len(later),), later)).wrong > 0

    def _distance_in_draws(self, name: str, comparison: Comparison) -> float:
        """From the reference, as a multiple of how far that moves with other noise on the same inputs."""
        got = comparison.output[:SAMPLE].to(torch.float64, copy=True)
        part = slice(comparison.start, comparison.start + len(got))
        with substituted(self, "seed", self.seed + 1):
            expected, other = (
                self._expected[name].values[part].double(),
                self.oracle.run()[name][part].double(),
            )
        return float((got - expected).norm() / (other - expected).norm()) if len(other) == len(got) else 0


def _has_nan(x: Tensor) -> bool:
    return bool(x.float().isnan().any())
