"""When is a kernel worth writing at all, given torch.compile?"""

from itertools import islice

from kernelscope.analysis.fast_p import COMPILED
from kernelscope.paper.answer import Answer, Parts, ratio_span
from kernelscope.paper.charts import RANGE, mean_and_range, speedups_chart
from kernelscope.paper.families import FP32_ATTENTION, SOFTMAX, TF32_ATTENTION, family_of
from kernelscope.paper.results import LANGUAGES, NOTABLE, Comparison, Results, is_notable, split_on_each_gpu
from kernelscope.records import BASELINE
from kernelscope.report import words
from kernelscope.report.baselines import MODES, baseline_name, baseline_of, has_compiled
from kernelscope.report.charts.rows import most_rows
from kernelscope.report.charts.scaling import Series, scaling_chart
from kernelscope.report.document import Figure
from kernelscope.report.sections.counters import counters_of
from kernelscope.report.standings import combined, meetings
from kernelscope.report.study import Contest, by_op, grouped, largest, timed_frameworks
from kernelscope.scoring.statistics import verdict

LEAST_WIDTHS = 3


def answer(results: Results) -> Answer:
    by_rival = grouped(results.leading.values(), lambda comparison: has_compiled(comparison.contests))
    lead = words.sentences(
        _verdicts(results, by_rival[True]) if True in by_rival else None,
        _untimed(results),
        _verdicts(results, by_rival[False]) if False in by_rival else None,
        on_other_gpus(results),
    )
    ops = _memory_bound_ops(results)
    gaining = {op: by_gpu for op, by_gpu in ops.items() if pays(_first(by_gpu))}
    wide_attention = filter(None, map(results.leading.get, (FP32_ATTENTION, TF32_ATTENTION)))
    parts: Parts = {
        "compiled": _compiled(results, by_rival.get(True, [])),
        "wide_attention": words.listing(c.family.name for c in wide_attention),
        "ops": _by_op(ops, gaining),
        "figure": _figure(gaining),
        "counters": words.sentences(*(_traffic(_first(by_gpu)) for by_gpu in gaining.values())),
        "widths": _widths(results),
    }
    return Answer(lead, parts, _gist(results))


def pays(comparison: Comparison) -> bool:
    return is_notable(comparison.speedups[comparison.fastest])


def loses(comparison: Comparison) -> bool:
    best = comparison.speedups[comparison.fastest]
    return best.value <= 1 / NOTABLE and verdict(best) == "slower"


def outcome(comparison: Comparison) -> str:
    return "gains" if pays(comparison) else "loses" if loses(comparison) else "is level"


def on_other_gpus(results: Results) -> str:
    """The kinds of work whose outcome is not that of the GPU which the text quotes."""
    differing = (
        comparison
        for by_gpu in results.families.values()
        for comparison in by_gpu.values()
        if outcome(comparison) != outcome(_first(by_gpu))
    )
    sentences = []
    for (gpu, verb), alike in grouped(differing, lambda c: (c.gpu, outcome(c))).items():
        work = words.listing((f"{c.family.name} ({words.times(_best(c))})" for c in alike), 12)
        sentences.append(f"On {gpu}, however, the fastest language {verb} on {work}.")
    return words.sentences(*sentences)


def _first(by_gpu: dict[str, Comparison]) -> Comparison:
    return next(iter(by_gpu.values()))


def _best(comparison: Comparison) -> float:
    return comparison.speedups[comparison.fastest].value


def _rival(comparisons: list[Comparison]) -> str:
    compiled = [has_compiled(comparison.contests) for comparison in comparisons]
    if all(compiled):
        return "the faster of eager and compiled PyTorch"
    return "PyTorch, compiled where that ran and was faster" if any(compiled) else "eager PyTorch"


def _untimed(results: Results) -> str | None:
    compiled = [has_compiled(comparison.contests) for comparison in results.leading.values()]
    if all(compiled):
        return None
    where = f" on {words.counted(compiled.count(False), 'kind')} of work" if any(compiled) else ""
    return f"We did not time torch.compile{where}, so {'those' if where else 'our'} gains are upper bounds."


def _verdicts(results: Results, comparisons: list[Comparison]) -> str:
    def listed(chosen: list[Comparison]) -> str:
        return words.listing((f"{results.name(c)} ({words.times(_best(c))})" for c in chosen), 12)

    gains = sorted(filter(pays, comparisons), key=_best, reverse=True)
    losses = sorted(filter(loses, comparisons), key=_best)
    level = [results.name(c) for c in comparisons if outcome(c) == "is level"]
    return words.sentences(
        f"Against {_rival(comparisons)}, the fastest language gains "
        f"{f'on {listed(gains)}' if gains else 'nowhere'}.",
        f"It is level on {words.listing(level, 12)}." if level else None,
        f"It loses on {listed(losses)}." if losses else None,
    )


def _gist(results: Results) -> str | None:
    every = sorted(results.leading.values(), key=_best)

    def where(chosen: list[Comparison]) -> str:
        first = f"{results.name(chosen[0])} ({words.times(_best(chosen[0]))})"
        return f"on {len(chosen)} kinds of work, most on {first}" if chosen[1:] else f"only on {first}"

    clauses = [
        f"{verb} {where(chosen)}"
        for verb, chosen in (("gains", [*filter(pays, reversed(every))]), ("loses", [*filter(loses, every)]))
        if chosen
    ]
    found = ", and ".join(clauses) or "is level throughout"
    verdicts = f"Against {_rival(every)}, the fastest language {found}."
    return words.sentences(verdicts, _untimed(results)) if every else None


def _compiled(results: Results, comparisons: list[Comparison]) -> str | None:
    """What torch.compile gains by itself."""
    gains = ((c, combined(meetings(c.contests, COMPILED, BASELINE))) for c in comparisons)
    each = [
        f"{words.times(gain.value)} on {results.name(c)}" for c, gain in gains if gain and is_notable(gain)
    ]
    return f"By itself, torch.compile gains {words.listing(each, 12)}." if each else None


def _memory_bound_ops(results: Results) -> dict[str, dict[str, Comparison]]:
    """By op and then by GPU. Where an op is in two kinds of work, the later one counts."""
    ops: dict[str, dict[str, Comparison]] = {}
    for by_gpu in results.families.values():
        parts = split_on_each_gpu(by_gpu, lambda contest: contest.case.op)
        ops |= {op: part for op, part in parts.items() if not _first(part).contests[0].multiplies_matrices}
    return dict(sorted(ops.items(), key=lambda item: _best(_first(item[1])), reverse=True))


def _by_op(ops: dict[str, dict[str, Comparison]], gaining: dict[str, dict[str, Comparison]]) -> str | None:
    rest = [_best(_first(by_gpu)) for op, by_gpu in ops.items() if op not in gaining]
    if not ops:
        return None
    return words.sentences(
        f"Of the {words.counted(len(ops), 'operation')} without a matrix product, {len(gaining)} gain.",
        f"On the other {len(rest)}, the fastest language runs at {ratio_span(rest)} the speed of PyTorch."
        if rest
        else None,
    )


def _figure(gaining: dict[str, dict[str, Comparison]]) -> Figure:
    contests = [contest for by_gpu in gaining.values() for contest in _first(by_gpu).contests]
    frameworks = (BASELINE, COMPILED, *LANGUAGES) if has_compiled(contests) else LANGUAGES
    shown = dict(islice(gaining.items(), most_rows(len(frameworks))))
    which = "The" if len(shown) == len(gaining) else f"The first {len(shown)} of the {len(gaining)}"
    caption = (
        f"{which} operations without a matrix product on which a kernel gains over "
        f"{baseline_name(contests)}. {RANGE}"
    )
    return Figure(caption, speedups_chart(shown, frameworks, mean_and_range))


def _traffic(comparison: Comparison) -> str | None:
    """The counters of the profiled workload on which the gain is largest."""
    found = []
    for contest, speedup in zip(comparison.contests, comparison.each(comparison.fastest), strict=True):
        baseline, own = baseline_of(contest), counters_of(contest.entries[comparison.fastest])
        if is_notable(speedup) and baseline and own and (theirs := counters_of(baseline)):
            found.append((speedup.value, contest, baseline, theirs, own))
    if not found:
        return None
    gain, contest, baseline, theirs, own = max(found, key=lambda each: each[0])
    assert baseline.result.profile
    counts = {"dram_bytes": "moves {} the DRAM bytes", "instructions": "executes {} the instructions"}
    facts = [
        wording.format(words.times(theirs.metrics[name] / own.metrics[name]))
        for name, wording in counts.items()
        if theirs.metrics.get(name) and own.metrics.get(name)
    ]
    launches = f"launches {words.counted(len(baseline.result.profile.kernels), 'kernel')}"
    done = words.listing([launches, *facts])
    rival = f"{MODES[baseline.case.framework]} PyTorch"
    return f"On {contest.name}, where the gain is {words.times(gain)}, {rival} {done}."


def _widths(results: Results) -> Figure | None:
    """Only the width varies: the shapes share their experiment, precision and number of elements."""
    runs = (contest for contests in results.runs.values() for contest in contests)
    matrices = (contest for contest in runs if family_of(contest) == SOFTMAX and len(contest.case.shape) == 2)
    lines = grouped(matrices, lambda c: (c.sweep.info.experiment, c.case.dtype, c.size))
    line = max(reversed(lines.values()), key=len, default=[])
    if len({contest.case.shape for contest in line}) < LEAST_WIDTHS:
        return None
    grid = {
        gpu: {f"{op}: width of a row": _bandwidths(contests) for op, contests in by_op(on_gpu).items()}
        for gpu, on_gpu in grouped(line, lambda contest: contest.setting.name).items()
    }
    example = largest(line)
    caption = (
        f"Softmax in {example.case.dtype}, with {words.count(example.size)} elements in rows of each width. "
        "Marks at one width stand side by side, so that a tie hides none."
    )
    return Figure(caption, scaling_chart(grid, "GB/s", at_sizes=True))


def _bandwidths(contests: list[Contest]) -> Series:
    return {
        name: [
            (c.case.shape[-1], rate) for c in contests if name in c.entries and (rate := c.entries[name].gbps)
        ]
        for name in timed_frameworks(contests)
    }
