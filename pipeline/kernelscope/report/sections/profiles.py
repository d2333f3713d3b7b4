"""Nsight Compute files that were made elsewhere: their longest kernels, and what limits each."""

import heapq

from kernelscope.analysis.diagnosis import Diagnosis, diagnose
from kernelscope.records import ImportedProfile, KernelProfile, Profile
from kernelscope.report import words
from kernelscope.report.document import Bullets, Column, Row, Section, Table, text_column
from kernelscope.report.sections.counters import show_metric
from kernelscope.report.study import Study

MOST_FILES = 50
MOST_KERNELS = 20  # a file may hold 100,000; `kernelscope metrics` prints them all
MOST_DIAGNOSED = 5
COLUMNS = {
    "duration_ns": "Duration",
    "dram_pct": "DRAM",
    "l2_pct": "L2",
    "sm_pct": "SM",
    "tensor_pct": "Tensor",
    "occupancy_pct": "Occup.",
    "registers_per_thread": "Regs.",
}


def section(study: Study) -> Section:
    files = [profile for sweep in study.sweeps for profile in sweep.info.profiles]
    introduction = words.sentences(
        "These profiles were captured elsewhere. Their kernels passed no gate, and their durations are the "
        "profiler’s, so they are not compared with benchmark times.",
        f"Shown are the last {MOST_FILES} of {len(files):,} files." if len(files) > MOST_FILES else None,
    )
    return Section("Imported profiles", [introduction, *map(_file, files[-MOST_FILES:])] if files else [])


def _file(file: ImportedProfile) -> Section:
    kernels = file.profile.kernels
    longest = heapq.nlargest(MOST_KERNELS, kernels, key=lambda kernel: kernel.metrics.get("duration_ns", 0))
    diagnoses = [diagnose(Profile(kernels=[kernel]), None, None, None) for kernel in longest]
    rows: list[Row] = [
        [
            _name(kernel, 100),
            *(show_metric(name, kernel.metrics.get(name)) for name in COLUMNS),
            diagnosis.limiter or words.MISSING,
        ]
        for kernel, diagnosis in zip(longest, diagnoses, strict=True)
    ]
    items = [
        f"{_name(kernel, 60)}: {_verdict(diagnosis)}"
        for kernel, diagnosis in zip(longest[:MOST_DIAGNOSED], diagnoses, strict=False)
        if diagnosis.limiter or diagnosis.findings
    ]
    which = (
        f"The {len(longest)} longest of {len(kernels):,} kernels"
        if len(kernels) > len(longest)
        else "The kernels"
    )
    caption = (
        f"{which} in {words.clipped(file.name, 120)} (SHA-256 {file.sha256[:12]}). "
        "Throughputs are shares of the peak; a dash was not collected."
    )
    columns = [
        text_column("Kernel", 5),
        *(Column(title, max(1, len(title) / 6)) for title in COLUMNS.values()),
        text_column("Limited by", 1.6),
    ]
    table = Table(caption, columns, rows, compact=True)
    return Section(words.clipped(file.name, 60), [table, Bullets(list(dict.fromkeys(items)))])


def _verdict(diagnosis: Diagnosis) -> str:
    evidence = [diagnosis.evidence] if diagnosis.limiter else []
    evidence += [finding.evidence for finding in diagnosis.findings]
    advice = [finding.advice for finding in diagnosis.findings]
    return words.sentences(f"{'; '.join(dict.fromkeys(evidence))}.", *advice)


def _name(kernel: KernelProfile, most: int) -> str:
    return words.clipped(kernel.kernel.removeprefix("void "), most)
