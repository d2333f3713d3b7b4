"""The same problem at two precisions or on two GPUs. Ratios across timing runs have no intervals."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from kernelscope.report.standings import mean
from kernelscope.report.study import Contest, grouped

FULL_PRECISION = "fp32"
REDUCED = ("tf32", "fp16", "bf16")

Pair = tuple[Contest, Contest]


def matched(
    first: Iterable[Contest], second: Iterable[Contest], key: Callable[[Contest], Hashable]
) -> list[Pair]:
    """Each contest of `second`, after the one of `first` with its key and the most frameworks in common."""
    candidates = grouped(first, key)
    pairs = []
    for contest in second:
        shared = [
            (len(c.entries.keys() & contest.entries.keys()), c) for c in candidates.get(key(contest), ())
        ]
        count, partner = max(shared, key=lambda option: option[0], default=(0, contest))
        if count:
            pairs.append((partner, contest))
    return pairs


def precision_pairs(contests: Sequence[Contest]) -> dict[str, list[Pair]]:
    """For each reduced dtype in one setting: the problems that also ran in IEEE fp32."""
    full = (contest for contest in contests if contest.case.dtype == FULL_PRECISION)
    reduced = (contest for contest in contests if contest.case.dtype in REDUCED)
    return grouped(matched(full, reduced, lambda c: (c.case.op, c.problem)), lambda pair: pair[1].case.dtype)


def speedup_across(pairs: Sequence[Pair], framework: str) -> float | None:
    """How many times as fast a framework is in the second contest of each pair as in the first."""
    scores = [(first.entries.get(framework), second.entries.get(framework)) for first, second in pairs]
    return mean(a.time_us / b.time_us for a, b in scores if a and b and a.time_us and b.time_us)
