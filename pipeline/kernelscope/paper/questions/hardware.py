"""What do precision, tuning and a newer GPU buy?"""

from typing import NamedTuple

from kernelscope.paper.answer import Answer, Effect, Parts, ratio_span
from kernelscope.paper.families import FAMILIES, HALF, family_of
from kernelscope.paper.results import LANGUAGES, Results, languages_of
from kernelscope.records import BASELINE
from kernelscope.report import words
from kernelscope.report.charts.rows import Panel, row_chart
from kernelscope.report.document import Column, Figure, Row, Table, text_column
from kernelscope.report.pairing import FULL_PRECISION, Pair, matched, precision_pairs, speedup_across
from kernelscope.report.palette import look
from kernelscope.report.sections import energy
from kernelscope.report.sections.hardware import same_kernels
from kernelscope.report.sections.vendor import TUNED
from kernelscope.report.standings import CUBLAS_OPS, combined, mean, meetings
from kernelscope.report.study import Contest, conclusive, grouped, without_small

SUBJECTS = {"GEMM": CUBLAS_OPS, "softmax": {"softmax", "softmax_backward"}, "vector add": {"vector_add"}}
ON_THE_FIRST_PAGE = (("softmax", HALF), ("GEMM", ("tf32",)), ("GEMM", HALF))  # in the dtype that gains most


class Narrowing(NamedTuple):
    """The shapes of one subject that ran both in IEEE fp32 and in a narrower precision."""

    subject: str
    dtype: str
    pairs: dict[str, list[Pair]]  # by GPU

    @property
    def effect(self) -> Effect:
        gains = {gpu: gain for gpu, pairs in self.pairs.items() if (gain := _gain(pairs))}
        return Effect(f"{self.subject}, {FULL_PRECISION} to {self.dtype}", gains)


class TuningGain(NamedTuple):
    """Of one kernel with its searched configuration, over the same kernel with its default one."""

    language: str
    op: str
    workload: str
    ratio: float


def answer(results: Results) -> Answer:
    narrowings, newer = _narrowings(results), _across_gpus(results)
    tuned = _tuning_gains(results)
    gains = [
        f"{words.times(each.effect.first)} on {each.subject} in {each.dtype}"
        for each in _foremost(narrowings)
    ]
    lead = words.sentences(
        f"Over IEEE {FULL_PRECISION}, a narrower precision gives {words.listing(gains)}." if gains else None,
        _tuning_sentence(tuned),
        _gpu_sentence(results),
    )
    metered = energy.metered(results.study)
    parts: Parts = {
        "precision": _precision_table(results, narrowings),
        "searched": _searched(tuned),
        "tuning": _tuning(results),
        "peaks": _peaks(results, newer),
        "gpus": _gpu_figure(results, newer),
        "energy": _energy(metered),
        "joules": energy.table(results.study, metered),
    }
    return Answer(lead, parts)


def precision_effects(results: Results) -> list[Effect]:
    return [each.effect for each in _foremost(_narrowings(results))]


def _foremost(narrowings: list[Narrowing]) -> list[Narrowing]:
    found = {(each.subject, each.dtype): each for each in narrowings}
    ran = (
        [found[subject, d] for d in dtypes if (subject, d) in found] for subject, dtypes in ON_THE_FIRST_PAGE
    )
    return [max(choices, key=lambda each: each.effect.first) for choices in ran if choices]


def gpu_effects(results: Results) -> list[Effect]:
    """The least and the greatest gain."""
    gains = {name: gain for name, pairs in _across_gpus(results).items() if (gain := _gain(pairs))}
    ends = dict.fromkeys(end(gains, key=gains.__getitem__) for end in (min, max) if gains)
    return [Effect(name, {results.gpus[1]: gains[name]}) for name in ends]


def _gain(pairs: list[Pair]) -> float | None:
    return mean(speedup_across(pairs, name) for name in LANGUAGES)


def _narrowings(results: Results) -> list[Narrowing]:
    found: dict[tuple[str, str], dict[str, list[Pair]]] = {}
    for subject, ops in SUBJECTS.items():
        for gpu in results.gpus:
            ran = (by_gpu[gpu] for by_gpu in results.families.values() if gpu in by_gpu)
            contests = [c for comparison in ran for c in comparison.contests if c.case.op in ops]
            for dtype, pairs in precision_pairs(contests).items():
                found.setdefault((subject, dtype), {})[gpu] = pairs
    return [each for key, pairs in found.items() if (each := Narrowing(*key, pairs)).effect.ratios]


def _error(contests: list[Contest]) -> str:
    scores = [c.entries[name] for c in contests for name in LANGUAGES if name in c.entries]
    return words.error(
        max((s.result.accuracy.rel_l2_error for s in scores if s.result.accuracy), default=None)
    )


def _precision_table(results: Results, narrowings: list[Narrowing]) -> Table:
    rows: list[Row] = []
    measured = [gpu for gpu in results.gpus if any(gpu in each.effect.ratios for each in narrowings)]
    for narrowing in narrowings:
        pairs, gains = next(iter(narrowing.pairs.values())), narrowing.effect.ratios
        each = ratio_span(filter(None, (speedup_across(pairs, name) for name in LANGUAGES)))
        errors = [_error([pair[side] for pair in pairs]) for side in (0, 1)]
        on_gpus = [words.times(gains[gpu]) if gpu in gains else "not run" for gpu in measured]
        rows.append([narrowing.subject, narrowing.dtype, str(len(pairs)), *on_gpus, each, *errors])
    gpus = [Column(f"On {gpu}") for gpu in measured]
    columns = [text_column("Work"), text_column("Precision"), Column("Shapes", 0.8), *gpus]
    columns += [
        Column(f"Languages on {next(iter(results.gpus), '')}", 1.9),
        Column(f"{FULL_PRECISION} error"),
        Column("Its error"),
    ]
    caption = (
        f"Speed-up of each language over itself in IEEE {FULL_PRECISION}, as the geometric mean "
        "over shapes and languages. An error is the largest relative L2 error of any of these cases."
    )
    return Table(caption, columns, rows)


def _tuning_gains(results: Results) -> list[TuningGain]:
    """By the speed-ups over PyTorch, in which the conditions of the two runs cancel."""
    speedups: dict[tuple[str, ...], dict[str | None, float]] = {}
    for gpu, contests in results.runs.items():
        for contest in contests:
            for name in languages_of(contest):
                score = contest.entries[name]
                if score.speedup and (build := score.result.build):
                    workload = f"{contest.name} on {gpu}"
                    kernel = name, score.case.op, workload, score.case.variant, build.source_sha256
                    speedups.setdefault(kernel, {})[build.config_origin] = score.speedup.value
    return [
        TuningGain(language, op, workload, by_origin["tuned"] / by_origin["default"])
        for (language, op, workload, *_), by_origin in speedups.items()
        if by_origin.keys() >= {"tuned", "default"}
    ]


def _tuning_sentence(gains: list[TuningGain]) -> str | None:
    if not gains:
        return None
    own = grouped(gains, lambda gain: gain.language)
    each = words.listing(
        f"{words.times(mean(gain.ratio for gain in own[name]))} in {look(name).name}"
        for name in LANGUAGES
        if name in own
    )
    return f"On {words.listing(gain.op for gain in gains)}, a search for configurations gives {each}."


def _searched(gains: list[TuningGain]) -> str:
    if not gains:
        return "These runs hold no such pair."
    most = max(gains, key=lambda gain: gain.ratio)
    count = words.counted(len({gain.workload for gain in gains}), "workload")
    return (
        f"These runs hold such pairs for {count}. The largest gain is {words.times(most.ratio)}, "
        f"in {look(most.language).name} on {most.workload}."
    )


def _tuning(results: Results) -> str | None:
    gains = {gpu: combined(meetings(contests, TUNED, BASELINE)) for gpu, contests in results.runs.items()}
    each = [f"{words.times(gain.value)} on {gpu}" for gpu, gain in gains.items() if gain]
    return f"Over default cuBLAS, that gives {words.listing(each)}." if each else None


def _energy(metered: list[Contest]) -> str:
    alike = grouped(metered, energy.comparison)
    findings = (
        f"On {words.listing(contest.case.op for contest in contests)}, {comparison}."
        for comparison, contests in alike.items()
    )
    readings = energy.readings_of(metered)
    is_single = readings and all(reading.low is None for reading in readings)
    return words.sentences("The readings are too few for an interval." if is_single else None, *findings)


def _across_gpus(results: Results) -> dict[str, list[Pair]]:
    """By kind of work: all that the first two GPUs ran in one experiment, and from the same source."""
    if len(results.gpus) < 2:
        return {}
    old, new = (grouped(results.runs[gpu], family_of) for gpu in results.gpus[:2])
    found = {}
    for family in (family for family in FAMILIES if family in old and family in new):
        telling = conclusive(without_small(new[family]))
        pairs = map(same_kernels, matched(old[family], telling, lambda c: (c.sweep.info.experiment, c.name)))
        # So that every language's figure covers the same workloads.
        if whole := [pair for pair in pairs if languages_of(pair[0]) == languages_of(pair[1]) != ()]:
            # A workload that two experiments share counts once.
            found[family.name] = list({pair[0].name: pair for pair in whole}.values())
    return found


def _gpu_sentence(results: Results) -> str | None:
    if not (effects := gpu_effects(results)):
        return None
    ends = [f"{words.times(effect.first)} on {effect.label}" for effect in effects]
    return (
        f"Moving from {results.gpus[0]} to {results.gpus[1]} gives "
        f"{'between ' * (len(ends) > 1)}{words.listing(ends)}."
    )


def _peaks(results: Results, newer: dict[str, list[Pair]]) -> str | None:
    if not newer:
        return None
    old, new = (contest.device for contest in next(iter(newer.values()))[0])
    if not (old and new and old.peak_gbps and new.peak_gbps):
        return None
    if "fp16" not in old.peak_tflops.keys() & new.peak_tflops:
        return None
    return (
        f"{results.gpus[1]} has {words.times(new.peak_gbps / old.peak_gbps)} the peak DRAM bandwidth of "
        f"{results.gpus[0]}, and {words.times(new.peak_tflops['fp16'] / old.peak_tflops['fp16'])} "
        "its peak arithmetic."
    )


def _gpu_figure(results: Results, newer: dict[str, list[Pair]]) -> Figure | None:
    if not newer:
        return None
    first, second = results.gpus[:2]
    gains = {
        name: [speedup_across(pairs, name) for pairs in newer.values()] for name in (BASELINE, *LANGUAGES)
    }
    panel = Panel(f"Speed on {second} over that on {first} (×)", gains, log=True, guide=1)
    caption = f"{second} against {first}, on all the workloads that both ran from the same source code."
    return Figure(caption, row_chart(list(newer), [panel], is_tall=True))
