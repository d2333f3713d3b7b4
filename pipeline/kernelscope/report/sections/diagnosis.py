"""What limits each profiled case, and why each workload's slowest contender trails its fastest."""

from kernelscope.analysis.diagnosis import explain_gap
from kernelscope.analysis.roofline import place
from kernelscope.analysis.scores import Score
from kernelscope.report import words
from kernelscope.report.document import Column, Remark, Row, Section, Table, text_column
from kernelscope.report.palette import contender_name
from kernelscope.report.sections.counters import diagnosis_of
from kernelscope.report.study import Contest, Setting, Study


def section(study: Study) -> Section:
    return Section("Diagnosis of every profiled case", [_table(*item) for item in study.on_gpus.items()])


def _table(setting: Setting, contests: list[Contest]) -> Table:
    rows: list[Row] = []
    for contest in contests:
        if cases := [row for score in contest.scores if (row := _row(score))]:
            gap = " ".join(explain_gap(contest.scores))
            rows += [contest.name, *cases, *([Remark(gap)] if gap else [])]
    columns = [text_column("Contender", 2.5), Column("FLOP/B", 0.95), Column("Of roof", 0.9)]
    columns += [text_column("Limited by", 1.5), text_column("Evidence", 6.5)]
    caption = (
        f"Each profiled case on {setting.name}: its place on the roofline, and what its counters show. "
        "Under each workload, its slowest contender is set against its fastest."
    )
    return Table(caption, columns, rows, compact=True)


def _row(score: Score) -> Row | None:
    diagnosis = diagnosis_of(score)
    if diagnosis is None:
        return None
    point = place(score)
    faults = [found.evidence for found in diagnosis.findings if found.evidence not in diagnosis.evidence]
    return [
        contender_name(score.case),
        words.number(point.intensity if point else None),
        words.percent(100 * point.tflops / point.roof_tflops if point else None),
        diagnosis.limiter or words.MISSING,
        "; ".join([diagnosis.evidence, *faults]),
    ]
