"""What happens at real shapes and layouts, and by the wall clock?"""

from kernelscope.paper.answer import CHANGED, Answer, Parts, extremes, ratio_span
from kernelscope.paper.charts import RANGE, speedups_along, split_chart
from kernelscope.paper.families import (
    ALIGNED_ELEMENTS,
    ANY_WIDTH,
    HALF_GEMM,
    LLM,
    RAGGED,
    TRAINING,
    family_of,
)
from kernelscope.paper.questions import wall_clock
from kernelscope.paper.results import LANGUAGES, Comparison, Results
from kernelscope.report import words
from kernelscope.report.baselines import baseline_name, baseline_of, has_compiled, without_compiled
from kernelscope.report.charts.rows import Panel, row_chart
from kernelscope.report.charts.scaling import scaling_chart
from kernelscope.report.document import Figure
from kernelscope.report.palette import look
from kernelscope.report.sections.vendor import TUNED
from kernelscope.report.standings import against, combined, meetings
from kernelscope.report.study import Contest, grouped, series, spread

MOST_LAYERS, MOST_RAGGED = 4, 8
LAYOUTS = {"nt": "forward (nt)", "nn": "input gradient (nn)", "tn": "weight gradient (tn)"}


def answer(results: Results) -> Answer:
    llm, training, ragged, rows = real = [results.leading.get(f) for f in (LLM, TRAINING, RAGGED, ANY_WIDTH)]
    by_wall = wall_clock.answer(results)
    lead = words.sentences(*_reach(results, list(filter(None, real))), by_wall.lead)
    if lead:
        lead = words.sentences(
            lead,
            None if training else "We did not measure the transposed layouts of training.",
            None if by_wall.lead else wall_clock.unmeasured(llm),
        )
    parts: Parts = {
        "inference": words.sentences(extremes(llm), _tuned_library(results)) if llm else None,
        "tokens": _tokens(results) if llm else None,
        "training": extremes(training) if training else None,
        "layouts": _layouts(results) if training else None,
        "ragged": _ragged(results, ragged) if ragged else None,
        "alignment": _alignment(results, ragged) if ragged else None,
        "ragged_changed": CHANGED if ragged and results.has_changed(ragged) else None,
        "rows": _shares_of_a_copy(rows) if rows else None,
        "widths": _widths(results) if rows else None,
        **by_wall.parts,
    }
    return Answer(lead, parts)


def _reach(results: Results, comparisons: list[Comparison]) -> list[str]:
    def speeds(comparison: Comparison) -> str:
        span = ratio_span(speedup.value for speedup in comparison.speedups.values())
        return f"{span} on {results.name(comparison)} ({words.counted(len(comparison.contests), 'workload')})"

    return [
        f"Against {baseline}, the languages reach {words.listing(map(speeds, alike))}."
        for baseline, alike in grouped(comparisons, lambda c: baseline_name(c.contests)).items()
    ]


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
    grid = {}
    for gpu, comparison in results.families[LLM].items():
        layers = list(comparison.split(lambda contest: contest.case.shape[-2:]).items())
        grid[gpu] = {
            f"Tokens, with weights {words.shape(weights)}": speedups_along(layer, -3, (TUNED, *LANGUAGES))
            for weights, layer in layers[:MOST_LAYERS]
        }
    baseline = baseline_name(results.leading[LLM].contests)
    caption = f"Inference GEMM: speed-up over {baseline}, as the number of tokens grows."
    return Figure(caption, scaling_chart(grid, "ratio (×)", guide=1, at_sizes=True))


def _layouts(results: Results) -> Figure:
    def product(contest: Contest) -> str:
        layout = contest.case.params.get("layout", "nn")
        return LAYOUTS.get(layout, layout)

    baseline = baseline_name(results.leading[TRAINING].contests)
    caption = f"Training GEMM: speed-up over {baseline}, by layout. {RANGE}"
    return Figure(caption, split_chart(results.families[TRAINING], product))


def _neighbour(results: Results, ragged: Contest, gpu: str) -> Contest | None:
    """The same product with its sizes rounded to aligned ones, if that ran."""
    case = ragged.case
    for other in results.runs[gpu]:
        is_alike = (other.case.op, other.case.dtype, other.case.params) == (case.op, case.dtype, case.params)
        if is_alike and family_of(other) == HALF_GEMM:
            gaps = (abs(size - own) for size, own in zip(other.case.shape, case.shape, strict=True))
            if max(gaps) < ALIGNED_ELEMENTS:
                return other
    return None


def _ragged(results: Results, comparison: Comparison) -> str | None:
    pairs = [(found, c) for c in comparison.contests if (found := _neighbour(results, c, comparison.gpu))]
    if not pairs:
        return None
    aligned, contest = pairs[-1]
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
    caption = "Ragged GEMM. Where the nearest aligned shape ran too, it stands just above."
    return Figure(caption, row_chart(shown, panels, one_scale=True, is_tall=True))


def _shares_of_a_copy(comparison: Comparison) -> str:
    kernels = {
        look(name).name: [c.entries[name] for c in comparison.contests] for name in comparison.languages
    }
    kernels["PyTorch"] = list(filter(None, map(baseline_of, comparison.contests)))
    lowest = [
        f"{min(shares):.0f}% for {name}"
        for name, scores in kernels.items()
        if (shares := [score.pct_of_copy for score in scores if score.pct_of_copy])
    ]
    return (
        f"On its worst workload, each keeps this share of a plain copy’s bandwidth: {words.listing(lowest)}."
        if lowest
        else ""
    )


def _widths(results: Results) -> Figure:
    def parity(contest: Contest) -> str:
        return f"{contest.case.op}, {'odd' if contest.case.shape[-1] % 2 else 'even'} widths"

    caption = (
        f"Rows of any width: speed-up over {baseline_name(results.leading[ANY_WIDTH].contests)}. {RANGE}"
    )
    return Figure(caption, split_chart(results.families[ANY_WIDTH], parity))
