"""The scores of sets of solutions, as JSON and as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from kernelscope.analysis.fast_p import COMPILED, THRESHOLDS, SolutionSet
from kernelscope.output.tables import Column, number, print_markdown, print_table
from kernelscope.records import BASELINE
from kernelscope.scoring.escaping import markdown_text, one_line

BASELINES = {BASELINE: "eager", COMPILED: "torch.compile"}
COLUMNS = (
    *map(Column, ("Solutions", "Setting", "Problem set")),
    Column("Problems", numeric=True),
    Column("Against"),
    *(Column(f"{rule}fast_{p}", numeric=True) for rule in ("", "suite ") for p in THRESHOLDS),
)


def score_object(solutions: SolutionSet) -> dict[str, Any]:
    attempts = solutions.attempts
    disagreements = [
        {
            "problem": each.problem,
            "status": result.status,
            "suite_check": check.word,
            "reason": each.disagreement,
        }
        for each in attempts
        if (result := each.result) and (check := result.suite_check) and each.disagreement is not None
    ]
    judged = zip(attempts, solutions.judgements(), strict=True)
    return {
        **{key: getattr(solutions, key) for key in ("name", "dtype", "gpu", "timing")},
        **_shares(solutions),
        "by_problem_set": {name: _shares(part) for name, part in solutions.by_problem_set().items()},
        "statuses": dict(Counter(each.result.status if each.result else "not measured" for each in attempts)),
        "disagreements": disagreements,
        "only_pytorch": [each.problem for each in attempts if each.only_calls_pytorch],
        "weak": [each.problem for each in attempts if each.passed_a_weak_problem],
        "untimed": [each.problem for each, (is_right, speedup) in judged if is_right and speedup is None],
    }


def _shares(solutions: SolutionSet) -> dict[str, Any]:
    return {
        "problems": len(solutions.attempts),
        "fast_p": solutions.fast_p(),
        "suite_fast_p": solutions.fast_p(by_suite=True),
        "fast_p_vs_compile": solutions.fast_p(COMPILED),
        "suite_fast_p_vs_compile": solutions.fast_p(COMPILED, by_suite=True),
    }


def print_scores(sets: Sequence[SolutionSet], as_markdown: bool) -> None:
    (print_markdown if as_markdown else print_table)(COLUMNS, [row for each in sets for row in _rows(each)])
    print()
    for remark in (remark for each in sets for remark in _remarks(score_object(each))):
        print(f"- {markdown_text(remark)}" if as_markdown else one_line(remark))


def _rows(solutions: SolutionSet) -> Iterator[list[str]]:
    parts, setting = (
        list(solutions.by_problem_set().items()),
        f"{solutions.dtype} {solutions.gpu} {solutions.timing}",
    )
    for problem_set, part in parts + [("all", solutions)] * (len(parts) > 1):
        for framework, title in BASELINES.items():
            if ours := part.fast_p(framework):
                theirs = part.fast_p(framework, by_suite=True) or {}
                shares = [number(rule.get(str(p)), "{:.0%}") for rule in (ours, theirs) for p in THRESHOLDS]
                yield [solutions.name, setting, problem_set, str(len(part.attempts)), title, *shares]


def _remarks(score: dict[str, Any]) -> Iterator[str]:
    name = score["name"]
    yield f"{name}: {', '.join(f'{count} {status}' for status, count in score['statuses'].items())}"
    for each in score["disagreements"]:
        verdicts = f"{each['status']} here, {each['suite_check']} by the suite's rule"
        yield f"{name}: the verdicts differ on {each['problem']}: {verdicts}: {each['reason']}"
    if score["only_pytorch"]:
        yield f"{name}: only calls PyTorch: {', '.join(score['only_pytorch'])}"
    if score["weak"]:
        yield f"{name}: passed where the output barely moves with the input: {', '.join(score['weak'])}"
    if score["untimed"]:
        yield f"{name}: right but not timed, so in fast_0 alone: {', '.join(score['untimed'])}"
