"""What happens at real shapes and layouts, and by the wall clock?"""

from statistics import median

from kernelscope.paper.answer import CHANGED, Answer, Parts, names, ratio_span
from kernelscope.paper.charts import mean_and_range, speedups_chart
from kernelscope.paper.families import HALF_GEMM, LLM, RAGGED, TRAINING, family_of
from kernelscope.paper.results import LANGUAGES, Comparison, Results
from kernelscope.records import BASELINE
from kernelscope.report import words
from kernelscope.report.baselines import baseline_name, has_compiled, without_compiled
from kernelscope.report.charts.rows import Panel, row_chart
from kernelscope.report.charts.scaling import Series, scaling_chart
from kernelscope.report.document import Figure
from kernelscope.report.palette import look
from kernelscope.report.sections.vendor import TUNED
from kernelscope.report.standings import against, combined, meetings
from kernelscope.report.study import Contest, grouped, series, spread
from kernelscope.scoring.scores import Score
from kernelscope.scoring.statistics import verdict

MOST_LAYERS, MOST_RAGGED = 4, 2
LAYOUTS = {"nt": "forward (nt)", "nn": "input gradient (nn)", "tn": "weight gradient (tn)"}


def answer(results: Results) -> Answer:
    llm, training, ragged = map(results.leading.get, (LLM, TRAINING, RAGGED))
    by_wall = [found for c in results.leading.values() if (found := c.only(lambda run: run.has_wall_times))]
    lead = words.sentences(
        *(_reach(results, comparison) for comparison in (llm, training, ragged) if comparison),
        _by_the_wall(results, by_wall),
    )
    if lead:
        lead = words.sentences(
            lead,
            None if training else "We did not measure the transposed layouts of training.",
            None if by_wall else "We took no wall times.",
            _launch_bound(llm) if llm and not by_wall else None,
        )
    parts: Parts = {
        "inference": words.sentences(_extremes(llm), _tuned_library(results)) if llm else None,
        "tokens": _tokens(results) if llm else None,
        "training": _extremes(training) if training else None,
        "layouts": _layouts(results) if training else None,
        "ragged": _ragged(results, ragged) if ragged else None,
        "alignment": _alignment(results, ragged) if ragged else None,
        "ragged_changed": CHANGED if ragged and results.has_changed(ragged) else None,
        "launches": _launches(llm) if llm else None,
        "clocks": _clocks(results, by_wall),
    }
    return Answer(lead, parts)


def _reach(results: Results, comparison: Comparison) -> str:
    speeds = ratio_span(speedup.value for speedup in comparison.speedups.values())
    work = f"{results.name(comparison)} ({words.counted(len(comparison.contests), 'workload')})"
    return f"On {work} the languages run at {speeds} the speed of {baseline_name(comparison.contests)}."


def _extremes(comparison: Comparison) -> str:
    cases = [
        (speedup.value, name, contest)
        for name in comparison.languages
        for speedup, contest in zip(comparison.each(name), comparison.contests, strict=True)
    ]
    cases.sort(key=lambda case: case[0])
    low, high = (
        f"{words.times(r)} ({look(name).name} on {c.problem})" for r, name, c in (cases[0], cases[-1])
    )
    return f"Single workloads on {comparison.gpu} range from {low} to {high}."


def _tuned_library(results: Results) -> str | None:
    """Beating the algorithm that cuBLAS picks by default is not yet beating cuBLAS."""
    clauses = [
        f"on {gpu}, {look(c.fastest).name} {against(found, 'tuned cuBLASLt')}"
        for gpu, c in results.families[LLM].items()
        if (found := combined(meetings(c.contests, c.fastest, TUNED)))
    ]
    opening = "cuBLASLt can be tuned for each shape, which makes a harder baseline for the fastest language"
    return f"{opening}: {'; '.join(clauses)}." if clauses else None


def _tokens(results: Results) -> Figure:
    def lines(comparison: Comparison, weights: tuple[int, ...]) -> Series:
        layer = Comparison(
            LLM, comparison.gpu, [c for c in comparison.contests if c.case.shape[-2:] == weights]
        )
        tokens = [contest.case.shape[-3] for contest in layer.contests]
        each = {name: [speedup.value for speedup in layer.each(name)] for name in (TUNED, *LANGUAGES)}
        return {
            name: list(zip(tokens, found, strict=True))
            for name, found in each.items()
            if len(found) == len(tokens)
        }

    contests = results.leading[LLM].contests
    layers = list(grouped(contests, lambda contest: contest.case.shape[-2:]))[:MOST_LAYERS]
    grid = {
        gpu: {
            f"Tokens, with weights {words.shape(weights)}": lines(comparison, weights) for weights in layers
        }
        for gpu, comparison in results.families[LLM].items()
    }
    caption = f"Inference GEMM: speed-up over {baseline_name(contests)}, as the number of tokens grows."
    return Figure(caption, scaling_chart(grid, "ratio (×)", guide=1, at_sizes=True))


def _layouts(results: Results) -> Figure:
    rows: dict[str, dict[str, Comparison]] = {}
    for gpu, comparison in results.families[TRAINING].items():
        for layout, contests in grouped(
            comparison.contests, lambda c: c.case.params.get("layout", "nn")
        ).items():
            rows.setdefault(LAYOUTS.get(layout, layout), {})[gpu] = Comparison(TRAINING, gpu, contests)
    caption = (
        f"Training GEMM: speed-up over {baseline_name(results.leading[TRAINING].contests)}, by layout. "
        "Lines run from the lowest workload to the highest."
    )
    return Figure(caption, speedups_chart(dict(sorted(rows.items())), LANGUAGES, mean_and_range))


def _neighbour(results: Results, contest: Contest, gpu: str) -> Contest | None:
    """The aligned workload of the same op and precision that is nearest in size."""
    aligned = (other for other in results.runs[gpu] if family_of(other) == HALF_GEMM)
    alike = [c for c in aligned if (c.case.op, c.case.dtype) == (contest.case.op, contest.case.dtype)]
    return min(alike, key=lambda other: abs(other.size - contest.size), default=None)


def _ragged(results: Results, comparison: Comparison) -> str | None:
    contest = comparison.contests[-1]
    if not (aligned := _neighbour(results, contest, comparison.gpu)):
        return None
    kept = [
        f"{score.tflops / before:.0%} for {look(name).name}"
        for name, score in contest.entries.items()
        if score.tflops and name in aligned.entries and (before := aligned.entries[name].tflops)
    ]
    return (
        f"Going from {aligned.problem} to {contest.problem} on {comparison.gpu}, the share of its rate "
        f"that each keeps is {words.listing(kept)}."
    )


def _alignment(results: Results, leading: Comparison) -> Figure | None:
    pairs = [(_neighbour(results, c, leading.gpu), c) for c in spread(leading.contests, MOST_RAGGED)]
    shown = list(dict.fromkeys(contest.name for pair in pairs for contest in pair if contest))
    panels = []
    for gpu, comparison in results.families[RAGGED].items():
        neighbours = [found for c in comparison.contests if (found := _neighbour(results, c, gpu))]
        if not has_compiled(comparison.contests):
            neighbours = list(map(without_compiled, neighbours))
        runs = {contest.name: contest for contest in (*neighbours, *comparison.contests)}
        if runs.keys() >= set(shown):
            rates = series([runs[name] for name in shown], lambda score: score.tflops)
            panels.append(Panel(f"Rate on {gpu} (TFLOP/s)", rates, bars=True))
    return Figure("Ragged GEMM, beside the nearest aligned shape.", row_chart(shown, panels, one_scale=True))


def _launch_us(score: Score) -> float:
    return (score.result.timing.launch_overhead_us if score.result.timing else None) or 0


def _launches(comparison: Comparison) -> str | None:
    times = {
        look(name).name: [
            us for c in comparison.contests if name in c.entries and (us := _launch_us(c.entries[name]))
        ]
        for name in (BASELINE, *comparison.languages)
    }
    each = [f"{words.duration(median(found))} for {name}" for name, found in times.items() if found]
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


def _by_the_wall(results: Results, comparisons: list[Comparison]) -> str | None:
    if not comparisons:
        return None
    changed = []
    for comparison in comparisons:
        wall = comparison.speedups_by("wall")
        if slower := [n for n in wall if verdict(wall[n]) == "slower" != verdict(comparison.speedups[n])]:
            changed.append(f"{results.name(comparison)} ({names(slower)})")
    if not changed:
        return "No language that keeps up with PyTorch on the device falls behind it by the wall clock."
    return f"By the wall clock alone, kernels fall behind PyTorch on {words.listing(changed, 12)}."


def _clocks(results: Results, comparisons: list[Comparison]) -> Figure:
    device, wall = ([c.speedups_by(clock) for c in comparisons] for clock in ("device", "wall"))
    panels = [
        Panel(title, {name: [row.get(name) for row in rows] for name in LANGUAGES}, log=True, guide=1)
        for title, rows in (("Speed-up on the device (×)", device), ("Speed-up by the wall clock (×)", wall))
    ]
    contests = [contest for comparison in comparisons for contest in comparison.contests]
    caption = f"Speed-up over {baseline_name(contests)} by both clocks, on the workloads that have both."
    return Figure(caption, row_chart(list(map(results.name, comparisons)), panels, one_scale=True))
