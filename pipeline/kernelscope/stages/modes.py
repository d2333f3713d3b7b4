"""The ways of taking a round of samples: one class for each value of `timing=`."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from kernelscope.devices import Stopwatch
from kernelscope.errors import RecordsLost, Unsupported
from kernelscope.frameworks import Contender
from kernelscope.gate import Bench
from kernelscope.records import Conditions
from kernelscope.stages.energy import READINGS, EnergyMeter
from kernelscope.stages.rules import BY_WALL
from kernelscope.stages.trial import Trial

BURST_S = 0.05  # between sustained samples; the power controller reacts more slowly than this
Samples = dict[Contender, list[float]]
Rounds = dict[Contender, list[list[float]]]
Schedule = Iterator[tuple[Contender, bool]]  # who is next, and whether all of that call is checked


class Cold:
    """A pass calls each contender once, in a shuffled order, on new data and from a cold cache."""

    stops_early = False  # after the least number of rounds, whatever the noise

    def __init__(self, trial: Trial, bench: Bench) -> None:
        self.trial, self.bench = trial, bench
        self.is_untraced = trial.case.timing.endswith(BY_WALL)
        self.conditions: list[Conditions] = []
        self.meters: dict[Contender, EnergyMeter] = defaultdict(EnergyMeter)
        self.kernels: dict[Contender, Sequence[str]] = {}  # of each one's last traced call
        self.traced_wall_rounds: Rounds = defaultdict(list)  # the wall times of the device's samples
        self._order = random.Random()
        self._calls: dict[Contender, int] = defaultdict(int)

    def round(self, passes: int, is_last: bool) -> Samples:
        return self._on_the_device(self._schedule(passes, is_last))

    def _on_the_device(self, schedule: Schedule) -> Samples:
        by_wall = self.trial.backend.wall_stopwatch() if self.is_untraced else None
        samples = self._laps(by_wall or self.trial.backend.stopwatch(), schedule)
        if any(any(samples[each]) and not all(samples[each]) for each in self.trial.contenders):
            raise RecordsLost("the trace lacks the kernels of a call whose result was right")
        return samples

    def wall_round(self, passes: int, decoy: Bench | None) -> Samples | None:
        """None where the device has no such clock."""
        if (stopwatch := self.trial.backend.wall_stopwatch()) is None:
            return None
        return self._laps(stopwatch, self._schedule(passes, is_last=False), decoy)

    def _laps(
        self, stopwatch: AbstractContextManager[Stopwatch], schedule: Schedule, decoy: Bench | None = None
    ) -> Samples:
        lapped: list[Contender] = []
        self.trial.announce("while starting the timer")
        with stopwatch as watch:
            for contender, every_element in schedule:
                self._calls[contender] += 1
                activity = f"on timed call {self._calls[contender]}, with new inputs"
                with self.trial.turn(contender.result, activity, self.bench):
                    returned = self._timed_call(contender, watch, lapped, decoy)
                    self.bench.check_timed(returned, every_element)
                    del returned
            self.trial.announce("while reading the timer")
        self.kernels |= dict(zip(lapped, watch.kernels, strict=False))
        for contender, samples in _by_contender(lapped, watch.wall_times_us).items():
            self.traced_wall_rounds[contender].append(samples)
        return _by_contender(lapped, watch.times_us)

    def _timed_call(
        self, contender: Contender, watch: Stopwatch, lapped: list[Contender], decoy: Bench | None
    ) -> object:
        with contender.surroundings:
            if decoy:  # in a program's loop, a launch finds its code in the host's caches
                decoy.prepare(contender.call)()
            call = self.bench.prepare(contender.call)
            lapped.append(contender)
            with watch.lap():
                return call()

    def _schedule(self, passes: int, is_last: bool) -> Schedule:
        """Those who drop out are not called again."""
        for number in range(passes):
            if self.trial.contenders:
                self._refill(every_element := is_last and number == passes - 1)
                yield from ((contender, every_element) for contender in self._shuffled())

    def _shuffled(self) -> list[Contender]:
        return self._order.sample(self.trial.contenders, len(self.trial.contenders))

    def _refill(self, every_element: bool) -> None:
        self.trial.announce("while refilling the inputs")
        if seen := self.trial.backend.conditions():
            self.conditions.append(seen)
        self.bench.refill(every_element)


def _by_contender(lapped: list[Contender], times_us: Sequence[float]) -> Samples:
    samples: Samples = defaultdict(list)
    for contender, time_us in zip(lapped, times_us, strict=False):
        samples[contender].append(time_us)
    return samples


class Host(Cold):
    """On a CPU, where the host's clock is the only one, and times are a rough guide."""

    stops_early = True


class Graph(Cold):
    """Each call is captured in a CUDA graph, as a server would run it, and the graph's replays are timed."""

    def __init__(self, trial: Trial, bench: Bench) -> None:
        super().__init__(trial, bench)
        for contender in trial.contenders:
            with trial.turn(contender.result, "while being captured in a CUDA graph", bench):
                with contender.surroundings:
                    replay = trial.backend.captured(bench.prepare(contender.call))
                contender.call = lambda *inputs, out, replay=replay: replay()


class DoBench(Cold):
    """Triton's timer, after a round of cold calls that are checked and whose times are dropped."""

    def round(self, passes: int, is_last: bool) -> Samples:
        from triton.testing import do_bench

        self.is_untraced = True
        super().round(passes, is_last)
        samples: Samples = defaultdict(list)
        for contender, _ in self._schedule(passes, is_last=False):
            with self.trial.turn(contender.result, "under do_bench", self.bench), contender.surroundings:
                if self.bench.prepares_every_call:
                    raise Unsupported("do_bench repeats a call without restoring the inputs that it changes")
                call = self.bench.prepare(contender.call)
                samples[contender].append(1e3 * do_bench(call, return_mode="median"))
        return samples


class Sustained(Cold):
    """Each contender runs alone until its power settles, and is timed between bursts."""

    def round(self, passes: int, is_last: bool) -> Samples:
        """Energy is read in several rounds, so that the GPU warms up under all contenders alike."""
        timing = self.trial.rules.timing
        samples: Samples = defaultdict(list)
        for contender in self._shuffled():
            # Restoring the inputs would count too.
            is_metered = self.meters[contender].wants_more and not self.bench.prepares_every_call
            self._keep_busy(contender, timing.settle_s, is_metered * math.ceil(READINGS / timing.min_rounds))
            alone = self._between_bursts(contender, passes, is_last)
            samples[contender] = self._on_the_device(alone)[contender]
        return samples

    def _between_bursts(self, contender: Contender, passes: int, is_last: bool) -> Schedule:
        for number in range(passes):
            every_element = is_last and number == passes - 1
            if contender.result.status == "ok":
                self._keep_busy(contender, BURST_S)
                self._refill(every_element)
            if contender.result.status == "ok":
                yield contender, every_element

    def _keep_busy(self, contender: Contender, seconds: float, readings: int = 0) -> None:
        with self.trial.turn(contender.result, "under sustained load", self.bench), contender.surroundings:
            call, end = self._paced(self.bench.repeatable(contender.call)), time.perf_counter() + seconds
            while time.perf_counter() < end:
                call()
            for _ in range(readings):
                self.meters[contender].read(self.trial.backend, call)

    def _paced(self, call: Callable[[], object]) -> Callable[[], None]:
        """It now and then waits for the device, so that the queue stays short but seldom empty."""
        batch, waiting, since = 1, 0, time.perf_counter()

        def paced() -> None:
            nonlocal batch, waiting, since
            call()
            if (waiting := waiting + 1) >= batch:
                self.trial.backend.synchronize()
                now = time.perf_counter()
                batch, waiting, since = max(1, int(batch * BURST_S / 2 / (now - since))), 0, now

        return paced


MODES = {"cold": Cold, "host": Host, "graph": Graph, "do_bench": DoBench, "sustained": Sustained}
