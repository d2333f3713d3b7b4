"""The scored results that one report is about, and the groups in which they may be compared."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from kernelscope.records import BASELINE, FAILURES, Case, Device, Sweep, Workload
from kernelscope.report import words
from kernelscope.report.palette import DTYPE_ORDER, in_order
from kernelscope.scoring.clocks import Clock, ranking_clock, time_by
from kernelscope.scoring.scores import Score, score_workload
from kernelscope.scoring.statistics import median_estimate

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
ReadFile = Callable[[str, str], bytes]  # a sweep's id, and a file in its folder

CPU = "cpu"
MOST_FEATURED = 8  # ops that get a section of their own, at about two pages each
# A streaming workload smaller than this many L2 caches measures the launch as much as the memory.
LARGE_IN_L2S = 4


class Setting(NamedTuple):
    """Times from different GPUs or timing modes never share a ranking."""

    gpu: str
    timing: str

    @property
    def name(self) -> str:
        return gpu_name(self.gpu) + ("" if self.timing in ("cold", "host") else f" ({self.timing})")


@dataclass
class Contest:
    """The contenders of one timing run."""

    sweep: Sweep
    workload: Workload
    scores: list[Score]
    rank_by: Clock | None = None  # in place of the sweep's own choice

    @property
    def case(self) -> Case:
        """For what the contenders share: op, dtype, shape and so on."""
        return self.scores[0].case

    @property
    def setting(self) -> Setting:
        return Setting(self.case.gpu, self.case.timing)

    @property
    def device(self) -> Device | None:
        return self.workload.environment.device if self.workload.environment else None

    @property
    def multiplies_matrices(self) -> bool:
        return bool(self.workload.work and self.workload.work.multiplies_matrices)

    @property
    def is_small(self) -> bool:
        work, cache = self.workload.work, self.device.l2_bytes if self.device else None
        moved = work.bytes if work and not work.multiplies_matrices else None
        return bool(moved and cache and moved < LARGE_IN_L2S * cache)

    @cached_property
    def has_intervals(self) -> bool:
        """A call that takes seconds gets too few samples before the time cap."""
        timings = (score.result.timing for score in self.entries.values())
        return all(timing and median_estimate(timing.samples_us).low is not None for timing in timings)

    @property
    def size(self) -> int:
        return math.prod(self.case.shape)

    @cached_property
    def problem(self) -> str:
        """The shape and the op's own parameters."""
        return words.problem(self.case.shape, self.case.params)

    @property
    def name(self) -> str:
        return f"{self.case.op} {self.case.dtype} {self.problem}".strip()

    @property
    def has_wall_times(self) -> bool:
        return all(score.wall_us for score in self.scores if score.ranked)

    @cached_property
    def clock(self) -> Clock:
        """The one that ranks these contenders. Older records have no wall times."""
        if not self.has_wall_times:
            return "device"
        return self.rank_by or ranking_clock(self.sweep.info, self.case)

    def ranked_by(self, clock: Clock) -> "Contest":
        return self if clock == self.clock else replace(self, rank_by=clock)

    @cached_property
    def entries(self) -> dict[str, Score]:
        """Each framework is represented by its fastest ranked variant."""
        ranked = grouped((s for s in self.scores if s.ranked), lambda score: score.case.framework)
        return {
            name: min(ranked[name], key=lambda s: time_by(self.clock, s) or 0) for name in in_order(ranked)
        }


@dataclass
class Study:
    sweeps: list[Sweep]
    contests: list[Contest]
    read_file: ReadFile
    # They ran source that has changed since. By sweep and key, as two sweeps may have run the same case.
    stale: Mapping[tuple[str, str], Case] = field(default_factory=dict)

    @classmethod
    def of(cls, sweeps: list[Sweep], read_file: ReadFile) -> "Study":
        contests = _latest_contests(sweeps)
        default_first = sorted(sweeps, key=lambda sweep: sweep.info.experiment != "default")
        planned = [case.op for sweep in default_first for case in sweep.info.cases]
        ops = {op: i for i, op in enumerate(dict.fromkeys(planned + [c.case.op for c in contests]))}
        dtypes = dtypes_of(contests)
        contests.sort(key=lambda c: (ops[c.case.op], dtypes.index(c.case.dtype), c.size, c.problem))
        return cls(sweeps, contests, read_file)

    def is_stale(self, contest: Contest, score: Score) -> bool:
        return (contest.sweep.info.id, score.case.key) in self.stale

    @cached_property
    def scores(self) -> list[Score]:
        return scores_of(self.contests)

    @cached_property
    def failures(self) -> list[Score]:
        return [score for score in self.scores if score.result.status in FAILURES]

    @property
    def unfinished(self) -> list[Sweep]:
        return [sweep for sweep in self.sweeps if not sweep.info.complete and sweep.info.cases]

    @cached_property
    def settings(self) -> dict[Setting, list[Contest]]:
        """The contests of each setting; first the GPU setting that timed the featured ops most."""
        groups = grouped(self.contests, lambda contest: contest.setting)

        def rank(setting: Setting) -> tuple[bool, int, int, Setting]:
            ops = [contest.case.op for contest in timed(groups[setting])]
            return setting.gpu == CPU, -sum(op in self.featured for op in ops), -len(ops), setting

        return {setting: groups[setting] for setting in sorted(groups, key=rank)}

    @cached_property
    def on_gpus(self) -> dict[Setting, list[Contest]]:
        """The timed contests of each setting that can rank kernels, which a CPU cannot."""
        return {s: timed(group) for s, group in self.settings.items() if s.gpu != CPU and timed(group)}

    @cached_property
    def featured(self) -> list[str]:
        """The ops that are discussed one by one: all of a few, or those with the most profiled workloads."""
        ops = by_op(self.contests)
        if len(ops) <= MOST_FEATURED:
            return list(ops)
        profiled = Counter(c.case.op for c in self.contests if any(s.result.profile for s in c.scores))
        chosen = dict(profiled.most_common(MOST_FEATURED))
        return [op for op in ops if op in chosen]

    def subjects(self, contests: Iterable[Contest]) -> dict[str, list[Contest]]:
        """By the name of a table's row: each featured op, then all the others as one."""
        ops = by_op(contests)
        named = {words.clipped(op, 40): group for op, group in ops.items() if op in self.featured}
        others = [op for op in ops if op not in self.featured]
        name = f"{len(others):,} {'other ' if self.featured else ''}operations"
        if others:
            named[name if len(others) > 1 else others[0]] = [c for op in others for c in ops[op]]
        return named

    def precision_subjects(self, contests: Iterable[Contest]) -> dict[str, list[Contest]]:
        """Tensor cores gain many times what a streaming op does, so no mean may hold both."""
        return self.subjects(c for c in contests if c.case.op in self.featured or not c.multiplies_matrices)

    def where(self, setting: Setting) -> str:
        """Words that name the setting after a subject, in a report that has more than one."""
        return f" on {setting.name}" if len(self.settings) > 1 else ""


def _latest_contests(sweeps: list[Sweep]) -> list[Contest]:
    """Each experiment's latest result of each case, beside the baseline that it was timed against."""
    runs = [(sweep, workload) for sweep in sweeps for workload in sweep.workloads]
    seen: set[tuple[str, str]] = set()
    contests = []
    for sweep, workload in sorted(runs, key=lambda run: run[1].measured_at, reverse=True):
        keys = [(sweep.info.experiment, result.case.key) for result in workload.results]
        if not seen.issuperset(keys):
            scores = zip(keys, score_workload(workload), strict=True)
            kept = [score for key, score in scores if key not in seen or score.case.framework == BASELINE]
            contests.append(Contest(sweep, workload, kept))
            seen.update(keys)
    return contests[::-1]


def clock_of(contests: Iterable[Contest]) -> Clock:
    """A mean over workloads needs one clock."""
    return "wall" if {contest.clock for contest in timed(contests)} == {"wall"} else "device"


def gpu_name(gpu: str) -> str:
    return gpu.replace("_", " ").upper()


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_op(contests: Iterable[Contest]) -> dict[str, list[Contest]]:
    return grouped(contests, lambda contest: contest.case.op)


def by_dtype(contests: Iterable[Contest]) -> dict[str, list[Contest]]:
    return grouped(contests, lambda contest: contest.case.dtype)


def timed(contests: Iterable[Contest]) -> list[Contest]:
    return [contest for contest in contests if contest.entries]


def largest(contests: Iterable[Contest]) -> Contest:
    """A timed one if there is any; of equally large ones, that with the most frameworks and counters."""

    def weight(contest: Contest) -> tuple[int, ...]:
        profiled = sum(score.result.profile is not None for score in contest.entries.values())
        return bool(contest.entries), contest.size, len(contest.entries), profiled

    return max(contests, key=weight)


def without_small(contests: Iterable[Contest]) -> list[Contest]:
    """Beside large streaming workloads, an op and dtype that have none count at their largest size alone."""
    kept = _preferring(contests, lambda contest: not contest.is_small)
    if all(contest.is_small or contest.multiplies_matrices for contest in timed(kept)):
        return kept
    return [
        contest
        for group in _by_op_and_dtype(kept)
        for contest in group
        if not contest.is_small or contest.size == largest(group).size
    ]


def conclusive(contests: Iterable[Contest]) -> list[Contest]:
    """What a verdict is drawn from, since one ratio without an interval leaves a mean without one."""
    return _preferring(contests, lambda contest: contest.has_intervals)


def headline(contests: Iterable[Contest]) -> list[Contest]:
    """What the highlights are drawn from."""
    return conclusive(without_small(once(contests)))


def once(contests: Iterable[Contest]) -> list[Contest]:
    """A workload that several experiments ran with the same frameworks counts once."""
    return list({(contest.name, *contest.entries): contest for contest in contests}.values())


def _preferring(contests: Iterable[Contest], is_wanted: Callable[[Contest], bool]) -> list[Contest]:
    """An op and dtype that were timed on none of the wanted workloads keep those they have."""
    kept = []
    for group in _by_op_and_dtype(contests):
        wanted = list(filter(is_wanted, group))
        kept += wanted if timed(wanted) else group
    return kept


def _by_op_and_dtype(contests: Iterable[Contest]) -> Iterable[list[Contest]]:
    return grouped(contests, lambda contest: (contest.case.op, contest.case.dtype)).values()


def distinct(contests: Iterable[Contest]) -> list[Contest]:
    """One timing run of each workload, which several experiments may share."""
    return [largest(group) for group in grouped(contests, lambda contest: contest.name).values()]


def largest_of_each_dtype(contests: Iterable[Contest]) -> list[Contest]:
    return [largest(group) for group in by_dtype(contests).values()]


def series(
    contests: Sequence[Contest], measure: Callable[[Score], Item | None]
) -> dict[str, list[Item | None]]:
    """For each framework, a figure of its entry in each contest."""
    return {
        framework: [measure(c.entries[framework]) if framework in c.entries else None for c in contests]
        for framework in timed_frameworks(contests)
    }


def scores_of(contests: Iterable[Contest]) -> list[Score]:
    return [score for contest in contests for score in contest.scores]


def frameworks_of(contests: Iterable[Contest]) -> list[str]:
    return in_order(score.case.framework for score in scores_of(contests))


def timed_frameworks(contests: Iterable[Contest]) -> list[str]:
    return in_order(framework for contest in contests for framework in contest.entries)


def dtypes_of(contests: Iterable[Contest]) -> list[str]:
    return in_order((contest.case.dtype for contest in contests), DTYPE_ORDER)


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` items, evenly spaced from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(step * (len(items) - 1) / (most - 1))] for step in range(most)]
