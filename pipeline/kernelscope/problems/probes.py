"""Awkward inputs for any function. Each is used only where the reference itself stays finite."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import torch
from torch import Tensor

from kernelscope.errors import Unsupported, first_line
from kernelscope.gate.bench import Call
from kernelscope.op import Probe
from kernelscope.problems.backward import BackwardProblem
from kernelscope.problems.bench import FunctionBench
from kernelscope.problems.bounds import DerivedBound, Tolerance
from kernelscope.problems.expected import Expected
from kernelscope.problems.function import FunctionProblem, Runner
from kernelscope.problems.held import contents_restored
from kernelscope.problems.variation import holds_whole_numbers, is_real, sample_of, transform
from kernelscope.problems.weights import constant_weights, counterparts, is_constant, roughen
from kernelscope.signature import TensorSpec

SIGNED, LARGE, OTHER_WEIGHTS = "signed inputs", "large values", "other weights"
LARGE_FACTOR = 128  # exact in every dtype, and past 88, where fp32's exponential overflows
ILL_CONDITIONED = 0.0125  # an own error from which on only NaN and infinity are held against a kernel
SUM_MARGIN = 4  # a running sum's error may be judged from one element, and probes look for gross faults
UNDERFLOW_STEPS = 2**14  # below so many of fp16's smallest steps, the terms of a gradient are subnormal
ANY_NUMBER = Tolerance(rtol=0, atol=torch.finfo(torch.float64).max)
WEIGHT_NAME = re.compile(r"weight|bias|gamma|beta|^[wb]$")


def probes_for(op: FunctionProblem, inputs: list[Tensor]) -> list[Probe]:
    """`inputs` are those of the timed shape."""
    named = list(zip(op.arguments.specs, inputs, strict=False))  # not the gradients of a backward pass
    values = [at for at, (_, x) in enumerate(named) if _holds_values(x) and op.survey.takes_any_values]
    unsigned = [
        at for at in values if not inputs[at].is_complex() and bool((sample_of(inputs[at]) >= 0).all())
    ]
    weights = [at for at, (spec, x) in enumerate(named) if _is_weight(spec) and is_constant(x)]
    probes = [
        _probe(SIGNED, unsigned, lambda x: transform(x, lambda values, noise: values.copysign_(noise))),
        _probe(LARGE, values, lambda x: transform(x, lambda values, noise: values.mul_(LARGE_FACTOR))),
        _probe(OTHER_WEIGHTS, weights, roughen),
    ]
    applies = (unsigned, values, weights or constant_weights(op.function))
    return [probe for probe, places in zip(probes, applies, strict=True) if places]


def _holds_values(x: Tensor) -> bool:
    return is_real(x) and x.itemsize > 1 and not holds_whole_numbers(x)


def _is_weight(spec: TensorSpec) -> bool:
    """Any other tensor of ones may be a mask."""
    return spec.requires_grad or bool(WEIGHT_NAME.search(spec.name))


def _probe(name: str, places: list[int], change: Callable[[Tensor], None]) -> Probe:
    def distort(*inputs: Tensor) -> None:
        for x in {(inputs[at].data_ptr(), inputs[at].shape): inputs[at] for at in places}.values():
            change(x)

    return Probe(name, (), distort)


class ProbeBench(FunctionBench):
    def __init__(self, timed: FunctionBench, probe: Probe, seed: int) -> None:
        op, self._usually_against = timed.op, timed.oracle.against
        self._constants = constant_weights(op.function) if probe.name == OTHER_WEIGHTS else []
        self._as_they_were = [x.detach().clone() for x in self._constants]
        self._changes = ExitStack()
        self._roughen(self._constants)
        try:
            super().__init__(op, timed.precision, probe, timed.device, seed, lender=timed)
        except Exception as error:
            self.close()
            cause = first_line(error)
            raise Unsupported(
                cause if isinstance(error, Unsupported) else f"the reference fails: {cause}"
            ) from error

    def close(self) -> None:
        self._changes.close()
        super().close()

    def _roughen(self, weights: list[Tensor]) -> None:
        self._changes.enter_context(contents_restored(weights))
        for weight in weights:
            roughen(weight)

    def restore(self) -> None:
        super().restore()
        values = {name: each.values for name, each in self._expected.items()}
        if not all(map(_is_finite, values.values())):
            raise Unsupported("the reference is not finite there")
        unsteadiness = self.oracle.unsteadiness(values)
        for name, expected in self._expected.items():
            # Such as a saturated softmax's gradient, which is zero where its fp64 run is not.
            has_lost_its_digits = self.oracle.against[name] != self._usually_against.get(name)
            self._expected[name] = self._allowing_for(
                expected, torch.inf if has_lost_its_digits else unsteadiness.get(name)
            )
        self.oracle.spent.release()

    def _allowing_for(self, expected: Expected, unsteadiness: float | None) -> Expected:
        """An honest kernel may round its inputs' first products, and the reference need not."""
        if isinstance(bound := expected.bound, DerivedBound):
            bound.own_error = max(bound.own_error, (unsteadiness or 0) / 2, SUM_MARGIN * bound.sum_error)
            is_tiny = 0 < bound.least_scale < UNDERFLOW_STEPS * bound.underflow
            underflows = is_tiny and isinstance(self.op, BackwardProblem)
            is_steady = bound.own_error <= ILL_CONDITIONED and not (expected.doubt or underflows)
        else:  # large values make ties, and leave an absolute tolerance behind
            is_steady = self.probe.name != LARGE and (unsteadiness or 0) / 2 <= ILL_CONDITIONED
        return expected if is_steady else replace(expected, bound=ANY_NUMBER, doubt=None)

    def _bind(self, call: Call) -> Callable[[], object]:
        if self._constants and call is not self.op.baseline:
            self._give_weights(call)
        return super()._bind(call)

    def _give_weights(self, call: Call) -> None:
        if not isinstance(call, Runner) or call.derives_weights:
            raise Unsupported("its weights cannot be replaced")
        originals = dict(zip(map(id, self._constants), self._as_they_were, strict=True))
        reference = {name: originals.get(id(x), x) for name, x in self.op.held.items()}
        self._changes.close()  # so that weights which the two share are seen as they were
        own: list[Tensor] = []
        try:
            own = counterparts(call.function, reference, self._as_they_were)
        finally:
            self._roughen(list({id(x): x for x in (*self._constants, *own)}.values()))


def _is_finite(values: Tensor) -> bool:
    """A sum makes no copy. One that overflows only costs a probe."""
    if not values.is_floating_point():
        return True
    numbers = values.float() if values.itemsize == 1 else values
    return bool(numbers.sum(dtype=torch.float32 if values.itemsize == 2 else None).isfinite())
