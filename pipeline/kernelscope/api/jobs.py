"""One pass over one workload of a call: how it becomes an op, its cases and a trial."""

import functools
import inspect
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch

from kernelscope.devices import Backend
from kernelscope.errors import RecordsLost, WrongResult, raise_if_interrupted
from kernelscope.frameworks import Contender
from kernelscope.gate import Bench
from kernelscope.gate.comparison import PACKED_FP4
from kernelscope.precision import PRECISIONS, precision_named
from kernelscope.problems.arguments import Arguments
from kernelscope.problems.backward import BackwardProblem
from kernelscope.problems.function import Function, FunctionProblem, Options
from kernelscope.problems.held import held_tensors
from kernelscope.records import BASELINE, USER, Build, Case, Result, Status, Workload
from kernelscope.stages import correctness
from kernelscope.stages.rules import BY_WALL, TRACED_ATTEMPTS, Rules, TimingConfig
from kernelscope.stages.trial import Trial
from kernelscope.stages.watcher import Watcher

# Fewer rounds than a sweep may take, since someone is waiting.
TIMING = TimingConfig(passes=7, min_rounds=3, max_rounds=5, noise_target=0.004, time_cap_s=20)
DTYPE_NAMES = {p.storage: name for name, p in PRECISIONS.items() if name != "tf32"}
DTYPE_NAMES |= {torch.float64: "fp64", PACKED_FP4: "fp4"}


class CallerWatcher(Watcher):
    """A candidate's error is its result. Ctrl-C, and a lost GPU, are the caller's business."""

    unexpected: BaseException | None = None

    def __init__(self) -> None:
        self.files: dict[str, Path] = {}

    def judge(self, error: BaseException, result: Result | None) -> tuple[Status, str]:
        raise_if_interrupted(error)
        if isinstance(error, WrongResult):
            advice = "; may_overwrite=True allows that" * str(error).startswith("changed its input")
            return "wrong", f"{error}{advice}"
        if not isinstance(error, Exception | SystemExit):  # such as pytest's skip or time-out
            raise error
        from kernelscope.sweep.workers.failures import judge

        self.unexpected = error
        return judge(error, self.files.get(result.case.key) if result else None)

    def device_lost(self, error: RuntimeError) -> None:
        raise RuntimeError(
            "a kernel left the GPU unusable in this process; a sweep contains such faults"
        ) from error


@dataclass(frozen=True)
class Job:
    reference: Function
    source: Any  # example arguments, or a function that draws them
    label: str | None
    options: Options
    tf32: bool
    gate: Any
    timing: str
    is_backward: bool = False

    def measure(self, candidates: Mapping[str, Function]) -> Workload:
        for _ in range(TRACED_ATTEMPTS):
            with suppress(RecordsLost):
                return self._measure(candidates)
        return replace(self, timing=self.timing + BY_WALL)._measure(candidates)

    def _measure(self, candidates: Mapping[str, Function]) -> Workload:
        from kernelscope.stages.environment import environment
        from kernelscope.stages.timing import Timer

        with self.opened(candidates, CallerWatcher(), with_baseline=True) as (trial, bench):
            measured_on = environment(trial.backend)
            correctness.check(trial, bench)
            Timer(trial, bench).run()
        return Workload(
            results=trial.results, measured_at=time.time(), environment=measured_on, work=trial.work()
        )

    def check(self, candidate: Mapping[str, Function], watcher: CallerWatcher) -> Result:
        with self.opened(candidate, watcher, with_baseline=False) as (trial, bench):
            for contender in trial.contenders:
                contender.disassemble = False
            correctness.check(trial, bench)
            correctness.check_on_new_data(trial, bench)
        return trial.results[0]

    @contextmanager
    def opened(
        self, candidates: Mapping[str, Function], watcher: CallerWatcher, with_baseline: bool
    ) -> Iterator[tuple[Trial, Bench]]:
        arguments = Arguments(self.source, self.reference)
        tensors: list[Any] = [*arguments.specs, *held_tensors(self.reference).values()]
        device = next((x.device for x in tensors if x.device.type != "cpu"), torch.device("cpu"))
        backend, dtype = backend_for(device), self._dtype_name(list(arguments.specs) or tensors)
        functions = {(BASELINE, "eager"): self.reference} if with_baseline else {}
        functions |= {(USER, name): function for name, function in candidates.items()}
        shape = arguments.specs[0].shape if arguments.specs else ()
        gpu = backend.description.config_name if with_baseline else device.type
        results = [
            Result(
                case=self._case(*contender, dtype, shape, gpu, backend),
                status="ok",
                build=Build(source_sha256=""),
            )
            for contender in functions
        ]
        rules = Rules(seed=0, gate=self.gate, timeout_s=math.inf, compile_timeout_s=math.inf, timing=TIMING)
        trial = Trial(results, rules, backend, watcher)
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            trial.op = problem = self._problem(trial.case.op, arguments, dtype, device)
            for result, function in zip(results, functions.values(), strict=True):
                trial.enter(result, Contender(problem.runner(function)))
                if file := file_of(function):
                    watcher.files[result.case.key] = file
            try:
                with closing(trial.bench()) as bench:
                    yield trial, bench
            finally:
                # It refers back to the problem, which would keep the tensors until a garbage collection.
                del problem.baseline

    def _problem(self, name: str, arguments: Arguments, dtype: str, device: torch.device) -> FunctionProblem:
        kind = BackwardProblem if self.is_backward else FunctionProblem
        try:
            return kind(name, self.reference, arguments, precision_named(dtype), device, self.options)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            raise_if_interrupted(error)
            where = f" labelled {self.label!r}" * (self.label is not None)
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"the reference cannot be used on the inputs{where}: {cause}") from error

    def _case(
        self, framework: str, variant: str, dtype: str, shape: tuple[int, ...], gpu: str, backend: Backend
    ) -> Case:
        params = {"inputs": self.label} if self.label is not None else {}
        if self.options.with_grad:
            params["pass"] = "backward" if self.is_backward else "forward"
        name = name_of(self.reference, "function")
        is_taken = (files("kernelscope") / "conf" / "op" / f"{name}.yaml").is_file()  # by a built-in op
        return Case(
            op=f"{name}()" if is_taken else name,
            framework=framework,
            variant=variant,
            dtype=dtype,
            shape=shape,
            gpu=gpu,
            timing="host" if backend.emulates else self.timing,
            params=params,
            labels=() if self.label is None else (self.label,),
            defined_by="function",
        )

    def _dtype_name(self, tensors: list[Any]) -> str:
        """That of the largest tensor of floats, if there is one."""
        if not tensors:
            return "given"
        dtype = max(tensors, key=lambda x: (x.dtype.is_floating_point, torch.Size(x.shape).numel())).dtype
        if dtype == torch.float32 and self.tf32:
            return "tf32"
        is_fp8 = dtype.is_floating_point and dtype.itemsize == 1
        return DTYPE_NAMES.get(dtype, "fp8" if is_fp8 else str(dtype).removeprefix("torch."))


@functools.cache
def backend_for(device: torch.device) -> Backend:
    if device.type == "cuda":
        from kernelscope.devices.cuda import Cuda

        return Cuda(device.index)
    if device.type != "cpu":
        raise ValueError(f"the tensors must be on the CPU or an NVIDIA GPU, not on {device}")
    from kernelscope.devices.cpu import Cpu

    return Cpu()


def written_as(function: Any) -> Any:
    """The function or class that a user wrote, behind a partial, a compiler's wrapper or an instance."""
    function = inspect.unwrap(getattr(function, "_orig_mod", function))
    if isinstance(function, functools.partial):
        return written_as(function.func)
    return function if inspect.isroutine(function) or inspect.isclass(function) else type(function)


def name_of(function: Function, nameless: str) -> str:
    name = getattr(written_as(function), "__name__", "")
    return name if name.isidentifier() else nameless


def file_of(function: Function) -> Path | None:
    try:
        file = Path(inspect.getfile(written_as(function)))
    except (TypeError, OSError):
        return None
    return file if file.is_file() else None
