"""The paper: the answers that its template sets in prose, and the appendices that follow them."""

from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any, ClassVar

from kernelscope.paper import front_page, gaps
from kernelscope.paper.answer import Answer
from kernelscope.paper.publication import publication
from kernelscope.paper.questions import (
    baseline,
    choice,
    costs,
    hardware,
    ladders,
    languages,
    published,
    shapes,
)
from kernelscope.paper.results import LANGUAGES, NOTABLE, Results
from kernelscope.report import words
from kernelscope.report.document import Document, Figure, Row, Section, Table, number_sections, text_column
from kernelscope.report.outline import last_measured
from kernelscope.report.palette import look
from kernelscope.report.sections import appendix, audit, counters, diagnosis, limits, method
from kernelscope.report.study import LARGE_IN_L2S, Study, by_op, grouped
from kernelscope.scoring.statistics import CONFIDENCE, SAME_WITHIN

TITLE = "CUDA, Triton or Helion: where does the language matter?"
ONLY_IN_THE_APPENDIX = ("Driver", "Libraries", "Git commit")
QUESTIONS = (languages, baseline, shapes, ladders, hardware, costs, published, gaps, choice)


@dataclass(kw_only=True)
class Paper(Document):
    """Its `sections` are the appendices."""

    template: ClassVar[str] = "paper/paper.html.j2"
    figure: Figure
    answers: dict[str, Answer]  # by the name of the question's module
    facts: dict[str, Any] = field(default_factory=dict)  # that the fixed prose quotes

    def __post_init__(self) -> None:
        super().__post_init__()
        number_sections(self.sections, ascii_uppercase)


def compose(study: Study) -> Paper:
    results, latest = Results.of(study), last_measured(study)
    answers = {question.__name__.rpartition(".")[2]: question.answer(results) for question in QUESTIONS}
    return Paper(
        title=TITLE,
        subtitle=f"The kernelscope study · last measured on {words.day(latest.timestamp())}",
        created=latest.isoformat(timespec="seconds"),
        abstract=front_page.abstract(results, answers),
        highlight=front_page.table(results),
        figure=front_page.figure(results),
        answers=answers,
        facts=_facts(results),
        sections=_appendices(results),
    )


def _facts(results: Results) -> dict[str, Any]:
    study = results.study
    timings = [score.result.timing for score in study.scores if score.result.timing]
    return {
        "gpus": results.gpus,
        "set_up": _set_up(study),
        "versions": _versions(study),
        "publication": publication(),
        "cases": len(study.scores),
        "workloads": len(study.contests),
        "passed": sum(score.result.status == "ok" for score in study.scores),
        "failed": len(study.failures),
        "profiled": sum(score.result.profile is not None for score in study.scores),
        "samples": words.span([len(timing.samples_us) for timing in timings] or [0], words.count),
        "confidence": f"{CONFIDENCE:.0%}",
        "same_within": f"{SAME_WITHIN:.0%}",
        "notable": f"{NOTABLE - 1:.0%}",
        "large_in_l2s": LARGE_IN_L2S,
    }


def _set_up(study: Study) -> Table:
    whole = method.set_up(study)
    return replace(
        whole, rows=[row for row in whole.rows if row[0] not in ONLY_IN_THE_APPENDIX], compact=True
    )


def _versions(study: Study) -> str:
    environments = [c.workload.environment for c in study.contests if c.workload.environment]
    found = ((name, each.versions.get(name)) for name in ("torch", *LANGUAGES) for each in environments)
    return words.listing(f"{look(name).name} {version}" for name, version in found if version)


def _appendices(results: Results) -> list[Section]:
    study = results.study
    notes = [
        *limits.section(study).blocks,
        *appendix.failures(study).blocks,
        gaps.stale_table(study.stale.values()),
    ]
    return [
        Section("The workloads of each kind of work", [_workloads(results)]),
        replace(method.section(study), title="The method in full"),
        Section("Flags, failures and changed code", notes),
        Section("The published times beside ours", [published.times(results)]),
        _counters(results),
        appendix.full_tables(study),
        audit.section(study),
        diagnosis.section(study),
    ]


def _workloads(results: Results) -> Table:
    rows: list[Row] = []
    for family, by_gpu in results.families.items():
        rows.append(f"{family.name}, on {words.listing(by_gpu)}")
        listed = {
            op: "; ".join(
                f"{problem} ({', '.join(contest.case.dtype for contest in group)})"
                for problem, group in grouped(contests, lambda contest: contest.problem).items()
            )
            for op, contests in by_op(results.leading[family].contests).items()
        }
        rows += [[", ".join(ops), shapes] for shapes, ops in grouped(listed, listed.__getitem__).items()]
    caption = "Every speed-up and gap of a kind of work covers all of its workloads here, and no others."
    return Table(caption, [text_column("Operations", 1), text_column("Shapes", 2.6)], rows, compact=True)


def _counters(results: Results) -> Section:
    gpu = next(iter(results.gpus), "")
    ran = [contest for c in results.leading.values() if c.gpu == gpu for contest in c.contests]
    profiled = {
        op: group
        for op, group in by_op(ran).items()
        if any(s.result.profile for c in group for s in c.scores)
    }
    return Section(
        f"Rooflines and counters on {gpu}",
        [Section(op, counters.blocks(group)) for op, group in profiled.items()],
    )
