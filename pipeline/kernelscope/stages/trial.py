"""The core: one workload's op, its contenders, and what has become of each. It knows no file or process."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from kernelscope.devices import Backend
from kernelscope.frameworks import Contender
from kernelscope.gate import Bench
from kernelscope.op import Op, Probe
from kernelscope.precision import precision_named
from kernelscope.problems import bench_for
from kernelscope.records import Result, Status, TensorInfo, Work
from kernelscope.stages.rules import Rules
from kernelscope.stages.watcher import Doing, Watcher


class Trial:
    op: Op  # set before any contender enters

    def __init__(self, results: list[Result], rules: Rules, backend: Backend, watcher: Watcher) -> None:
        """`results` has one for each case, and they are `ok` until something else is known."""
        self.results, self.rules, self.backend, self.watcher = results, rules, backend, watcher
        self.case = results[0].case
        self.precision = precision_named(self.case.dtype)
        self.timed_shape = Probe("timed shape", self.case.shape)
        self.entered: list[Contender] = []
        self.announce("while loading the op")

    @property
    def contenders(self) -> list[Contender]:
        """Those still in."""
        return [contender for contender in self.entered if contender.result.status == "ok"]

    def enter(self, result: Result, contender: Contender) -> None:
        contender.result = result
        if result.build:
            result.build.only_pytorch = contender.only_pytorch
        self.entered.append(contender)

    def announce(self, activity: str) -> None:
        self._shared_work = Doing(None, activity, self.rules.compile_timeout_s)
        self.watcher.doing(self._shared_work)

    @contextmanager
    def shared(self) -> Iterator[None]:
        """What fails within, and in no case's turn, fails for all that are still in."""
        try:
            yield
        except (Exception, SystemExit) as error:
            remaining = [result for result in self.results if result.status == "ok"]
            self._fail(remaining, self.watcher.judge(error, None), self._shared_work)

    @contextmanager
    def turn(
        self,
        result: Result,
        activity: str,
        bench: Bench | None = None,
        limit_s: float = 0,
        advice: str = "",
        may_compile: bool = False,
    ) -> Iterator[None]:
        """What fails here costs this case alone."""
        limits = (limit_s or self.rules.timeout_s, advice, self.rules.timeout_s if may_compile else None)
        self.watcher.doing(doing := Doing(result.case.key, activity, *limits))
        try:
            with self.precision.enforced(), torch.no_grad():
                yield
                self.backend.synchronize()
        except BaseException as error:
            self._fail([result], self.watcher.judge(error, result), doing)
        if bench and result.status not in ("ok", "compiled") and self.contenders:
            self.announce("while restoring the inputs")
            bench.repair()

    @contextmanager
    def first_turn(self, result: Result, activity: str, bench: Bench, advice: str = "") -> Iterator[None]:
        """A first call may take long to compile, but not to sleep or to wait for the device."""
        limit_s = self.rules.compile_timeout_s
        waiting = self.backend.waiting_idly() if self.rules.timeout_s < math.inf else nullcontext()
        with (
            self.turn(result, activity, bench, limit_s, advice, may_compile=True),
            waiting,
        ):
            yield

    def call(self, contender: Contender, bench: Bench) -> object:
        """One untimed call, which has ended on the device too when this returns."""
        with contender.surroundings:
            returned = bench.prepare(contender.call)()
        self.backend.synchronize()
        return returned

    def _fail(self, results: list[Result], judgement: tuple[Status, str], doing: Doing) -> None:
        status, cause = judgement
        for result in results:
            self.settle(result, status, cause if status == "unsupported" else doing.explain(cause))
        try:
            self.backend.synchronize()
        except RuntimeError as broken:
            self.watcher.device_lost(broken)

    def settle(self, result: Result, status: Status, reason: str) -> None:
        caveats = [each.caveat for each in self.entered if each.result is result and status == "wrong"]
        result.status, result.reason = status, "; ".join(filter(None, [reason, *caveats]))
        self.watcher.settled(result)

    def bench(self) -> Bench:
        self.announce("while making the inputs")
        return bench_for(self.op, self.precision, self.timed_shape, self.backend.device, self.rules.seed)

    def empty_tensors(self, probe: Probe, device: str | torch.device) -> tuple[tuple[Any, ...], Any]:
        """The inputs and the output, unfilled, which is enough for compiling."""
        return self.op.signature(probe.shape, self.precision).filled(lambda spec: spec.empty(device))

    def work(self) -> Work:
        op, shape = self.op, self.case.shape
        signature = op.signature(shape, self.precision)
        tensors = [
            TensorInfo(
                name=x.name, shape=x.shape, strides=x.stride, dtype=str(x.dtype).removeprefix("torch.")
            )
            for x in (*signature.inputs, *signature.outputs)
        ]
        return Work(
            bytes=op.bytes(shape, self.precision),
            flops=op.flops(shape),
            multiplies_matrices=op.multiplies_matrices,
            tensors=tuple(tensors),
            precision_policy=self.precision.policy,
        )
