"""The catalog of ops, and the evidence that their kernels are right."""

from kernelscope.analysis.scores import Score
from kernelscope.analysis.statistics import percentile
from kernelscope.records import BASELINE, Timing
from kernelscope.report import words
from kernelscope.report.document import Cell, Column, Row, Section, Table, text_column
from kernelscope.report.palette import contender_name, framework_columns
from kernelscope.report.sections.highlights import outcome
from kernelscope.report.standings import combined, meetings
from kernelscope.report.study import (
    Contest,
    Setting,
    Study,
    by_op,
    dtypes_of,
    frameworks_of,
    largest_of_each_dtype,
    scores_of,
)

MOST_ROUNDS = 3  # the dashboard's CSV has them all
MOST_TENSORS = 6


def section(study: Study) -> Section:
    tables = []
    for setting, contests in study.settings.items():
        if setting in study.on_gpus and len(by_op(contests)) > 1:
            tables.append(_catalog(setting, contests))
        tables.append(_audit(setting, contests))
    return Section("Catalog and accuracy audit", [_summary(study), *tables])


def _summary(study: Study) -> str | None:
    passed = [(s.result.accuracy, s) for s in study.scores if s.result.status == "ok" and s.result.accuracy]
    if not passed:
        return None
    worst: dict[str, float] = {}
    for accuracy, score in passed:
        worst[score.case.dtype] = max(worst.get(score.case.dtype, 0), accuracy.rel_l2_error)
    errors = [f"{words.error(worst[d])} in {d}" for d in dtypes_of(study.contests) if d in worst]
    elements = words.count(sum(accuracy.elements for accuracy, _ in passed))
    closest = max(accuracy.bound_used for accuracy, _ in passed)
    return (
        f"In the {words.counted(len(passed), 'case')} that passed, {elements} elements were compared with "
        f"the reference, and none used more than {words.percent(100 * closest)} of its bound. "
        f"The largest relative L2 error is {words.listing(errors)}."
    )


def _catalog(setting: Setting, contests: list[Contest]) -> Table:
    frameworks = [framework for framework in frameworks_of(contests) if framework != BASELINE]
    rows: list[Row] = []
    for op, group in by_op(contests).items():
        shapes = f"{len({contest.problem for contest in group}):,}"
        rows.append(
            [op, ", ".join(dtypes_of(group)), shapes, *(_standing(group, name) for name in frameworks)]
        )
    columns = [text_column("Operation", 1.6), text_column("Precisions", 1.8), Column("Shapes", 0.7)]
    caption = (
        f"The catalog on {setting.name}: speed-up over PyTorch in the geometric mean, "
        "and how many of the framework’s cases passed."
    )
    return Table(caption, [*columns, *framework_columns(frameworks, 1.2)], rows, compact=True)


def _standing(contests: list[Contest], framework: str) -> Cell:
    scores = [score for score in scores_of(contests) if score.case.framework == framework]
    speedup = combined(meetings(contests, framework, BASELINE))
    if speedup is None:
        return outcome(scores)
    passed = sum(score.result.status == "ok" for score in scores)
    return Cell(words.times(speedup.value), note=f"{passed:,}/{len(scores):,}")


def _audit(setting: Setting, contests: list[Contest]) -> Table:
    rows: list[Row] = []
    for group in by_op(contests).values():
        for contest in largest_of_each_dtype(group):
            if checked := [_accuracy_row(score) for score in contest.scores if score.result.accuracy]:
                rows += [_heading(contest), *checked]
    columns = [
        text_column("Contender", 2.9),
        *(Column(title, 0.95) for title in ("Max abs.", "Max rel.", "Rel. L2", "Over 1%", "Of bound")),
        Column("p20/p50/p80 of the first rounds", 6.2),
    ]
    caption = (
        f"Errors against the fp64 reference on {setting.name}, at each operation’s largest shape, with its "
        "tensors’ strides and the precision policy in force. “Over 1%” is the share of elements with a "
        "relative error above 1%, and “of bound” the largest error as a share of what the gate allows."
    )
    return Table(caption, columns, rows, compact=True)


def _heading(contest: Contest) -> str:
    work = contest.workload.work
    if work is None:
        return contest.name
    strides = ", ".join(f"{t.name} ({', '.join(map(str, t.strides))})" for t in work.tensors[:MOST_TENSORS])
    return " · ".join(filter(None, [contest.name, strides and f"strides {strides}", work.precision_policy]))


def _accuracy_row(score: Score) -> Row:
    accuracy = score.result.accuracy
    assert accuracy
    return [
        contender_name(score.case),
        words.error(accuracy.max_abs_error),
        words.error(accuracy.max_rel_error),
        words.error(accuracy.rel_l2_error),
        f"{100 * accuracy.over_one_percent / max(1, accuracy.elements):.2g}%".replace("1e+02", "100"),
        Cell(words.percent(100 * accuracy.bound_used), "" if score.result.status == "ok" else "failed"),
        _first_rounds(score.result.timing) if score.result.timing else outcome([score]),
    ]


def _first_rounds(timing: Timing) -> str:
    rounds = timing.rounds_us[:MOST_ROUNDS]
    scale, unit = (1e-3, "ms") if min(rounds[0]) >= 1e3 else (1, "µs")
    return f"{round_percentiles(rounds, scale)}{words.NO_BREAK}{unit}"


def round_percentiles(rounds: list[list[float]], scale: float = 1) -> str:
    return "; ".join(
        "/".join(words.number(scale * percentile(samples, p), 4).replace(",", "") for p in (20, 50, 80))
        for samples in rounds
    )
