"""What a supervisor can ask a worker to do with a task."""

import importlib
import random
import time
from contextlib import closing, nullcontext, suppress
from typing import Any

import torch

from kernelscope.devices import Backend
from kernelscope.errors import Unsupported
from kernelscope.frameworks import torch_compile
from kernelscope.op import Probe
from kernelscope.records import USER, Workload
from kernelscope.stages import correctness, suite
from kernelscope.stages.environment import environment
from kernelscope.stages.replay import call_under_profiler
from kernelscope.stages.timing import Timer
from kernelscope.stages.trial import Trial
from kernelscope.sweep.tasks import Task
from kernelscope.sweep.workers.loading import import_solutions, load, note_files_used, opened
from kernelscope.sweep.workers.messages import Tell
from kernelscope.toolchain.disassembly import code_facts
from kernelscope.toolchain.observed import observing

ROOM_ATTEMPTS = 30


def measure(backend: Backend, tell: Tell, task: Task) -> Workload:
    """Stages 1 and 2."""
    measured_on, work = environment(backend), None
    with opened(backend, tell, task) as trial:
        load(trial, task, needs_room=True)
        work = trial.work()
        with closing(trial.bench()) as bench:
            correctness.check(trial, bench)
            Timer(trial, bench).run()
        del bench
        suite.check(trial)
    note_files_used(trial, task)
    return Workload(results=trial.results, measured_at=time.time(), environment=measured_on, work=work)


def import_modules(backend: Backend, tell: Tell, modules: list[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def precompile(backend: Backend, tell: Tell, task: Task) -> float | None:
    """Fills the compilers' caches for one planned, and returns the seconds that its timed shape took.

    Whatever fails here fails again, and is explained, when it is measured.
    """
    compile_s = None
    ahead = torch_compile.compiling_ahead if task.case.framework == "torch_compile" else nullcontext
    with opened(backend, tell, task) as trial, ahead():
        if task.case.framework == USER and not task.case.is_declared_op:
            import_solutions(trial, task)
            return None
        load(trial, task)
        for contender in (
            contender for contender in trial.contenders if contender.result.case.framework != USER
        ):
            for probe in [trial.timed_shape, *correctness.probes(trial)]:
                with (
                    trial.turn(contender.result, "while compiling", limit_s=trial.rules.compile_timeout_s),
                    suppress(Unsupported),
                ):
                    inputs, out = _when_there_is_room(trial, probe)
                    start = time.perf_counter()
                    with observing(compile_only=True) as binaries:
                        contender.call(*inputs, out=out)
                    del inputs, out
                    if probe is trial.timed_shape and binaries:
                        compile_s = time.perf_counter() - start
                        for binary in binaries:
                            code_facts(binary)
    return compile_s


def _when_there_is_room(trial: Trial, probe: Probe) -> tuple[tuple[Any, ...], Any]:
    """The other compiling workers hold their tensors for a few seconds."""
    for _ in range(ROOM_ATTEMPTS):
        with suppress(torch.OutOfMemoryError):
            return trial.empty_tensors(probe, trial.backend.device)
        trial.backend.free_bytes()
        time.sleep(random.uniform(0.1, 0.4))
    raise Unsupported("the GPU has no room")


def replay(backend: Backend, tell: Tell, task: Task, limit_s: float) -> None:
    """Makes each timed call again, for the profiler that this worker runs under."""
    with opened(backend, tell, task) as trial:
        load(trial, task)
        bench = trial.bench()
        timed_with = {planned.case.key: planned.config for planned in task.planned_cases}
        for contender in trial.contenders:
            with trial.turn(contender.result, "on its first call", bench, trial.rules.compile_timeout_s):
                trial.call(contender, bench)
                choice = contender.choice(*bench.inputs)
                if choice and choice.config != timed_with[contender.result.case.key]:
                    raise Unsupported(f"it chose {choice.config} this time, which is not what was timed")
        call_under_profiler(trial, bench, limit_s)


def exercise(backend: Backend, tell: Tell, task: Task) -> None:
    """For the sanitizer: one call on each shape, with no guard bands that could hide a stray read."""
    with opened(backend, tell, task) as trial:
        load(trial, task)
        for probe in [trial.timed_shape, *correctness.probes(trial)]:
            inputs, out = trial.empty_tensors(probe, backend.device)
            trial.op.fill(*inputs)
            for contender in trial.contenders:
                turn = trial.turn(
                    contender.result, f"on shape {list(probe.shape)}", None, task.rules.compile_timeout_s
                )
                with turn, contender.surroundings, suppress(Unsupported):
                    contender.call(*inputs, out=out)
