"""What the bundles do not hold, and which kernels have changed since they were measured."""

from collections.abc import Callable, Iterable, Iterator

from kernelscope.paper.answer import Answer, names, ratio_span
from kernelscope.paper.families import FAMILIES
from kernelscope.paper.results import LANGUAGES, Comparison, Results, languages_of
from kernelscope.records import BASELINE, FAILURES, Case
from kernelscope.report import words
from kernelscope.report.baselines import baseline_of, has_compiled
from kernelscope.report.document import Bullets, Column, Row, Table, text_column
from kernelscope.report.palette import LIBRARIES, contender_name
from kernelscope.report.sections import energy
from kernelscope.report.study import Contest, Study, gpu_name, grouped, scores_of

MOST_NAMED = 20


def answer(results: Results) -> Answer:
    unmeasured = Bullets([*_missing(results), *_partial(results)])
    return Answer(
        "", {"unmeasured": unmeasured, "left_out": _left_out(results), "changed": _changed(results.study)}
    )


def _lacking(results: Results, lacks: Callable[[Comparison], bool]) -> str:
    found = [family.name for family, comparison in results.leading.items() if lacks(comparison)]
    return (
        "any workload" if found and len(found) == len(results.leading) else words.listing(found, MOST_NAMED)
    )


def _missing(results: Results) -> Iterator[str]:
    if work := _lacking(results, lambda comparison: not has_compiled(comparison.contests)):
        yield (
            f"torch.compile was not timed on {work}. Those speed-ups are over eager PyTorch alone, "
            "and may be smaller, or gone, against compiled PyTorch."
        )
    if work := _lacking(results, lambda c: not any(contest.has_wall_times for contest in c.contests)):
        yield f"Wall times were not taken on {work}, so those speed-ups leave out the host’s work."
    unprobed = (c for c in results.study.contests if c.sweep.info.config.get("gate") == "timed_shapes")
    if count := sum(score.result.status == "ok" for score in scores_of(unprobed)):
        yield (
            f"For {words.counted(count, 'case')} the check covered only the timed shape, "
            "and no odd sizes or extreme values."
        )
    if absent := [family.name for family in FAMILIES if family not in results.families]:
        yield f"There are no results for {words.listing(absent, MOST_NAMED)}."


def _partial(results: Results) -> Iterator[str]:
    for language in LANGUAGES:
        without = [family.name for family, c in results.leading.items() if language not in c.languages]
        if without:
            yield f"No {names([language])} kernel was timed for {words.listing(without, MOST_NAMED)}."
    for gpu in results.gpus:
        if without := [family.name for family, by_gpu in results.families.items() if gpu not in by_gpu]:
            yield f"{gpu} has no speed-ups for {words.listing(without, MOST_NAMED)}."
    compared = (c for by_gpu in results.families.values() for each in by_gpu.values() for c in each.contests)
    searched = {
        score.case.op
        for score in scores_of(compared)
        if score.case.framework in LANGUAGES
        and score.result.build
        and score.result.build.config_origin in ("tuned", "borrowed")
    }
    if not all(comparison.contests[0].case.op in searched for comparison in results.leading.values()):
        which = f"only for {words.listing(sorted(searched), MOST_NAMED)}" if searched else "for no kernel"
        yield (
            f"The speed-ups use searched configurations {which}. The rest follow rules of our own, "
            "on which an autotuner such as Helion’s might improve."
        )
    readings = energy.readings_of(energy.metered(results.study))
    if not readings:
        yield "Energy was not measured."
    elif any(reading.low is None for reading in readings):
        yield "Energy was read too few times for an interval."


def _left_out(results: Results) -> str:
    """Such workloads are in no mean, and may be those that would have lowered it."""
    contests = [contest for runs in results.runs.values() for contest in runs if languages_of(contest)]
    failed = [c for c in contests if any(s.result.status in FAILURES for s in c.scores)]
    unranked = [
        (contest, score.time_us / fastest)
        for contest in contests
        for score in contest.scores
        if score.case.framework == BASELINE and score.time_us and not baseline_of(contest)
        if (fastest := min(contest.entries[name].time_us or 0 for name in languages_of(contest)))
    ]
    sentences = []
    if failed:
        sentences.append(f"A kernel failed on {_workloads(failed)}.")
    if unranked:
        sentences.append(
            f"On {_workloads([contest for contest, _ in unranked])}, PyTorch has no rank, since its time is "
            "below the GPU’s limit, as an algorithm with less arithmetic than we count would make it. "
            f"Our fastest kernel runs there at {ratio_span(ratio for _, ratio in unranked)} its speed."
        )
    return " ".join(sentences)


def _workloads(contests: list[Contest]) -> str:
    kinds = words.listing(f"{contest.case.dtype} {contest.case.op}" for contest in contests)
    return f"{words.counted(len(contests), 'workload')} of {kinds}"


def _changed(study: Study) -> str:
    kernels = [case for case in study.stale.values() if case.framework not in LIBRARIES]
    measured = grouped(
        (s.case for s in study.scores if s.case.framework not in LIBRARIES), lambda case: case.op
    )
    ops = []
    for op, cases in grouped(kernels, lambda case: case.op).items():
        is_all = {case.contender for case in cases} == {case.contender for case in measured[op]}
        ops.append(op if is_all else f"{op} ({words.listing(map(contender_name, cases), 3)} only)")
    sentences = []
    if ops:
        sentences.append(
            f"The kernels for {words.listing(ops, MOST_NAMED)} have been changed since some of their runs. "
            "Those runs describe them as they were, and the current code may be faster or slower."
        )
    if redefined := {case.op for case in study.stale.values() if case.framework in LIBRARIES}:
        sentences.append(
            "The file that defines an operation, with its reference and its call to PyTorch, "
            f"has been edited since for {words.counted(len(redefined), 'operation')}."
        )
    return " ".join(sentences)


def stale_table(cases: Iterable[Case]) -> Table:
    by_op = grouped(cases, lambda case: case.op)
    alike = grouped(by_op, lambda op: words.listing(map(contender_name, by_op[op]), MOST_NAMED))
    rows: list[Row] = [
        [
            ", ".join(ops),
            contenders,
            words.listing(sorted(gpu_name(case.gpu) for op in ops for case in by_op[op])),
            f"{sum(len(by_op[op]) for op in ops):,}",
        ]
        for contenders, ops in alike.items()
    ]
    columns = [
        text_column("Operations", 3),
        text_column("Contenders", 4),
        text_column("GPUs", 1.2),
        Column("Cases", 0.6),
    ]
    caption = "Cases whose stored code differs from the current code. The dashboard marks each one."
    return Table(caption, columns, rows, compact=True)
