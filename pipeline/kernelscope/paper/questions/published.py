"""Which published claims hold? The stored cases that repeat that comparison's configurations judge them."""

from kernelscope.paper.answer import Answer, Effect, Parts, ratio_span
from kernelscope.paper.charts import effects_chart
from kernelscope.paper.claims import (
    CLAIMS,
    FAILS,
    HOLDS,
    IN_PART,
    OPEN,
    TILE_LANGUAGES,
    Judgement,
    cuda_gap,
    exact,
)
from kernelscope.paper.publication import Match, matches, publication
from kernelscope.paper.results import LANGUAGES, Results
from kernelscope.report import words
from kernelscope.report.document import Column, Figure, Row, Table, text_column
from kernelscope.report.palette import look
from kernelscope.report.standings import mean
from kernelscope.report.study import gpu_name, grouped

THEIRS, OURS = "published", "our kernels"
PLURALS = {HOLDS: "hold", IN_PART: "hold in part", FAILS: "do not hold", OPEN: "are undecided"}


def answer(results: Results) -> Answer:
    gpu, matched = _matched(results)
    every_contest = [contest for contests in results.runs.values() for contest in contests]
    judged = [judgement for claim in CLAIMS if (judgement := claim(matched, every_contest))]
    if not judged:
        return Answer("")
    repeated = len({(match.op, match.published.name) for match in matched})
    total = sum(map(len, publication().ops.values()))
    gaps = _gaps(matched)
    columns = [
        text_column("Published claim", 3),
        text_column("Measured here", 3.4),
        text_column("With our kernels", 1.4),
    ]
    rows: list[Row] = [[judgement.claim, judgement.measured, judgement.verdict] for judgement in judged]
    caption = "CUDA’s time over that of the faster of Triton and Helion, on the same configurations."
    parts: Parts = {
        "scope": (
            f"We repeat {'all' if repeated == total else repeated} of its {total} configurations on {gpu}."
        ),
        "verdicts": Table(f"The published claims, measured again on {gpu}.", columns, rows),
        "gaps": Figure(caption, effects_chart([{"": gaps}], [THEIRS, OURS], "Ratio of times (×)")),
        **{judgement.subject: judgement.reason for judgement in judged},
    }
    shrinking = _shrinking(gaps, gpu)
    return Answer(
        words.sentences(shrinking, _verdicts(judged)),
        parts,
        words.sentences(shrinking, _causes(judged)),
    )


def _matched(results: Results) -> tuple[str, list[Match]]:
    """On the publication's own GPU, if that ran any."""
    found = {gpu: matches(contests) for gpu, contests in results.runs.items()}
    own = gpu_name(publication().gpu)
    gpu = max(found, key=lambda gpu: (bool(found[gpu]) and gpu == own, len(found[gpu])), default="")
    return gpu, found.get(gpu, [])


def _verdicts(judged: list[Judgement]) -> str:
    clauses = []
    for verdict, group in grouped(judged, lambda judgement: judgement.verdict).items():
        subjects = words.listing(judgement.subject for judgement in group)
        singular = f"is {verdict}" if verdict == OPEN else verdict
        clauses.append(
            f"its claims on {subjects} {PLURALS[verdict]}"
            if group[1:]
            else f"its claim on {subjects} {singular}"
        )
    return f"With our kernels, {'; '.join(clauses)}."


def _gaps(matched: list[Match]) -> list[Effect]:
    found = []
    for op, group in grouped(matched, lambda match: match.op).items():
        contests = exact(group, op)
        times = [match.published.ms for match in group if match.is_exact and match.contest in contests]
        theirs = mean(ms["cuda"] / min(ms[name] for name in TILE_LANGUAGES) for ms in times)
        if theirs and (ours := cuda_gap(contests)):
            found.append(Effect(op, {THEIRS: theirs, OURS: ours.value}))
    return found


def _shrinking(gaps: list[Effect], gpu: str) -> str | None:
    if not gaps:
        return None
    theirs, ours = (ratio_span(gap.ratios[side] for gap in gaps) for side in (THEIRS, OURS))
    return (
        f"In a published comparison CUDA took {theirs} as long as the faster of Triton and Helion; "
        f"on the same configurations, ours takes {ours} on {gpu}."
    )


def _causes(judged: list[Judgement]) -> str | None:
    explained = [judgement.subject for judgement in judged if judgement.is_explained]
    gaps = f"gap{'s' * (len(explained) > 1)} on {words.listing(explained)}"
    return f"The published {gaps} came from the algorithm or the precision." if explained else None


def times(results: Results) -> Table:
    gpu, matched = _matched(results)
    rows: list[Row] = []
    for op, group in grouped(matched, lambda match: match.op).items():
        rows += [op, *map(_row, group)]
    columns = [text_column("Configuration", 2.2), text_column("Shape", 2.1), text_column("Type", 0.6)]
    columns += [
        Column(f"{side} {look(name).name}", 0.95) for side in ("Published", "Measured") for name in LANGUAGES
    ]
    caption = (
        f"The published profiler durations on {gpu_name(publication().gpu)}, beside our benchmark times on "
        f"{gpu}. A tf32 row is an fp32 configuration, run on tensor cores."
    )
    return Table(caption, columns, rows, compact=True, dense=True)


def _row(match: Match) -> Row:
    published, entries = match.published, match.contest.entries
    return [
        published.name,
        match.contest.problem,
        match.contest.case.dtype,
        *(words.duration(1e3 * published.ms[name]) if match.is_exact else "" for name in LANGUAGES),
        *(words.duration(entries[name].time_us if name in entries else None) for name in LANGUAGES),
    ]
