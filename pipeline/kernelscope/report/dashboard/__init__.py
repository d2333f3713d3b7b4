"""The dashboard: one HTML file that holds its data, its script and its chart library."""

from typing import Any

from kernelscope.records import FAILURES
from kernelscope.report.dashboard.answers import answers
from kernelscope.report.dashboard.details import COUNTER_LABELS, details, source_lists, source_texts
from kernelscope.report.document import Document
from kernelscope.report.palette import look
from kernelscope.report.sections.audit import round_percentiles
from kernelscope.report.sections.scaling import dimension_names
from kernelscope.report.study import Contest, Study, frameworks_of
from kernelscope.report.templating import render
from kernelscope.scoring.figures import figures
from kernelscope.scoring.scores import Score

# In the order of preference for the first view.
METRICS = {
    "speedup": "Speed-up over PyTorch (×)",
    "time_us": "Time (µs)",
    "wall_speedup": "Speed-up by the wall clock (×)",
    "wall_us": "Wall time (µs)",
    "gbps": "Bandwidth (GB/s)",
    "tflops": "Rate (TFLOP/s)",
    "pct_of_limit": "Share of the GPU’s limit (%)",
    "pct_of_copy": "Share of a device copy (%)",
    "dram_pct": "DRAM throughput (% of peak)",
    "sm_pct": "SM throughput (% of peak)",
    "launch_overhead_us": "Launch overhead (µs)",
    "joules_per_call": "Energy per call (J)",
    "rel_l2_error": "Relative L2 error (ratio)",
}


def dashboard(study: Study, document: Document) -> str:
    cases = [(run, contest, score) for run, contest in enumerate(study.contests) for score in contest.scores]
    data = {
        "rows": _columnar([_row(*case, is_stale=study.is_stale(*case[1:])) for case in cases]),
        "details": _columnar([details(contest, score) for _, contest, score in cases]),
        "sizes": list(map(_sizes, study.contests)),
        "answers": list(answers(study)),
        "source_lists": source_lists(study),
        "sources": source_texts(study),
        "counter_labels": COUNTER_LABELS,
        "metrics": list(METRICS.items()),
        "failures": sorted(FAILURES),
        "settings": [setting.name for setting in study.settings],
        "looks": [[name, look(name)._asdict()] for name in frameworks_of(study.contests)],
    }
    return render("dashboard.html.j2", document=document, data=data)


def _columnar(objects: list[dict[str, Any]]) -> dict[str, Any]:
    """With each key written once, which halves the page."""
    return {"keys": list(objects[0]) if objects else [], "values": [list(one.values()) for one in objects]}


def _sizes(contest: Contest) -> list[tuple[str, int]]:
    """What the size chart can plot against."""
    if not (shape := contest.case.shape):
        return []
    named = list(zip(dimension_names(contest.case), shape, strict=True))
    return [
        *reversed(named),
        ("Last dimension", shape[-1]),
        ("Product of the dimensions", contest.size),
    ]


def _row(run: int, contest: Contest, score: Score, is_stale: bool) -> dict[str, Any]:
    """A line of the table, and of its CSV."""
    case, result = score.case, score.result
    return {
        "experiment": contest.sweep.info.experiment,
        "sweep_id": contest.sweep.info.id,
        "timing_run": run,
        "labels": ", ".join(case.labels),
        "op": case.op,
        "dtype": case.dtype,
        "shape": contest.problem,
        "elements": contest.size,
        "gpu": contest.setting.name,
        "timing": case.timing,
        "framework": case.framework,
        "variant": case.variant,
        "status": result.status,
        "reason": result.reason,
        "ranked": score.ranked,
        "flags": "; ".join(score.flags + ["stale: its source has changed since"] * is_stale),
        "verdict": score.verdict,
        "wall_verdict": score.wall_verdict,
        **figures(score),
        "rounds_p20_p50_p80_us": round_percentiles(result.timing.rounds_us) if result.timing else None,
        "source_sha256": result.build.source_sha256 if result.build else None,
    }
