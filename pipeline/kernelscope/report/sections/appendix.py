"""The failures, and every case in a compact table."""

from kernelscope.analysis.scores import Score
from kernelscope.records import BASELINE, FAILURES
from kernelscope.report import words
from kernelscope.report.document import Cell, Column, Row, Section, Table, text_column
from kernelscope.report.palette import contender_name
from kernelscope.report.sections.highlights import outcome, status_word
from kernelscope.report.study import CPU, Contest, Setting, Study, grouped

MOST_REASON_CHARACTERS = 400  # the whole log is with the case's run


def failures(study: Study) -> Section:
    tables = [
        _reasons(study, set(FAILURES), "Cases that failed. None of them has a time or a rank."),
        _reasons(study, {"unsupported"}, "Cases that could not run here, which is no failure."),
    ]
    return Section("Failures" if study.failures else "Unsupported cases", tables)


def _reasons(study: Study, statuses: set[str], caption: str) -> Table:
    """One row for each contender and reason, so that a fault that many shapes share is told once."""
    found = [(c, score) for c in study.contests for score in c.scores if score.result.status in statuses]
    groups = grouped(
        found, lambda pair: (pair[1].case.contender, pair[1].result.status, pair[1].result.reason)
    )
    rows: list[Row] = []
    for group in groups.values():
        score = group[0][1]
        workloads = words.listing((contest.name + study.where(contest.setting) for contest, _ in group), 3)
        reason = words.clipped(score.result.reason or words.MISSING, MOST_REASON_CHARACTERS)
        rows.append([workloads, contender_name(score.case), outcome([score]), reason])
    columns = [text_column("Workloads", 2), text_column("Contender", 1.4), text_column("Status", 1.15)]
    return Table(caption, [*columns, text_column("Reason", 4)], rows, compact=True)


def full_tables(study: Study) -> Section:
    return Section("Full tables", [_every_case(*item) for item in study.settings.items()])


def _every_case(setting: Setting, contests: list[Contest]) -> Table:
    rows: list[Row] = []
    for contest in contests:
        labels = words.listing(label for score in contest.scores for label in score.case.labels)
        rows += [f"{contest.name} ({labels})" if labels else contest.name, *map(_row, contest.scores)]
    columns = [
        text_column("Contender", 2.9),
        Column("Time", 1.4),
        Column("GB/s", 0.95),
        Column("TFLOP/s", 1.05),
        Column("Of limit", 1),
        Column("Speed-up", 1.15),
        Column("Interval", 1.4),
        text_column("Verdict", 1.4),
        Column("Rel. L2", 0.9),
        text_column("Source", 1.2),
    ]
    caption = words.sentences(
        f"Every case on {'the CPU, by the host’s clock' if setting.gpu == CPU else setting.name}.",
        "Speed-ups are over PyTorch in the same timing run; source is the start of the code’s SHA-256.",
    )
    return Table(caption, columns, rows, compact=True)


def _row(score: Score) -> Row:
    result = score.result
    compared = score.speedup is not None and score.case.framework != BASELINE
    verdict = (score.verdict or "") if compared else "baseline" if score.speedup else ""
    return [
        contender_name(score.case),
        words.duration(score.time_us) if score.time_us else outcome([score]),
        words.number(score.gbps),
        words.number(score.tflops),
        words.percent(score.pct_of_limit),
        words.times(score.speedup.value if score.speedup else None),
        words.interval(score.speedup) if compared else "",
        Cell(status_word(score), "failed") if score.time_us and not score.ranked else verdict,
        words.error(result.accuracy.rel_l2_error if result.accuracy else None),
        Cell(result.build.source_sha256[:8] if result.build else words.MISSING, "code"),
    ]
