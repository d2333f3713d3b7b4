"""The claims of a published comparison, beside the stored cases that repeat its configurations."""

from kernelscope.report import words
from kernelscope.report.claims import CLAIMS
from kernelscope.report.document import Column, Row, Section, Table, text_column
from kernelscope.report.palette import look
from kernelscope.report.publication import LANGUAGES, Match, matches, publication
from kernelscope.report.study import Study, gpu_name, grouped


def section(study: Study) -> Section:
    source = publication()
    found = {s: matches(contests) for s, contests in study.on_gpus.items() if s.timing == "cold"}
    setting = max(found, key=lambda s: (bool(found[s]) and s.gpu == source.gpu, len(found[s])), default=None)
    if setting is None or not found[setting]:
        return Section("", [])
    matched = found[setting]
    repeated = len({(match.op, match.published.name) for match in matched})
    total = sum(map(len, source.ops.values()))
    introduction = words.sentences(
        f"{source.name} ({source.owner}, {source.licence}) compared the same three languages on an",
        f"{gpu_name(source.gpu)}. This report repeats {'all' if repeated == total else repeated} of its",
        f"{total} configurations on {setting.name}, with other kernels.",
        "Where it gives a size as “K” we read 1,024, and where it names no precision, fp32.",
        "Its figures come from Nsight Compute, and ours from the timer unless they are called counters.",
    )
    every_contest = [contest for contests in study.on_gpus.values() for contest in contests]
    judged = [judgement for claim in CLAIMS if (judgement := claim(matched, every_contest))]
    verdicts = Table(
        f"The published claims that these runs bear on, measured on {setting.name}.",
        [
            text_column("Published claim", 3),
            text_column("Measured here", 3.4),
            text_column("With our kernels", 1.4),
        ],
        [[judgement.claim, judgement.measured, judgement.verdict] for judgement in judged],
    )
    reasons = [judgement.reason for judgement in judged]
    return Section("The published claims", [introduction, verdicts, *reasons, _times(matched, setting.name)])


def _times(matched: list[Match], setting: str) -> Table:
    rows: list[Row] = []
    for op, group in grouped(matched, lambda match: match.op).items():
        rows += [op, *map(_row, group)]
    columns = [text_column("Configuration", 2.2), text_column("Shape", 2.1), text_column("Type", 0.6)]
    columns += [
        Column(f"{side} {look(name).name}", 0.95) for side in ("Published", "Measured") for name in LANGUAGES
    ]
    caption = (
        f"The published profiler durations on {gpu_name(publication().gpu)}, beside our benchmark times on "
        f"{setting}. A tf32 row is an fp32 configuration, run on tensor cores."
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
