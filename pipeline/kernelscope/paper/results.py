"""The one selection of workloads behind the first page, the sections and the README."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kernelscope.paper.families import FAMILIES, Family, family_of
from kernelscope.report.baselines import baseline_of, has_compiled, over_baseline, without_compiled
from kernelscope.report.standings import combined, meetings
from kernelscope.report.study import Contest, Key, Study, conclusive, grouped, without_small
from kernelscope.scoring.clocks import Clock
from kernelscope.scoring.statistics import Estimate, verdict

LANGUAGES = ("cuda", "triton", "helion")
NOTABLE = 1.05  # a smaller ratio would hardly decide a choice


def is_notable(ratio: Estimate) -> bool:
    return ratio.value >= NOTABLE and verdict(ratio) == "faster"


def languages_of(contest: Contest) -> tuple[str, ...]:
    return tuple(name for name in LANGUAGES if name in contest.entries)


@dataclass
class Comparison:
    """One kind of work on one GPU. The same languages, and a baseline, are ranked on all its workloads."""

    family: Family
    gpu: str
    contests: list[Contest]

    @property
    def languages(self) -> tuple[str, ...]:
        return languages_of(self.contests[0])

    def only(self, is_wanted: Callable[[Contest], bool]) -> "Comparison | None":
        kept = list(filter(is_wanted, self.contests))
        return replace(self, contests=kept) if kept else None

    def split(self, key: Callable[[Contest], Key]) -> dict[Key, "Comparison"]:
        return {name: replace(self, contests=part) for name, part in grouped(self.contests, key).items()}

    def each(self, framework: str, clock: Clock = "device") -> list[Estimate]:
        """Its speed-up over the baseline on each workload."""
        ran = (contest for contest in self.contests if framework in contest.entries)
        return [found for c in ran if (found := over_baseline(c, c.entries[framework], clock))]

    def speedups_by(self, clock: Clock) -> dict[str, Estimate]:
        return {name: found for name in self.languages if (found := combined(self.each(name, clock)))}

    @cached_property
    def speedups(self) -> dict[str, Estimate]:
        return self.speedups_by("device")

    @cached_property
    def wall_speedups(self) -> dict[str, Estimate]:
        return self.speedups_by("wall")

    @cached_property
    def fastest(self) -> str:
        return max(self.languages, key=lambda name: self.speedups[name].value)

    @cached_property
    def lags(self) -> dict[str, Estimate]:
        """How many times as long as the fastest each language takes."""
        return {
            name: lag
            for name in self.languages
            if (lag := combined(meetings(self.contests, self.fastest, name)))
        }

    @property
    def slowest(self) -> str:
        return max(self.lags, key=lambda name: self.lags[name].value)

    @property
    def gap(self) -> Estimate:
        return self.lags[self.slowest]

    @property
    def front(self) -> list[str]:
        """The fastest, and whatever cannot be shown to be slower."""
        return [name for name, lag in self.lags.items() if verdict(lag) != "faster"]


def split_on_each_gpu(
    by_gpu: Mapping[str, Comparison], key: Callable[[Contest], Key]
) -> dict[Key, dict[str, Comparison]]:
    """By key, and then by GPU."""
    parts: dict[Key, dict[str, Comparison]] = {}
    for gpu, comparison in by_gpu.items():
        for name, part in comparison.split(key).items():
            parts.setdefault(name, {})[gpu] = part
    return parts


@dataclass
class Results:
    study: Study
    runs: dict[str, list[Contest]]  # of cold timing, by GPU; first the GPU that ran the most kinds of work
    families: dict[Family, dict[str, Comparison]]  # by GPU, on the same workloads

    @classmethod
    def of(cls, study: Study) -> "Results":
        cold = {s.name: contests for s, contests in study.on_gpus.items() if s.timing == "cold"}
        sorted_in = {gpu: grouped(filter(_is_comparable, runs), family_of) for gpu, runs in cold.items()}
        gpus = sorted(cold, key=lambda gpu: (-len(sorted_in[gpu]), gpu))
        families = {
            family: _on_shared_workloads(family, candidates)
            for family in FAMILIES
            if (candidates := {gpu: sorted_in[gpu][family] for gpu in gpus if family in sorted_in[gpu]})
        }
        return cls(study, {gpu: cold[gpu] for gpu in gpus}, families)

    @property
    def gpus(self) -> list[str]:
        return list(self.runs)

    @cached_property
    def leading(self) -> dict[Family, Comparison]:
        """Each kind of work on the first GPU that ran it. The text quotes these."""
        return {family: next(iter(by_gpu.values())) for family, by_gpu in self.families.items()}

    def has_changed(self, comparison: Comparison) -> bool:
        """Whether a language's kernel for that work is no longer the one that was measured."""
        runs = (
            (contest, contest.entries[name])
            for contest in comparison.contests
            for name in comparison.languages
        )
        return any(self.study.is_stale(*run) for run in runs)

    def where(self, comparison: Comparison) -> str:
        """Names the GPU where it is not the one that the text is about."""
        return "" if comparison.gpu == self.gpus[0] else f" on {comparison.gpu}"

    def name(self, comparison: Comparison) -> str:
        return comparison.family.name + self.where(comparison)


def _is_comparable(contest: Contest) -> bool:
    return bool(languages_of(contest) and baseline_of(contest))


def _completeness(contests: Sequence[Contest]) -> tuple[int, ...]:
    first = contests[0]
    return len(languages_of(first)), has_compiled([first]), len(contests)


def _best_runs(contests: list[Contest]) -> dict[str, Contest]:
    """By workload: the run with the most to compare, and of those the one with counters, or the latest."""

    def merit(contest: Contest) -> tuple[float, ...]:
        profiled = any(score.result.profile for score in contest.scores)
        return *_completeness([contest]), contest.has_wall_times, profiled, contest.workload.measured_at

    runs = [max(group, key=merit) for group in grouped(contests, lambda contest: contest.name).values()]
    alike = grouped(runs, lambda contest: (languages_of(contest), has_compiled([contest])))
    return {contest.name: contest for contest in max(alike.values(), key=_completeness)}


def _on_shared_workloads(family: Family, candidates: dict[str, list[Contest]]) -> dict[str, Comparison]:
    """A further GPU joins where it ran at least half of the workloads, and the rest are then left out."""
    first, *others = candidates
    runs = {first: _best_runs(candidates[first])}
    is_eager = not has_compiled(list(runs[first].values()))  # then the others get that baseline too
    for gpu in others:
        runs[gpu] = _best_runs([without_compiled(c) if is_eager else c for c in candidates[gpu]])
    names = [contest.name for contest in conclusive(without_small(runs[first].values()))]
    languages, joined = languages_of(runs[first][names[0]]), [first]
    for gpu in others:
        shared = [name for name in names if name in runs[gpu] and languages_of(runs[gpu][name]) == languages]
        if 2 * len(shared) >= len(names):
            names, joined = shared, [*joined, gpu]
    return {gpu: Comparison(family, gpu, [runs[gpu][name] for name in names]) for gpu in joined}
