"""The same problem at two precisions. These are separate timing runs, so their ratio is not paired."""

from collections.abc import Sequence

from kernelscope.report.standings import mean
from kernelscope.report.study import Contest, grouped

FULL_PRECISION = "fp32"
REDUCED = ("tf32", "fp16", "bf16")

Pair = tuple[Contest, Contest]


def precision_pairs(contests: Sequence[Contest]) -> dict[str, list[Pair]]:
    """For each reduced dtype of one op in one setting: the problems that also ran in IEEE fp32."""
    full = {contest.problem: contest for contest in contests if contest.case.dtype == FULL_PRECISION}
    pairs = [(full[c.problem], c) for c in contests if c.case.dtype in REDUCED and c.problem in full]
    usable = [(wide, narrow) for wide, narrow in pairs if wide.entries.keys() & narrow.entries.keys()]
    return grouped(usable, lambda pair: pair[1].case.dtype)


def speedup_by_precision(pairs: Sequence[Pair], framework: str) -> float | None:
    """How many times as fast a framework is in the second contest of each pair as in the first."""
    scores = [(first.entries.get(framework), second.entries.get(framework)) for first, second in pairs]
    return mean(a.time_us / b.time_us for a, b in scores if a and b and a.time_us and b.time_us)
