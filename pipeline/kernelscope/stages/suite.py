"""A second verdict, by the problem set's own rule. It runs after ours, and changes no status."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any

import torch

from kernelscope.errors import Unsupported
from kernelscope.frameworks import Contender
from kernelscope.gate.buffers import SpentOutputs
from kernelscope.problems.function import Runner
from kernelscope.problems.gpumode import GpuModeTask
from kernelscope.problems.kernelbench import KernelBenchProblem
from kernelscope.problems.suite_rule import SuiteTest, pytorch_defaults
from kernelscope.records import BASELINE, SuiteCheck
from kernelscope.signature import tensors_in
from kernelscope.stages.trial import Trial
from kernelscope.toolchain.emulation import Emulation, watching

ACTIVITY = "under the problem set's own rule"
TIMING_S = 0.1  # for each contender


def check(trial: Trial) -> None:
    """Those that we rejected take part too, since the set's rule may accept them."""
    if not isinstance(op := trial.op, KernelBenchProblem | GpuModeTask):
        return
    entered = {each.result.case.key: each for each in trial.entered}
    for result in trial.results:
        if result.status == "error" and result.case.key not in entered:
            result.suite_check = SuiteCheck(passed=False, reason=result.reason)
    contenders = [
        each
        for each in entered.values()
        if isinstance(each.call, Runner) and each.result.status != "unsupported"
    ]
    suite = SuiteRun(trial, contenders)
    try:
        for test in _announced(trial, op.suite_tests()) if contenders else ():
            suite.run(test)
    except Exception as error:  # the reference's, and no contender's
        for contender in contenders:
            contender.result.checks.append(f"skipped the problem set's own rule: {_summary(error)}")
        return
    suite.finish()


class SuiteRun:
    def __init__(self, trial: Trial, contenders: list[Contender]) -> None:
        self.trial, self._spent = trial, SpentOutputs()
        self._faults: dict[Contender, str | None] = dict.fromkeys(contenders)

    def run(self, test: SuiteTest) -> None:
        self._draw = test.draw
        for contender in [each for each, fault in self._faults.items() if not fault]:
            with self._turn(contender, test.name):
                arguments, emulation = test.draw(), Emulation()
                with watching(emulation, self.trial.backend.emulates), contender.surroundings:
                    returned = _function_of(contender)(*arguments)
                self.trial.backend.synchronize()
                contender.emulated |= emulation.was_tried
                self._spent.add(tensors_in((returned, arguments)))
                if fault := test.fault(returned):
                    self._faults[contender] = f"{test.name}: {fault}"
                del arguments, returned
            self._spent.release()

    def finish(self) -> None:
        """The baseline is timed even if it fails against itself, as a model with dropout does."""
        for contender, fault in list(self._faults.items()):
            time_us = None
            if (not fault or contender.result.case.framework == BASELINE) and not contender.emulated:
                with self._turn(contender, "while being timed"):
                    time_us = self._mean_us(contender)
            if contender in self._faults:
                fault = self._faults[contender]
                contender.result.suite_check = SuiteCheck(passed=not fault, reason=fault, time_us=time_us)

    def _mean_us(self, contender: Contender) -> float:
        """Of unchecked calls on the same data, from a cold cache and with their launches."""
        backend, config, arguments = self.trial.backend, self.trial.rules.timing, self._draw()
        function, end = _function_of(contender), time.monotonic() + TIMING_S
        with backend.wall_stopwatch() or backend.stopwatch() as watch, contender.surroundings:
            function(*arguments)  # a warm-up
            for _ in range(config.passes * config.min_rounds):
                with watch.lap():
                    function(*arguments)
                if time.monotonic() > end:
                    break
        return fmean(watch.times_us)

    @contextmanager
    def _turn(self, contender: Contender, name: str) -> Iterator[None]:
        limit_s = self.trial.rules.compile_timeout_s  # with other flags, torch.compile starts over
        with self.trial.turn(contender.result, ACTIVITY, limit_s=limit_s), pytorch_defaults():
            try:
                yield
            except (Unsupported, torch.OutOfMemoryError) as obstacle:
                contender.result.checks.append(f"skipped the problem set's own rule: {_summary(obstacle)}")
                del self._faults[contender]
            except (Exception, SystemExit) as error:
                self._faults[contender] = f"{name}: {_summary(error)}"


def _announced(trial: Trial, tests: Iterator[SuiteTest]) -> Iterator[SuiteTest]:
    """Making a test runs the reference, in no contender's turn."""
    while True:
        trial.announce(ACTIVITY)
        with trial.precision.enforced(), pytorch_defaults(), torch.no_grad():
            test = next(tests, None)
        if test is None:
            return
        yield test


def _function_of(contender: Contender) -> Callable[..., Any]:
    runner = contender.call
    assert isinstance(runner, Runner)
    return runner.as_built or runner.function


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]:.200}"
