"""The baseline of a claim against PyTorch: the faster of eager and compiled, on each workload."""

from collections.abc import Sequence
from dataclasses import replace

from kernelscope.analysis.fast_p import COMPILED
from kernelscope.records import BASELINE
from kernelscope.report.standings import CUBLAS_OPS, speedup_over
from kernelscope.report.study import Contest
from kernelscope.scoring.clocks import Clock, time_by
from kernelscope.scoring.scores import Score
from kernelscope.scoring.statistics import Estimate, verdict

MODES = {BASELINE: "eager", COMPILED: "compiled"}


def baseline_of(contest: Contest, clock: Clock = "device") -> Score | None:
    ran = (contest.entries[framework] for framework in MODES if framework in contest.entries)
    return min(ran, key=lambda score: time_by(clock, score) or 0, default=None)


def over_baseline(contest: Contest, score: Score, clock: Clock = "device") -> Estimate | None:
    baseline = baseline_of(contest, clock)
    if baseline and score.ranked and (clock == "device" or contest.has_wall_times):
        return speedup_over(score, baseline, clock)
    return None


def has_compiled(contests: Sequence[Contest]) -> bool:
    return any(COMPILED in contest.entries for contest in contests)


def without_compiled(contest: Contest) -> Contest:
    return replace(contest, scores=[score for score in contest.scores if score.case.framework != COMPILED])


def baseline_mode(contests: Sequence[Contest], clock: Clock = "device") -> str:
    """Which was shown to be the faster: "eager", "compiled", "compiled on 2 of 3", or "both alike"."""
    leaders = [
        _leader(contest, score, clock) for contest in contests if (score := baseline_of(contest, clock))
    ]
    for framework in (COMPILED, BASELINE):
        if count := leaders.count(framework):
            return MODES[framework] + f" on {count:,} of {len(leaders):,}" * (count < len(leaders))
    return "both alike" if leaders else ""


def _leader(contest: Contest, baseline: Score, clock: Clock) -> str | None:
    """Where both call the same library, either comes first by chance."""
    (other,) = (contest.entries.get(name) for name in MODES if name != baseline.case.framework)
    if other and (clock == "device" or contest.has_wall_times):
        return baseline.case.framework if verdict(speedup_over(baseline, other, clock)) == "faster" else None
    return baseline.case.framework


def baseline_name(contests: Sequence[Contest]) -> str:
    if has_compiled(contests):
        return "the faster of eager and compiled PyTorch"
    return "cuBLAS" if {contest.case.op for contest in contests} <= CUBLAS_OPS else "eager PyTorch"
