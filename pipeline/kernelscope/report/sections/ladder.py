"""The CUDA GEMM ladder: what each step gained, and the counter that it moved."""

from itertools import pairwise

from kernelscope.ncu.metrics import METRICS
from kernelscope.records import BASELINE
from kernelscope.report import words
from kernelscope.report.charts.rows import Panel, row_chart
from kernelscope.report.document import Block, Cell, Column, Figure, Row, Section, Table, text_column
from kernelscope.report.sections.counters import counters_of, diagnosis_of, show_metric
from kernelscope.report.standings import CUBLAS_OPS, against, speedup_over
from kernelscope.report.study import Contest, Study, largest_of_each_dtype
from kernelscope.scoring.scores import Score
from kernelscope.scoring.statistics import verdict

STEPS = {
    "naive": "a thread for each output",
    "coalesced": "neighbours read neighbours",
    "tiled": "tiles in shared memory",
    "blocktile_2d": "a 2-D tile in registers",
    "vectorized": "16-byte loads",
    "vectorized_transposed": "A transposed in shared memory",
    "warptile": "a tile for each warp",
    "tensor_core": "mma instructions",
    "wgmma": "wgmma, fed by TMA",
    "wgmma_persistent": "persistent, specialised warps",
}
# The work that a step can save. Rates are left out: they all rise when the time falls.
COUNTS = ("dram_bytes", "global_sectors", "load_requests", "shared_wavefronts", "instructions")
# Between captures, counts repeat to a few percent and rates to a few points.
NOTABLE_RATIO = 1.1
NOTABLE_POINTS = 5
NO_COUNTER = "none notably"


def section(study: Study) -> Section:
    blocks: list[Block | None] = []
    for setting, contests in study.on_gpus.items():
        for contest in largest_of_each_dtype(contest for contest in contests if len(steps_of(contest)) > 1):
            name = contest.name + study.where(setting)
            blocks += [summary(contest, name), _figure(contest, name), table(contest, name)]
    return Section("The GEMM ladder", blocks)


def steps_of(contest: Contest) -> list[Score]:
    if contest.case.op not in CUBLAS_OPS:
        return []
    ranked = {s.case.variant: s for s in contest.scores if s.ranked and s.case.framework == "cuda"}
    return [ranked[variant] for variant in STEPS if variant in ranked]


def summary(contest: Contest, name: str) -> str:
    steps = steps_of(contest)
    gains = {after.case.variant: speedup_over(after, before) for before, after in pairwise(steps)}
    gained = [variant for variant, gain in gains.items() if verdict(gain) == "faster"]
    lost = [variant for variant, gain in gains.items() if verdict(gain) == "slower"]
    greatest = max(gained, key=lambda variant: gains[variant].value, default=None)
    first, last = steps[0], steps[-1]
    return words.sentences(
        f"On {name}, the last of {len(steps)} steps, {last.case.variant},",
        f"{against(speedup_over(last, first), first.case.variant)}.",
        f"It {against(last.speedup, 'cuBLAS')}." if last.speedup else None,
        f"The step to {greatest} gains the most, {words.times(gains[greatest].value)}." if greatest else None,
        f"Going to {words.listing(lost)} loses time." if lost else None,
    )


def _figure(contest: Contest, name: str) -> Figure:
    steps, baseline = steps_of(contest), contest.entries.get(BASELINE)
    guide = baseline.tflops if baseline else None
    panel = Panel("Rate (TFLOP/s)", {"cuda": [step.tflops for step in steps]}, bars=True, guide=guide)
    line = f"The dashed line is cuBLAS, at {words.quantity(guide, 'TFLOP/s')}." if guide else None
    chart = row_chart([step.case.variant for step in steps], [panel])
    return Figure(words.sentences(f"The ladder on {name}.", line), chart)


def table(contest: Contest, name: str) -> Table:
    steps = steps_of(contest)
    rows: list[Row] = []
    for before, step in zip([None, *steps], steps, strict=False):
        diagnosis = diagnosis_of(step)
        rows.append(
            [
                step.case.variant,
                Cell(STEPS[step.case.variant], "quiet"),
                words.duration(step.time_us),
                words.times(speedup_over(step, before).value) if before else "",
                words.percent(100 * step.speedup.value if step.speedup else None),
                moved(before, step) if before else "",
                (diagnosis and diagnosis.limiter) or words.MISSING,
            ]
        )
    columns = [
        text_column("Step", 2.4),
        text_column("Idea", 2.75),
        Column("Time", 1.05),
        Column("Gain", 0.85),
        Column("Of cuBLAS", 1.15),
        text_column("Counter that moved most", 2.85),
        text_column("Limited by", 1.5),
    ]
    return Table(f"Each step on {name}, against the step before it.", columns, rows, compact=True)


def moved(before: Score, after: Score) -> str:
    """The tensor pipe where its use changed; otherwise the count that moved most in step with the time."""
    calls = counters_of(before), counters_of(after)
    if not (calls[0] and calls[1]):
        return words.MISSING
    old, new = calls[0].metrics, calls[1].metrics
    if (
        "tensor_pct" in old.keys() & new.keys()
        and abs(new["tensor_pct"] - old["tensor_pct"]) >= NOTABLE_POINTS
    ):
        return f"Tensor pipe {' → '.join(show_metric('tensor_pct', m['tensor_pct']) for m in (old, new))}"
    direction = 1 if speedup_over(after, before).value < 1 else -1
    ratios = {name: new[name] / old[name] for name in COUNTS if old.get(name) and new.get(name)}
    most = max(ratios, key=lambda name: ratios[name] ** direction, default=None)
    if most is None or ratios[most] ** direction < NOTABLE_RATIO:
        return NO_COUNTER
    return f"{METRICS[most].label} {'×' if direction > 0 else '÷'}{words.number(ratios[most] ** direction)}"
