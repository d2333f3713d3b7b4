"""The cases of a published study whose kernel source has changed since they were measured."""

from collections.abc import Sequence

from kernelscope.records import Case
from kernelscope.report import words
from kernelscope.report.document import Row, Section, Table, text_column
from kernelscope.report.palette import contender_name
from kernelscope.report.study import Setting, gpu_name, grouped

TITLE = "Stale cases"


def warning(cases: Sequence[Case]) -> str | None:
    amount = words.counted(len(cases), "case")
    gpus = words.listing(gpu_name(case.gpu) for case in cases)
    return f"The source of {amount} on {gpus} has changed since; see “{TITLE}”." if cases else None


def section(cases: Sequence[Case]) -> Section:
    kernels = grouped(cases, lambda c: (c.op, contender_name(c), Setting(c.gpu, c.timing).name))
    rows: list[Row] = [[*kernel, _workloads(group)] for kernel, group in kernels.items()]
    columns = [text_column("Operation", 1.3), text_column("Contender", 1.5), text_column("GPU", 0.8)]
    caption = "Cases whose source digest differs from that of the current source. Measure them again."
    return Section(TITLE, [Table(caption, [*columns, text_column("Workloads", 5)], rows, compact=True)])


def _workloads(cases: list[Case]) -> str:
    problems = grouped(cases, lambda case: words.problem(case.shape, case.params))
    return "; ".join(f"{name} ({', '.join(c.dtype for c in group)})" for name, group in problems.items())
