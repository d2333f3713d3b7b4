"""Does a kernel beat cuBLAS, or only the algorithm that cuBLAS picks by default?"""

from kernelscope.records import BASELINE
from kernelscope.report import words
from kernelscope.report.charts.rows import Panel, most_rows, row_chart
from kernelscope.report.document import Block, Bullets, Figure, Section
from kernelscope.report.standings import against, combined, meetings, name_in, tally
from kernelscope.report.study import Contest, Study, spread, timed_frameworks

TUNED = "cublaslt"
RIVALS = {BASELINE: "default cuBLAS", TUNED: "tuned cuBLASLt"}


def section(study: Study) -> Section:
    blocks: list[Block | None] = []
    for setting, contests in study.on_gpus.items():
        if tuned := [c for c in contests if TUNED in c.entries and len(c.entries) > 1]:
            text = (
                "PyTorch calls the algorithm that cuBLAS picks by default. Tuned cuBLASLt is the best of the "
                f"candidates that its heuristic returns. Over {words.counted(len(tuned), 'workload')}"
                f"{study.where(setting)}:"
            )
            blocks += [text, Bullets(_verdicts(tuned)), _figure(tuned, study.where(setting))]
    return Section("Against default and tuned cuBLAS", blocks)


def _verdicts(contests: list[Contest]) -> list[str]:
    items = []
    for framework in timed_frameworks(contests):
        rivals = {BASELINE: [], TUNED: [BASELINE]}.get(framework, list(RIVALS))
        clauses = [
            f"{against(overall, RIVALS[rival])} ({tally(speedups)})"
            for rival in rivals
            if (overall := combined(speedups := meetings(contests, framework, rival)))
        ]
        if clauses:
            name = "Tuned cuBLASLt" if framework == TUNED else name_in(contests, framework)
            items.append(f"{name} {'. It '.join(clauses)}.")
    return items


def _figure(contests: list[Contest], where: str) -> Figure:
    frameworks = [framework for framework in timed_frameworks(contests) if framework != BASELINE]
    shown = spread(contests, most_rows(len(frameworks)))
    panels = []
    for rival, name in RIVALS.items():
        speedups = {
            framework: [next(iter(meetings([contest], framework, rival)), None) for contest in shown]
            for framework in frameworks
            if framework != rival
        }
        panels.append(Panel(f"Speed-up over {name} (×)", speedups, log=True, guide=1))
    caption = words.sentences(
        f"Paired speed-ups over both baselines{where}, with their confidence intervals.",
        f"Shown are {len(shown)} of {len(contests):,} workloads." if len(shown) < len(contests) else None,
    )
    return Figure(caption, row_chart([contest.name for contest in shown], panels))
