"""The report's front matter and the order of its sections. One that has no data leaves itself out."""

from datetime import UTC, datetime

from kernelscope.records import Sweep
from kernelscope.report.document import Document
from kernelscope.report.options import Options
from kernelscope.report.sections import (
    abstract,
    appendix,
    audit,
    costs,
    diagnosis,
    hardware,
    highlights,
    ladder,
    limits,
    method,
    operations,
    precision,
    profiles,
    rankings,
    vendor,
)
from kernelscope.report.study import Study


def compose(study: Study, stored: list[Sweep], options: Options) -> Document:
    """`stored` is every sweep of the store, in which a changed kernel finds its previous revision."""
    moments = [contest.workload.measured_at for contest in study.contests]
    latest = max(moments or [sweep.info.started_at for sweep in study.sweeps])
    tables = highlights.tables(study)
    return Document(
        title=options.title or abstract.title(study),
        subtitle=abstract.subtitle(study, latest),
        created=datetime.fromtimestamp(latest, UTC).isoformat(timespec="seconds"),
        abstract=abstract.text(study),
        highlight=tables[0] if tables else None,
        sections=[
            method.section(study),
            highlights.section(tables[1:]),
            operations.section(study),
            precision.section(study),
            ladder.section(study),
            vendor.section(study),
            hardware.gpus(study),
            hardware.energy(study),
            costs.section(study),
            rankings.leaderboard(study),
            rankings.history(study, stored),
            profiles.section(study),
            audit.section(study),
            limits.section(study),
            appendix.failures(study),
            diagnosis.section(study),
            appendix.full_tables(study),
        ],
    )
