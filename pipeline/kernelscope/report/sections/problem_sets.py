"""How each set of solutions fares on whole sets of problems, by our gate and by the set's own rule."""

from kernelscope.analysis.fast_p import COMPILED, THRESHOLDS, SolutionSet, solution_sets
from kernelscope.records import BASELINE, CPU
from kernelscope.report import words
from kernelscope.report.charts.fast_p import MOST_LINES, fast_p_chart
from kernelscope.report.document import Block, Column, Figure, Row, Section, Table, text_column
from kernelscope.report.palette import look
from kernelscope.report.study import Setting, Study, grouped

MOST_DISAGREEMENTS = 40
METHOD = (
    "fast_p is the share of all problems that a set solves correctly and more than p times faster than the "
    "baseline; fast_0 is the share that is correct. A missing or broken solution counts against its set. "
    "By our gate, a speed-up counts only if its whole confidence interval clears p by 1%. The problem set’s "
    "own rule has its own inputs, tolerance and backend flags, and compares mean times."
)


def section(study: Study) -> Section:
    sets = [each for each in solution_sets(study.sweeps) if len(each.attempts) > 1]
    blocks: list[Block | None] = [METHOD] if sets else []
    for (dtype, setting), group in grouped(sets, lambda x: (x.dtype, Setting(x.gpu, x.timing))).items():
        where = f"{dtype} on {setting.name}"
        caveat = " These are a CPU’s times, which say nothing of a GPU’s." * (setting.gpu == CPU)
        shown = f", for the first {MOST_LINES} sets" * (len(group) > MOST_LINES)
        caption = f"fast_p against eager PyTorch, {where}{shown}.{caveat}"
        blocks += [_shares(group, where + "." + caveat), Figure(caption, fast_p_chart(group[:MOST_LINES]))]
        blocks += [_disagreements(group, where), *map(_caveats, group)]
    return Section("Problem sets", blocks)


def _shares(sets: list[SolutionSet], where: str) -> Table:
    rows: list[Row] = []
    for solutions in sets:
        for problem_set, part in solutions.by_problem_set().items():
            for framework in (BASELINE, COMPILED):
                if ours := part.fast_p(framework):
                    theirs = part.fast_p(framework, by_suite=True) or {}
                    shares = [rule.get(str(p)) for rule in (ours, theirs) for p in THRESHOLDS]
                    cells = [words.MISSING if share is None else f"{share:.0%}" for share in shares]
                    rows.append(
                        [part.name, problem_set, look(framework).name, str(len(part.attempts)), *cells]
                    )
    columns = [text_column(title, 1.6) for title in ("Solutions", "Problem set", "Against")]
    columns += [
        Column("Problems", 1.2),
        *(Column(f"{rule}fast_{p}") for rule in ("", "Suite ") for p in THRESHOLDS),
    ]
    return Table(
        f"Each set of solutions, by our gate and by the suite’s rule, {where}", columns, rows, compact=True
    )


def _disagreements(sets: list[SolutionSet], where: str) -> Table:
    rows: list[Row] = [
        [solutions.name, each.problem, result.status, check.word, words.clipped(each.disagreement, 240)]
        for solutions in sets
        for each in solutions.attempts
        if (result := each.result) and (check := result.suite_check) and each.disagreement is not None
    ]
    more = f" These are the first {MOST_DISAGREEMENTS}; “kernelscope score” lists all {len(rows)}."
    caption = f"Solutions on which the two verdicts differ, {where}." + more * (
        len(rows) > MOST_DISAGREEMENTS
    )
    titles = {"Solutions": 1.2, "Problem": 2, "Our gate": 0.8, "Suite": 0.6, "Reason": 4.5}
    columns = [text_column(*each) for each in titles.items()]
    return Table(caption, columns, rows[:MOST_DISAGREEMENTS], compact=True, dense=True)


def _caveats(solutions: SolutionSet) -> str | None:
    attempts = solutions.attempts
    caveats = {
        "only calls PyTorch on": [each.case.op for each in attempts if each.only_calls_pytorch],
        "passed where the output barely moves with the input, on": [
            each.case.op for each in attempts if each.passed_a_weak_problem
        ],
    }
    total = words.counted(len(attempts), "problem")
    parts = [
        f"{solutions.name} {caveat} {len(names)} of {total}: {words.listing(names)}."
        for caveat, names in caveats.items()
        if names
    ]
    return words.sentences(*parts) or None
