"""Stage 2: the contenders take turns, by the device's clock and then by the wall's. Every call is checked."""

import time
from collections import defaultdict
from contextlib import suppress
from statistics import median
from typing import Literal

import torch

from kernelscope.errors import WrongResult
from kernelscope.frameworks import Contender
from kernelscope.gate import Bench
from kernelscope.gate.windows import bytes_needed
from kernelscope.records import Conditions, Timing
from kernelscope.scoring.statistics import median_estimate, paired_speedup
from kernelscope.stages.authorship import note_launches
from kernelscope.stages.modes import MODES, Cold, Rounds
from kernelscope.stages.rules import BY_WALL
from kernelscope.stages.trial import Trial

LAUNCHES, LAUNCHING_S = 15, 0.1  # at most, for the launch overhead
WALL_NOISE_TARGET = 0.005  # the host jitters more than the device
HOST_MATTERS_S = 0.02  # in a longer call, cold caches on the host hardly show
WALL_S = 0.5  # once the wall clock has its least number of rounds, it takes no more after this long
LEAST_WALL_PASSES = 2  # three such rounds are the fewest samples that give an interval
Stop = Literal["noise_target", "time_cap", "round_count"]


class Timer:
    def __init__(self, trial: Trial, bench: Bench) -> None:
        self.trial, self.bench, self.config = trial, bench, trial.rules.timing
        # A mode of the user's own, in conf/timing/, is cold.
        mode = MODES.get(trial.case.timing.removesuffix(BY_WALL), Cold)
        self.mode, self.is_by_wall = mode(trial, bench), trial.case.timing.endswith(BY_WALL)
        self.rounds: Rounds = defaultdict(list)
        self.wall_rounds: Rounds = defaultdict(list)
        self.overheads: dict[Contender, float] = {}

    def run(self) -> None:
        config, start = self.config, time.monotonic()
        calls_s = [each.long_call_s or self._warm_up(each) for each in self.trial.contenders]
        rounds_allowed = config.time_cap_s / config.min_rounds / max(sum(calls_s), 1e-9)
        passes = max(1, min(config.passes, int(rounds_allowed)))
        stop = self._time_on_the_device(passes, start)
        self._time_by_the_wall(passes, calls_s)
        for contender in self.trial.contenders:
            assert stop
            self._record(contender, stop)

    def _time_on_the_device(self, passes: int, start: float) -> Stop | None:
        done, round_s, stop = 0, 0.0, None
        while self.trial.contenders and not stop:
            # Decided ahead, so that the last call can be checked in full.
            stop = self._stop_after(done + 1, time.monotonic() - start + 2 * round_s, passes)
            began = time.monotonic()
            samples = self.mode.round(passes, is_last=bool(stop))
            for contender in self.trial.contenders:
                self.rounds[contender].append(samples[contender])
                with self.trial.turn(contender.result, "while being timed"):
                    if not all(samples[contender]):
                        raise WrongResult("a call did no work on the device")
            done, round_s = done + 1, time.monotonic() - began
        return stop

    def _stop_after(self, rounds: int, seconds_after_another: float, passes: int) -> Stop | None:
        config = self.config
        if rounds < config.min_rounds:
            return None
        if passes < config.passes:
            return "time_cap"
        if self.mode.stops_early or rounds >= config.max_rounds:
            return "round_count"
        if self._noise(self.rounds) <= config.noise_target:
            return "noise_target"
        return "time_cap" if seconds_after_another > config.time_cap_s else None

    def _time_by_the_wall(self, device_passes: int, calls_s: list[float]) -> None:
        if self.trial.backend.emulates or self.is_by_wall:  # one clock is both
            self.wall_rounds = self.rounds
            return
        if self.mode.traced_wall_rounds and all(each.long_call_s for each in self.trial.contenders):
            self.wall_rounds = self.mode.traced_wall_rounds  # the tracer's microseconds do not show in these
            return
        end, decoy = time.monotonic() + WALL_S, self._decoy(calls_s)
        # Long calls get half as many passes, since the host's jitter is a small part of them.
        affordable = int(WALL_S / self.config.min_rounds / max(2 * sum(calls_s), 1e-9))
        passes = min(device_passes, max(LEAST_WALL_PASSES, device_passes // 2, affordable))
        for done in range(1, self.config.max_rounds + 1):
            if not self.trial.contenders or (samples := self.mode.wall_round(passes, decoy)) is None:
                return
            for contender in self.trial.contenders:
                self.wall_rounds[contender].append(samples[contender])
            is_enough = time.monotonic() > end or self._noise(self.wall_rounds) <= WALL_NOISE_TARGET
            if done >= self.config.min_rounds and is_enough:
                return

    def _decoy(self, calls_s: list[float]) -> Bench | None:
        trial = self.trial
        needed = bytes_needed(trial.op, trial.timed_shape, trial.precision)
        if min(calls_s, default=0) < HOST_MATTERS_S and 4 * needed < trial.backend.description.memory_bytes:
            with suppress(torch.OutOfMemoryError):
                return self.bench.decoy()
        return None

    def _noise(self, rounds: Rounds) -> float:
        """Of the ratios to the first contender, in which a drifting clock cancels."""
        flat = [[sample for samples in rounds[each] for sample in samples] for each in self.trial.contenders]
        estimates = [paired_speedup(flat[0], other) for other in flat[1:]] or map(median_estimate, flat)
        return max((estimate.relative_half_width for estimate in estimates), default=0)

    def _warm_up(self, contender: Contender) -> float:
        """Also measures the host's share of a call, away from the tracer. Returns a call's wall time."""
        bench, wall_s, host_s = self.bench, 0.0, []
        with self.trial.turn(contender.result, "while warming up", bench):
            with contender.surroundings:
                call, start = bench.prepare(contender.call), time.perf_counter()
                call()
                self.trial.backend.synchronize()
                wall_s = time.perf_counter() - start
                # Back to back, as in a program. After a wait, a launch finds the host's caches cold.
                for _ in range(min(LAUNCHES, 1 + int(LAUNCHING_S / wall_s))):
                    returned = None
                    call = bench.prepare(contender.call) if bench.prepares_every_call else call
                    start = time.perf_counter()
                    returned = call()
                    host_s.append(time.perf_counter() - start)
            self.trial.backend.synchronize()
            bench.check_timed(returned, every_element=False)
            self.overheads[contender] = median(host_s) * 1e6
        return wall_s

    def _record(self, contender: Contender, stop: Stop) -> None:
        result = contender.result
        result.checks.append(
            "every timed call, on new inputs and a poisoned output; the last in every element"
        )
        if contender.emulated:
            result.checks.append("run in an emulator, so not timed")
            return
        if contender in self.mode.kernels:
            note_launches(contender, self.mode.kernels[contender])
        if self.is_by_wall:
            result.flags.append("timed by the wall clock, launches included, since CUPTI lost its records")
        meter = self.mode.meters[contender]
        result.timing = Timing(
            rounds_us=self.rounds[contender],
            stopped_by=stop,
            launch_overhead_us=None if self.trial.backend.emulates else self.overheads.get(contender),
            joules_per_call=meter.joules_per_call,
            joules_readings=meter.readings,
            mean_power_w=meter.mean_power_w,
            conditions=_extremes(self.mode.conditions) if self.mode.conditions else None,
            wall_rounds_us=self.wall_rounds[contender],
        )


def _extremes(seen: list[Conditions]) -> Conditions:
    def span(clock: str) -> tuple[int, int] | None:
        values = [mhz for conditions in seen for mhz in getattr(conditions, clock) or ()]
        return (min(values), max(values)) if values else None

    return Conditions(
        sm_clock_mhz=span("sm_clock_mhz"),
        memory_clock_mhz=span("memory_clock_mhz"),
        max_power_w=max((c.max_power_w for c in seen if c.max_power_w), default=None),
        throttle_reasons=tuple(sorted({reason for c in seen for reason in c.throttle_reasons})),
        other_processes=max((c.other_processes for c in seen if c.other_processes is not None), default=None),
        power_limit_w=max((c.power_limit_w for c in seen if c.power_limit_w), default=None),
    )
