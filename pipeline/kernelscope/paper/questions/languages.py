"""Where does the language matter, and where not?"""

from kernelscope.analysis.roofline import place
from kernelscope.paper.answer import CHANGED, Answer, Effect, Parts, extremes, names
from kernelscope.paper.charts import mean_and_range, speedups_along, speedups_chart
from kernelscope.paper.families import ATTENTION
from kernelscope.paper.results import LANGUAGES, NOTABLE, Comparison, Results, is_notable
from kernelscope.report import words
from kernelscope.report.baselines import baseline_name
from kernelscope.report.charts.scaling import scaling_chart
from kernelscope.report.document import Column, Figure, Row, Table, text_column
from kernelscope.report.palette import look
from kernelscope.report.standings import TIE, mean
from kernelscope.report.study import Contest, grouped
from kernelscope.scoring.statistics import verdict

RESOURCES = {"memory": "bandwidth", "compute": "arithmetic"}
MOST_PANELS = 4


def answer(results: Results) -> Answer:
    compared = [comparison for comparison in results.leading.values() if len(comparison.languages) > 1]
    wide = sorted((c for c in compared if is_notable(c.gap)), key=lambda c: c.gap.value, reverse=True)
    tied = [c for c in compared if all(verdict(lag) == "same" for lag in c.lags.values())]
    near = [c for c in compared if c not in wide and c not in tied]

    def listed(comparisons: list[Comparison]) -> str:
        return words.listing(map(results.name, comparisons), 12)

    resources = {_limiting_resource(comparison) for comparison in tied}
    common = (
        ", all of which memory bandwidth limits" if tied[1:] and resources == {RESOURCES["memory"]} else ""
    )
    widest_near = words.times(max((c.gap.value for c in near), default=None))
    gaps = words.listing((f"{results.name(c)} ({words.times(c.gap.value)})" for c in wide), 12)
    lead = words.sentences(
        f"The languages tie, {TIE}, on {listed(tied)}{common}." if tied else None,
        f"They are level on {listed(near)}, where the slowest takes at most {widest_near} as long as the "
        "fastest."
        if near
        else None,
        f"The language matters on {gaps}." if wide else None,
        *(_on_another_gpu(results, gpu) for gpu in results.gpus[1:]),
    )
    attention = results.leading.get(ATTENTION)
    parts: Parts = {
        "leaders": _leaders(results, wide),
        "figure": _figure(results),
        "table": _table(results, compared),
        "attention": _attention(results) if attention else None,
        "attention_range": extremes(attention) if attention else None,
        "attention_changed": CHANGED if attention and results.has_changed(attention) else None,
    }
    return Answer(lead, parts, _gist(results, compared, tied, wide))


def effects(results: Results) -> list[Effect]:
    return [
        Effect(family.name, {gpu: comparison.gap.value for gpu, comparison in by_gpu.items()})
        for family, by_gpu in results.families.items()
        if len(results.leading[family].languages) > 1
    ]


def _gist(
    results: Results, compared: list[Comparison], tied: list[Comparison], wide: list[Comparison]
) -> str | None:
    if not compared:
        return None
    kinds, level = words.counted(len(compared), "kind"), len(compared) - len(wide)
    ties = f"; they tie on {words.listing(map(results.name, tied))}" if tied else ""
    alike = f"The languages are level, within {NOTABLE - 1:.0%}, on {level} of {kinds} of work{ties}."
    if not wide:
        return alike
    widest = wide[0]
    return words.sentences(
        alike if level else None,
        f"The gap is widest on {results.name(widest)}, where {look(widest.slowest).name} takes "
        f"{words.times(widest.gap.value)} as long as {look(widest.fastest).name}.",
    )


def _on_another_gpu(results: Results, gpu: str) -> str | None:
    pairs = [
        (first, other)
        for family, first in results.leading.items()
        if (other := results.families[family].get(gpu)) and first.gpu != gpu and len(first.languages) > 1
    ]
    changes = {
        "wider": [other for first, other in pairs if other.gap.value >= NOTABLE * first.gap.value],
        "narrower": [other for first, other in pairs if first.gap.value >= NOTABLE * other.gap.value],
    }
    clauses = [
        f"{change} on {words.listing(f'{c.family.name} ({words.times(c.gap.value)})' for c in changed)}"
        for change, changed in changes.items()
        if changed
    ]
    if clauses:
        return f"On {gpu} the gap is {', and '.join(clauses)}."
    return f"On {gpu} every gap is the same, within {NOTABLE - 1:.0%}." if pairs else None


def _leaders(results: Results, wide: list[Comparison]) -> str | None:
    clauses = [
        f"{names(front)} lead{'s' * (len(front) == 1)} on {words.listing(map(results.name, led), 12)}"
        for front, led in grouped(wide, lambda comparison: tuple(comparison.front)).items()
    ]
    return f"Where it matters, {'; '.join(clauses)}." if clauses else None


def _figure(results: Results) -> Figure:
    contests = [contest for comparison in results.leading.values() for contest in comparison.contests]
    rows = {family.name: by_gpu for family, by_gpu in results.families.items()}
    caption = (
        f"Speed-up over {baseline_name(contests)}. A mark is the geometric mean of a row’s "
        "workloads, and its line runs from the lowest to the highest."
    )
    return Figure(caption, speedups_chart(rows, LANGUAGES, mean_and_range))


def _table(results: Results, compared: list[Comparison]) -> Table:
    rows: list[Row] = []
    for comparison in compared:
        best = [contest.entries[comparison.fastest] for contest in comparison.contests]
        is_level = len(comparison.front) == len(comparison.languages)
        rows.append(
            [
                results.name(comparison),
                "all three" if comparison.languages == LANGUAGES else names(comparison.languages),
                "none" if is_level else names(comparison.front),
                words.times(comparison.gap.value),
                words.interval(comparison.gap),
                words.percent(mean(score.pct_of_limit for score in best)),
                _limiting_resource(comparison),
            ]
        )
    columns = [
        text_column("Work", 1.9),
        text_column("Among", 1.6),
        text_column("Leader", 1.25),
        Column("Gap", 0.7),
    ]
    columns += [Column("Its interval", 1.2), Column("Of the limit", 1.05), text_column("Set by", 1.1)]
    caption = (
        f"The gap between the slowest and the fastest language on {next(iter(results.gpus), 'a GPU')}. "
        "The last two columns give the fastest one’s share of the GPU’s limit, and which peak sets it."
    )
    return Table(caption, columns, rows, compact=True)


def _limiting_resource(comparison: Comparison) -> str:
    """Work that declares no arithmetic has no place on the roofline, and only memory limits it."""
    points = (place(contest.entries[comparison.fastest]) for contest in comparison.contests)
    bounds = {point.bound if point else "memory" for point in points}
    return RESOURCES[bounds.pop()] if len(bounds) == 1 else "varies"


def _attention(results: Results) -> Figure:
    """A panel's workloads differ in their length, and in the batch that makes up for it."""

    def heads(contest: Contest) -> tuple[str, int, str]:
        _, count, _, size = contest.case.shape
        masked = ", causal" * bool(contest.case.params.get("causal"))
        return contest.case.dtype, count, f"Tokens; d={size}{masked}"

    parts = {gpu: comparison.split(heads) for gpu, comparison in results.families[ATTENTION].items()}
    lengths = {key: len(part.contests) for key, part in next(iter(parts.values())).items()}
    most = max(lengths.values())
    dtype = max(lengths, key=lengths.__getitem__)[0]
    shown = sorted(key for key in lengths if key[0] == dtype and 2 * lengths[key] > most)[:MOST_PANELS]
    grid = {
        gpu: {key[-1]: speedups_along(own[key], 2, LANGUAGES) for key in shown} for gpu, own in parts.items()
    }
    baseline = baseline_name(results.leading[ATTENTION].contests)
    caption = f"Attention in {dtype}: speed-up over {baseline}, as sequences grow. d is the size of a head."
    return Figure(caption, scaling_chart(grid, "ratio (×)", guide=1))
