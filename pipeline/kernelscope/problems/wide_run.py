"""A function's fp64 run, within a bounded multiple of the memory of its inputs and outputs."""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from kernelscope.errors import first_line
from kernelscope.gate.comparison import as_reals
from kernelscope.problems.function import FunctionProblem
from kernelscope.problems.held import attributes_restored
from kernelscope.problems.splitting import Outputs, Run, Split, find_split
from kernelscope.problems.widening import Widening

MOST_WHOLE_ELEMENTS = 1 << 25  # in one tensor of a run that is not split
MOST_PIECES = 16  # more would save little memory, and each takes the host milliseconds


class WideRun:
    def __init__(self, problem: FunctionProblem, fresh_inputs: Callable[[], list[Tensor]]) -> None:
        self.problem, self._fresh_inputs = problem, fresh_inputs
        floats = [x for x in problem.operands if x.dtype.is_floating_point or x.dtype.is_complex]
        largest = max(
            (x for x in floats if x.dtype.itemsize > 1),
            key=lambda x: torch.Size(x.shape).numel(),
            default=None,
        )
        self._native = largest.dtype.to_real() if largest is not None else torch.float32
        self._largest = max(
            [problem.survey.largest, *(torch.Size(x.shape) for x in problem.inputs)], key=torch.Size.numel
        )
        self._is_large = self._largest.numel() > MOST_WHOLE_ELEMENTS
        self.obstacle: str | None = None  # why there is no such run
        if problem.options.tolerance:
            self.obstacle = "rtol and atol were given"
        elif problem.survey.has_own_kernels:
            self.obstacle = "it launches kernels of its own"
        elif {x.dtype.to_real() for x in floats} == {torch.float64}:
            self.obstacle = "it runs in fp64 already"

    def __call__(self) -> Outputs:
        """Its flat outputs; none once there is an obstacle."""
        if self.obstacle:
            return {}
        try:
            with attributes_restored(self.problem.function):
                run, tensors = self._in(self.dtype, whole=not self._split), self._fresh_inputs()
                outputs = self._split.run(run, tensors, self._kept_as()) if self._split else run(tensors)
        except Exception as error:  # whatever a function raises in a dtype that it was not made for
            cause = first_line(error)
            self.obstacle = f"in fp64 it fails with {type(error).__name__}: {cause:.100}"
            return {}
        return {name: flattened(x) for name, x in outputs.items()}

    @property
    def dtype(self) -> torch.dtype:
        """Unsplit, fp64 would take four times the memory of a large 16-bit run."""
        return (
            torch.float32
            if self._is_large and not self._split and self._native.itemsize == 2
            else torch.float64
        )

    @cached_property
    def _split(self) -> Split | None:
        if not (self._is_large and self.problem.inputs):
            return None
        pieces = min(MOST_PIECES, -(-4 * self._largest.numel() // MOST_WHOLE_ELEMENTS))
        return find_split(self._in(torch.float64, whole=False), self._fresh_inputs(), pieces, self._largest)

    def _in(self, wide: torch.dtype, whole: bool) -> Run:
        widening = Widening(wide, self._native, allows_indexing=whole)

        def run(tensors: Sequence[Tensor]) -> Outputs:
            copies = [widening.copy_of(x) for x in tensors]
            return self.problem.outputs_of(copies, self.problem.evaluate(copies, widening))

        return run

    def _kept_as(self) -> dict[str, torch.dtype]:
        signature = self.problem.signature((), self.problem.precision)
        return {spec.name: _twice_as_wide(spec.dtype) for spec in (*signature.inputs, *signature.outputs)}


def _twice_as_wide(dtype: torch.dtype) -> torch.dtype:
    """That is exact enough to judge by, and for 16 bits takes half the memory of fp64."""
    if dtype.is_complex:
        return torch.complex128
    return (torch.float32 if dtype.itemsize <= 2 else torch.float64) if dtype.is_floating_point else dtype


def flattened(x: Tensor) -> Tensor:
    return as_reals(x.reshape(-1))
