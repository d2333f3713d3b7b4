"""The second half of the question on shapes: what does the host's work change?"""

from collections.abc import Iterable
from statistics import median

from kernelscope.paper.answer import Answer, Parts, names
from kernelscope.paper.families import LLM
from kernelscope.paper.results import LANGUAGES, NOTABLE, Comparison, Results
from kernelscope.records import BASELINE
from kernelscope.report import words
from kernelscope.report.baselines import MODES, baseline_name
from kernelscope.report.charts.rows import Panel, row_chart
from kernelscope.report.document import Figure
from kernelscope.report.palette import look
from kernelscope.report.study import Contest
from kernelscope.scoring.scores import Score
from kernelscope.scoring.statistics import verdict


def answer(results: Results) -> Answer:
    timed = list(filter(None, map(_with_wall_times, results.leading.values())))
    llm = results.leading.get(LLM)
    parts: Parts = {
        "launches": _launches(llm) if llm else None,
        "changes": words.sentences(_most_hindered(results, timed), _favoured(results, timed)),
        "clocks": _figure(results, timed),
    }
    return Answer(_fallen_behind(results, timed) if timed else "", parts)


def unmeasured(llm: Comparison | None) -> str:
    return words.sentences("We took no wall times.", _launch_bound(llm) if llm else None)


def _with_wall_times(comparison: Comparison) -> Comparison | None:
    return comparison.only(lambda contest: contest.has_wall_times)


def _launch_us(score: Score) -> float:
    return (score.result.timing.launch_overhead_us if score.result.timing else None) or 0


def median_launches_us(contests: list[Contest], frameworks: Iterable[str]) -> dict[str, float]:
    times = {
        name: [us for c in contests if name in c.entries and (us := _launch_us(c.entries[name]))]
        for name in frameworks
    }
    return {name: median(found) for name, found in times.items() if found}


def _launches(comparison: Comparison) -> str | None:
    medians = median_launches_us(comparison.contests, (*MODES, *comparison.languages))
    each = [f"{words.duration(us)} for {look(name).name}" for name, us in medians.items()]
    return (
        f"On inference GEMM the host’s median time to launch a call is {words.listing(each)}."
        if each
        else None
    )


def _launch_bound(comparison: Comparison) -> str | None:
    """What can be said of the host without wall times."""

    def count(*frameworks: str) -> int:
        runs = ([c.entries[name] for name in frameworks if name in c.entries] for c in comparison.contests)
        return sum(bool(run) and all(_launch_us(s) > (s.time_us or 0) for s in run) for run in runs)

    if not (ours := count(*comparison.languages)):
        return None
    return (
        f"But on {ours} of the {len(comparison.contests)} inference workloads every language took longer "
        f"to launch than to run, as PyTorch did on {count(BASELINE)}."
    )


def _fallen_behind(results: Results, comparisons: list[Comparison]) -> str:
    changed = []
    for comparison in comparisons:
        wall = comparison.wall_speedups
        if slower := [n for n in wall if verdict(wall[n]) == "slower" != verdict(comparison.speedups[n])]:
            changed.append(f"{results.name(comparison)} ({names(slower)})")
    if not changed:
        return "No language that keeps up with PyTorch on the device falls behind it by the wall clock."
    return f"By the wall clock alone, kernels fall behind PyTorch on {words.listing(changed, 12)}."


def _changes(timed: Comparison) -> dict[str, float]:
    """Each language's speed-up by the wall clock, over that on the device."""
    return {name: wall.value / timed.speedups[name].value for name, wall in timed.wall_speedups.items()}


def _most_hindered(results: Results, comparisons: list[Comparison]) -> str | None:
    worst = min(comparisons, key=lambda c: _changes(c)[c.fastest], default=None)
    if not worst or _changes(worst)[worst.fastest] > 1 / NOTABLE:
        return None
    device, wall = (by[worst.fastest].value for by in (worst.speedups, worst.wall_speedups))
    return (
        f"The host takes most from {look(worst.fastest).name}’s speed-up on {results.name(worst)}: "
        f"{words.times(device)} on the device is {words.times(wall)} by the wall clock."
    )


def _favoured(results: Results, comparisons: list[Comparison]) -> str | None:
    kinds = [results.name(c) for c in comparisons if _changes(c)[c.fastest] >= NOTABLE]
    return f"The wall clock raises the best speed-up on {words.listing(kinds, 12)}." if kinds else None


def _figure(results: Results, leading: list[Comparison]) -> Figure:
    panels = []
    for gpu in results.gpus:
        on_gpu = (results.families[comparison.family].get(gpu) for comparison in leading)
        rows = [_changes(timed) if (timed := c and _with_wall_times(c)) else {} for c in on_gpu]
        changes = {name: [row.get(name) for row in rows] for name in LANGUAGES}
        panels.append(
            Panel(f"Change of the speed-up on {gpu} (×)", changes, log=True, guide=1, blank="not run")
        )
    contests = [contest for comparison in leading for contest in comparison.contests]
    caption = (
        f"The speed-up over {baseline_name(contests)} by wall time, divided by that by device time. "
        "Left of the dashed line, the host adds a larger share to the kernel’s time than to PyTorch’s."
    )
    return Figure(caption, row_chart([c.family.name for c in leading], panels, one_scale=True, is_tall=True))
