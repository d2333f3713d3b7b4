"""Method and set-up. The prose is in templates/method/; its facts come from the stored runs."""

import shlex
from collections import Counter
from statistics import median

from kernelscope.records import Environment, SweepInfo
from kernelscope.report import words
from kernelscope.report.document import Column, Listing, Row, Section, Table, text_column
from kernelscope.report.palette import DTYPE_ORDER, LIBRARIES, in_order
from kernelscope.report.sections import highlights
from kernelscope.report.standings import CUBLAS_OPS
from kernelscope.report.study import CPU, Study, by_op, dtypes_of, gpu_name, grouped
from kernelscope.report.templating import render
from kernelscope.scoring.statistics import CONFIDENCE, SAME_WITHIN
from kernelscope.stages.rules import BY_WALL

MOST_CHECKS = 14
MOST_COMMANDS = 20


def section(study: Study) -> Section:
    if not study.contests:
        return Section("Method and set-up", [])
    fairness = render(
        "method/fairness.html.j2",
        dtypes=dtypes_of(study.contests),
        cublas_ops=[op for op in by_op(c for c in study.contests if c.case.gpu != CPU) if op in CUBLAS_OPS],
    )
    parts = [
        Section("Hardware and software", [set_up(study)]),
        _gate(study),
        _timer(study),
        _counters(study),
        reproduction(study),
    ]
    return Section("Method and set-up", [fairness, highlights.basis(study), *parts])


def in_brief(study: Study) -> Section:
    """For a short PDF, which leaves the whole method to the HTML."""
    if not study.contests:
        return Section("The method in brief", [])
    environments = [c.workload.environment for c in study.contests if c.workload.environment]
    prose = render(
        "method/brief.html.j2",
        ranks=bool(study.on_gpus),
        has_tasks=any(contest.case.defined_by == "gpumode" for contest in study.contests),
        basis=highlights.basis(study),
        libraries=_facts(environments)["Libraries"] if environments else None,
        confidence=f"{CONFIDENCE:.0%}",
        same_within=f"{SAME_WITHIN:.0%}",
    )
    return Section("The method in brief", [prose, *reproduction(study).blocks[1:]])


def set_up(study: Study) -> Table:
    environments = [c.workload.environment for c in study.contests if c.workload.environment]
    gpus = grouped(environments, lambda environment: environment.device.config_name)
    facts = [_facts(group) for group in gpus.values()]
    names = dict.fromkeys(name for found in facts for name, value in found.items() if value)
    rows: list[Row] = [[name, *(found.get(name) or words.MISSING for found in facts)] for name in names]
    caption = "The set-up, as each device and library described itself."
    if set(gpus) - {CPU}:
        caption += " Peaks are theoretical, dense and at the boost clock, while the copy is measured."
    return Table(caption, [text_column(""), *(Column(gpu_name(gpu), 1.7, False) for gpu in gpus)], rows)


def _facts(environments: list[Environment]) -> dict[str, str | None]:
    device = environments[-1].device
    copies = [environment.copy_gbps for environment in environments if environment.copy_gbps]
    copy = words.quantity(median(copies), "GB/s") if copies else None
    if copy and device.peak_gbps:
        copy += f" ({words.percent(100 * median(copies) / device.peak_gbps)} of the peak)"
    chip = [
        "sm_{}{}".format(*device.capability) if device.capability else None,
        f"{device.sm_count} SMs" if device.sm_count else None,
        f"{device.memory_bytes / 2**30:.0f} GiB of memory",
        f"{device.l2_bytes / 2**20:.0f} MiB of L2" if device.l2_bytes else None,
    ]
    peaks = [f"{d} {words.number(device.peak_tflops[d])}" for d in in_order(device.peak_tflops, DTYPE_ORDER)]
    versions = grouped((item for e in environments for item in e.versions.items()), lambda item: item[0])
    return {
        "Device": words.listing(environment.device.name for environment in environments),
        "Resources": ", ".join(filter(None, chip)),
        "Peak DRAM bandwidth": words.quantity(device.peak_gbps, "GB/s") if device.peak_gbps else None,
        "Device copy, read and written": copy,
        "Peak TFLOP/s": ", ".join(peaks),
        "Driver": words.listing(e.device.driver for e in environments if e.device.driver),
        "Libraries": ", ".join(
            f"{name} {words.listing(v for _, v in seen)}" for name, seen in versions.items()
        ),
        "Git commit": words.listing(_short(e.git_commit) for e in environments if e.git_commit),
    }


def _short(commit: str) -> str:
    return commit[:12] + commit[40:]  # whatever follows the 40 hex digits, such as "-dirty"


def _gate(study: Study) -> Section:
    checks = Counter(check for score in study.scores for check in score.result.checks)
    common = [f"{words.clipped(check, 200)} ({count:,})" for check, count in checks.most_common(MOST_CHECKS)]
    if len(checks) > MOST_CHECKS:
        common.append(
            f"and {words.counted(len(checks) - MOST_CHECKS, 'rarer one')}, listed in each case’s run"
        )
    prose = render(
        "method/gate.html.j2",
        has_ops=any(contest.case.is_declared_op for contest in study.contests),
        has_models=any(contest.case.defined_by in ("kernelbench", "function") for contest in study.contests),
        has_tasks=any(contest.case.defined_by == "gpumode" for contest in study.contests),
        checks=common,
    )
    return Section("The correctness gate", [prose])


def _timer(study: Study) -> Section:
    timings = [score.result.timing for score in study.scores if score.result.timing]
    if not timings:
        return Section("The timer", [])
    prose = render(
        "method/timer.html.j2",
        modes={score.case.timing for score in study.scores if score.result.timing},
        by_wall=any(score.case.timing.endswith(BY_WALL) for score in study.scores),
        has_wall=any(timing.wall_rounds_us for timing in timings),
        ranks=bool(study.on_gpus),
        samples=words.span((len(timing.samples_us) for timing in timings), words.count),
        confidence=f"{CONFIDENCE:.0%}",
        same_within=f"{SAME_WITHIN:.0%}",
    )
    return Section("The timer", [prose])


def _counters(study: Study) -> Section:
    profiled = sum(score.result.profile is not None for score in study.scores)
    prose = render("method/counters.html.j2", profiled=profiled, cases=len(study.scores))
    return Section("Counters", [prose if profiled else None])


def _origin(info: SweepInfo) -> str:
    gpus = words.listing(gpu_name(case.gpu) for case in info.cases)
    return f"{info.id} on {gpus}" if gpus else info.id


def reproduction(study: Study) -> Section:
    """Only the default experiment needs no override, so any other without one came from `compare()`."""
    measured = (sweep.info for sweep in study.sweeps if sweep.workloads)
    sweeps = [info for info in measured if info.overrides or info.experiment == "default"]
    lines = [
        line
        for info in sweeps[-MOST_COMMANDS:]
        for line in (f"# {_origin(info)}", shlex.join(["kernelscope", "sweep", *info.overrides]))
    ]
    which = f"The last {MOST_COMMANDS} sweeps" if len(sweeps) > MOST_COMMANDS else "The results"
    text = f"{which} were measured as follows. Rendering them again needs only the store, and no GPU."
    builds = (score.result.build for score in study.scores if score.case.framework not in LIBRARIES)
    if any(build and build.config_origin == "tuned" for build in builds):
        text += " A tuned configuration that does not ship with its kernel needs kernelscope tune first."
    return Section("Reproducing this report", [text, Listing(lines)] if lines else [])
