"""fast_p, after KernelBench: the share of all problems that a set of solutions gets right, p times faster."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelscope.analysis.latest import in_time_order
from kernelscope.errors import WEAK
from kernelscope.records import BASELINE, NEVER_LAUNCHED, USER, Case, Result, Sweep, digest
from kernelscope.scoring.clocks import Clock, ranking_clock, samples_by
from kernelscope.scoring.names import workload_title
from kernelscope.scoring.scores import Score
from kernelscope.scoring.statistics import SAME_WITHIN, paired_speedup

THRESHOLDS = (0, 1, 2)
COMPILED = "torch_compile"


class Judgement(NamedTuple):
    is_right: bool = False
    speedup: float | None = None

    def counts_at(self, p: float) -> bool:
        return self.is_right and (not p or (self.speedup or 0) > p)


@dataclass(frozen=True)
class Attempt:
    """One set's solution to one problem."""

    case: Case
    score: Score | None = None  # None where the sweep has not come to it
    clock: Clock = "wall"

    @property
    def result(self) -> Result | None:
        return self.score.result if self.score else None

    @property
    def problem(self) -> str:
        return workload_title(self.case)

    def by_gate(self, baseline: str) -> Judgement:
        """The speed-up is the least that the samples support, so that noise does not beat the baseline."""
        if not (self.score and self.score.result.status == "ok"):
            return Judgement()
        timings = [result.timing for result in (self.rival(baseline), self.result) if result]
        samples = [samples_by(self.clock, timing) for timing in timings if timing]
        if not (self.score.ranked and len(samples) == 2 and all(samples)):
            return Judgement(True)
        speedup = paired_speedup(*samples)
        return Judgement(True, (speedup.low or speedup.value) / (1 + SAME_WITHIN))

    def by_suite(self, baseline: str) -> Judgement:
        own, other = (result and result.suite_check for result in (self.result, self.rival(baseline)))
        if not (own and own.passed):
            return Judgement()
        return Judgement(
            True, other.time_us / own.time_us if other and other.time_us and own.time_us else None
        )

    def rival(self, framework: str) -> Result | None:
        results = self.score.workload.results if self.score else ()
        return next((result for result in results if result.case.framework == framework), None)

    @property
    def disagreement(self) -> str | None:
        """The reason of the one that rejects it."""
        result = self.result
        if not (result and (check := result.suite_check)) or check.passed == (result.status == "ok"):
            return None
        return (result.reason if check.passed else check.reason) or ""

    @property
    def passed_a_weak_problem(self) -> bool:
        return bool((result := self.result) and result.status == "ok" and WEAK in result.flags)

    @property
    def only_calls_pytorch(self) -> bool:
        result = self.result
        if not (result and result.build):
            return False
        return bool(result.build.only_pytorch) or any(
            flag.startswith(NEVER_LAUNCHED) for flag in result.flags
        )


@dataclass(frozen=True)
class SolutionSet:
    name: str
    dtype: str
    gpu: str
    timing: str
    attempts: list[Attempt]

    def judgements(self, baseline: str = BASELINE, by_suite: bool = False) -> list[Judgement]:
        return [(each.by_suite if by_suite else each.by_gate)(baseline) for each in self.attempts]

    def fast_p(self, baseline: str = BASELINE, by_suite: bool = False) -> dict[str, float] | None:
        """None where that baseline was not swept, or that rule never ran."""
        has_rule = any(each.result and each.result.suite_check for each in self.attempts)
        if (by_suite and not has_rule) or (
            baseline != BASELINE and not any(x.rival(baseline) for x in self.attempts)
        ):
            return None
        judgements = self.judgements(baseline, by_suite)
        return {str(p): share_at(p, judgements) for p in THRESHOLDS}

    def by_problem_set(self) -> dict[str, "SolutionSet"]:
        groups: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in self.attempts:
            groups[attempt.case.problem_set].append(attempt)
        return {
            name: SolutionSet(self.name, self.dtype, self.gpu, self.timing, groups[name]) for name in groups
        }


def share_at(p: float, judgements: Sequence[Judgement]) -> float:
    return sum(each.counts_at(p) for each in judgements) / len(judgements)


def solution_sets(sweeps: Sequence[Sweep]) -> list[SolutionSet]:
    """The latest result of each problem counts. One that was planned and has none counts as unsolved."""
    attempts = [Attempt(case) for sweep in sweeps for case in sweep.info.cases]
    attempts += [
        Attempt(x.score.case, x.score, ranking_clock(x.sweep.info, x.score.case))
        for x in in_time_order(sweeps)
    ]
    sets: dict[tuple[str, str, str, str], dict[str, Attempt]] = defaultdict(dict)
    for attempt in attempts:
        if (case := attempt.case).framework == USER and case.defined_by in ("kernelbench", "gpumode"):
            problem = digest(case.problem_set, case.op.rpartition("/")[2], case.params)
            # A problem that fell back to the wall clock stays in its set.
            sets[case.variant, case.dtype, case.gpu, case.timing.removesuffix("_wall")][problem] = attempt
    return [SolutionSet(*terms, list(sets[terms].values())) for terms in sorted(sets)]
