"""The first page's figure and table, which the README shows too, and the abstract."""

from collections.abc import Mapping

from kernelscope.paper.answer import Answer, names
from kernelscope.paper.charts import effects_chart
from kernelscope.paper.questions import hardware, ladders, languages
from kernelscope.paper.results import LANGUAGES, NOTABLE, Comparison, Results
from kernelscope.report import words
from kernelscope.report.baselines import baseline_mode, baseline_of, has_compiled
from kernelscope.report.document import Cell, Column, Figure, Row, Table, text_column
from kernelscope.report.palette import framework_columns
from kernelscope.report.sections.highlights import outcome
from kernelscope.report.standings import mean
from kernelscope.report.study import by_op, dtypes_of, scores_of

CAPTION = (
    "What each choice does to the speed, on one scale. Left, the fastest language over the slowest; "
    "right, one change within the same language."
)


def figure(results: Results) -> Figure:
    others = {
        "Algorithm": ladders.effects(results),
        "Precision": hardware.precision_effects(results),
        f"{' to '.join(results.gpus[:2])}, least and most": hardware.gpu_effects(results),
    }
    panels = [{"Language": languages.effects(results)}, others]
    return Figure(CAPTION, effects_chart(panels, results.gpus, "Ratio of speeds (×)"))


def table(results: Results) -> Table:
    shown = [comparison for family, comparison in results.leading.items() if family.is_highlight]
    shown = shown or list(results.leading.values())
    compiled = any(has_compiled(comparison.contests) for comparison in shown)
    rows: list[Row] = [
        [
            results.name(comparison),
            _operations(comparison),
            f"{len(comparison.contests):,}",
            baseline_mode(comparison.contests) if compiled else "",
            _baseline_rate(comparison),
            *_speedups(comparison),
        ]
        for comparison in shown
    ]
    baseline = "the faster of eager and compiled PyTorch" if compiled else "eager PyTorch"
    caption = (
        f"Speed-up over {baseline} on {next(iter(results.gpus), 'a GPU')}, by device time, as the geometric "
        "mean of each row’s workloads. Bold marks the fastest language, and any not shown to be slower."
    )
    columns = [text_column("Work", 2.3), text_column("Operations", 3.5), Column("Workloads", 1.5)]
    columns += [text_column("Against", 2.65), Column("PyTorch", 1.65), *framework_columns(LANGUAGES, 1.1)]
    return Table(caption, columns, rows, compact=compiled)


def _operations(comparison: Comparison) -> str:
    contests, ops = comparison.contests, by_op(comparison.contests)
    if len(contests) == 1:
        return contests[0].name
    if len(ops) > 1:
        return words.listing(ops, 3)
    return f"{next(iter(ops))} in {words.listing(dtypes_of(contests))}"


def _baseline_rate(comparison: Comparison) -> str:
    scores = [score for contest in comparison.contests if (score := baseline_of(contest))]
    if comparison.contests[0].multiplies_matrices:
        return words.quantity(mean(score.tflops for score in scores), "TFLOP/s")
    return words.quantity(mean(score.gbps for score in scores), "GB/s")


def _speedups(comparison: Comparison) -> list[Cell]:
    best = comparison.front if len(comparison.languages) > 1 else []
    return [
        Cell(words.times(comparison.speedups[name].value), "best" * (name in best))
        if name in comparison.languages
        else outcome([score for score in scores_of(comparison.contests) if score.case.framework == name])
        for name in LANGUAGES
    ]


def abstract(results: Results, answers: Mapping[str, Answer]) -> str:
    study = results.study
    present = [name for name in LANGUAGES if any(score.case.framework == name for score in study.scores)]
    if not (present and results.gpus):
        return "These results hold no kernel in CUDA, Triton or Helion that was timed on a GPU."
    ops = {gpu: len(by_op(contests)) for gpu, contests in results.runs.items()}
    most = max(ops.values())
    gpus = words.listing(gpu for gpu, count in ops.items() if count == most)
    fewer = "".join(f", and for {count} on {gpu}" for gpu, count in ops.items() if count < most)
    quoted = f"; figures are from {results.gpus[0]} unless noted" * (len(results.gpus) > 1)
    scope = (
        f"We compare {names(present)} kernels for {words.counted(most, 'operation')} on {gpus}{fewer}. "
        "All run at equal precision, are checked against an fp64 reference, and are timed in turns "
        f"with PyTorch{quoted}."
    )
    thesis, others = other_choices(results)
    gists = [answers[name].gist for name in ("published", "baseline", "costs")]
    return words.sentences(scope, thesis, answers["languages"].gist, others, *gists)


def other_choices(results: Results) -> tuple[str | None, str | None]:
    """Whether they outweigh the language, and how much each is worth."""
    changes = {
        "the algorithm": ladders.effects(results),
        "the precision": hardware.precision_effects(results),
    }
    most = {name: max(effect.first for effect in effects) for name, effects in changes.items() if effects}
    widest = max((effect.first for effect in languages.effects(results)), default=None)
    if not (most and widest):
        return None, None
    weightier = " or ".join(name for name, ratio in most.items() if ratio > NOTABLE * widest)
    worth = words.listing(f"{name} is worth up to {words.times(ratio)}" for name, ratio in most.items())
    thesis = f"The language matters less than {weightier}." if weightier else None
    return thesis, f"Within one language, {worth}."
