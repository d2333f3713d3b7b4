"""One benchmark of a GPU MODE task as an op. The task's own checker says what is right."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from kernelscope.errors import BadKernelFile, Unsupported, WrongResult
from kernelscope.flags import flags_restored, write_flags
from kernelscope.gate.bench import Bench, Call, seed_torch
from kernelscope.gate.buffers import SpentOutputs, overwrite, poison
from kernelscope.gate.comparison import Comparison
from kernelscope.op import Probe
from kernelscope.precision import Precision
from kernelscope.problems.arguments import Arguments
from kernelscope.problems.function import FunctionProblem, Options, Runner
from kernelscope.problems.suite_rule import SuiteTest
from kernelscope.signature import Signature, mapped, tensors_in

Spec = dict[str, Any]  # the arguments of generate_input


class GpuModeTask(FunctionProblem):
    changed_role = "scratch"  # there, a submission may do as it likes with its data
    provided: tuple[tuple[str, Path], ...] = ()  # the modules that a submission can import

    def __init__(
        self,
        name: str,
        reference: ModuleType,
        benchmark: Spec,
        tests: Sequence[Spec],
        precision: Precision,
        device: torch.device,
        surroundings: AbstractContextManager[None],
    ) -> None:
        file = Path(str(reference.__file__)).name
        if not hasattr(reference, "check_implementation") or not hasattr(reference, "ref_kernel"):
            raise Unsupported(
                f"its {file} lacks ref_kernel or check_implementation, so it has a harness of its own"
            )
        if not hasattr(reference, "generate_input"):
            raise BadKernelFile(f"{file}:1: a GPU MODE task must define generate_input")
        self.module, self.benchmark, self.surroundings, self.device = (
            reference,
            benchmark,
            surroundings,
            device,
        )
        self.tests = {
            "test " + " ".join(f"{key}={value}" for key, value in spec.items()): spec for spec in tests
        }
        self.awkward_probes = [Probe(name, ()) for name in self.tests]
        arguments = Arguments(partial(self.draw, benchmark), reference.ref_kernel)
        super().__init__(
            name, reference.ref_kernel, arguments, precision, device, Options(may_overwrite=True)
        )

    def draw(self, spec: Spec, seed_offset: int = 0) -> tuple[Any]:
        seed = spec.get("seed", 0) + seed_offset
        seed_torch(seed, self.device)
        with self.surroundings, flags_restored():
            # Then `empty` is filled with NaN, and a buffer for the output cannot hold an earlier answer.
            write_flags({"deterministic": (True, True)})
            return (self.module.generate_input(**spec | ({"seed": seed} if "seed" in spec else {})),)

    def fault(self, data: Any, returned: Any) -> str | None:
        """Older checkers return only the message."""
        with self.surroundings, PoisonedTemporaries() as temporaries:
            try:
                verdict = self.module.check_implementation(data, returned)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                verdict = f"the checker raised {type(error).__name__}: {error}"
        temporaries.spent.release()
        is_right, message = verdict if isinstance(verdict, tuple) else (not verdict, verdict)
        return None if is_right else f"{' '.join(str(message).split()):.300}" or "the checker rejects it"

    def suite_tests(self) -> Iterator[SuiteTest]:
        for name, spec in (self.tests | {"the benchmark": self.benchmark}).items():
            yield self._suite_test(name, spec)

    def _suite_test(self, name: str, spec: Spec) -> SuiteTest:
        """Drawn once and then cloned, as there: a draw can take a minute."""
        drawn = cache(partial(self.draw, spec))

        def cloned() -> tuple[Any]:
            return (_cloned(*drawn()),)

        def fault(returned: Any) -> str | None:
            (data,) = cloned()
            found = self.fault(data, returned)
            for x in tensors_in(data):  # the reference may have left its answer there, for a `torch.empty`
                poison(x.untyped_storage())
            return found

        return SuiteTest(name, cloned, fault)


def _cloned(nested: Any) -> Any:
    def clone(x: Tensor) -> Tensor:
        return Tensor.detach(x).clone().requires_grad_(x.requires_grad)

    return mapped(lambda leaf: clone(leaf) if isinstance(leaf, Tensor) else leaf, nested)


class PoisonedTemporaries(TorchFunctionMode):
    """The checker frees the right answer, and the allocator would hand it to the next `torch.empty`."""

    def __init__(self) -> None:
        super().__init__()
        self.spent = SpentOutputs()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.spent.release()
        result = func(*args, **(kwargs or {}))
        self.spent.add(x for x in tensors_in(result) if x.layout == torch.strided)
        return result


class TaskBench(Bench):
    """Guarded buffers and new data for every call, as for any op. A task's answer need not be unique."""

    op: GpuModeTask

    def __init__(self, op: GpuModeTask, probe: Probe, seed: int) -> None:
        spec, self.seed = op.tests.get(probe.name, op.benchmark), seed
        self._draw = partial(op.draw, spec)
        self._first_draw: tuple[Any, ...] = self._draw(seed)  # kept until it has filled the buffers
        self._arguments = Arguments(lambda: self._first_draw, op.function)
        specs = [replace(each, role="scratch") for each in self._arguments.specs]
        super().__init__(op, Signature(tuple(specs), None), op.precision, probe, op.device, seed)
        self.restore()

    def describe(self) -> list[str]:
        return ["by the task's own checker"]

    def _fill(self) -> None:
        """Plain values among the data may follow the seed too."""
        drawn, self._first_draw = self._first_draw or self._draw(self.seed), ()
        self._arguments.keep_plain_values(drawn)
        for tensor, source in zip(self.inputs, tensors_in(drawn), strict=True):
            overwrite(tensor, source)

    def _bind(self, call: Call) -> Callable[[], object]:
        assert isinstance(call, Runner)
        return partial(call.function, *self._arguments.nested(self.inputs))

    def _check(self, returned: object, every_element: bool, tally: bool) -> dict[str, Comparison]:
        if strangers := [x for x in tensors_in(returned) if type(x) not in (Tensor, torch.nn.Parameter)]:
            raise WrongResult(f"returned {type(strangers[0]).__name__}, not a plain torch.Tensor")
        result = _cloned(returned)  # at once, before any work that the call put off can finish
        self._spent.add(tensors_in((returned, result)))
        self._undo_changes()
        self._check_unchanged(self._inputs)
        (data,) = self._arguments.nested(self.inputs)
        fault = self.op.fault(data, result)
        self._undo_changes()  # the reference may have written its answer into them
        if fault:
            raise WrongResult(fault)
        return {}

    def _sampled_parts(self) -> dict[str, slice]:
        raise NotImplementedError("the checker takes every element")

    def _compare(self, comparisons: dict[str, Comparison], every_element: bool) -> None:
        raise NotImplementedError("the checker compares")
