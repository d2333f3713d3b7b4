"""What does each language cost?"""

from statistics import geometric_mean

from kernelscope.analysis.techniques import read_sources
from kernelscope.paper.answer import Answer, Parts, names
from kernelscope.paper.families import Family
from kernelscope.paper.needed_lines import needed_lines
from kernelscope.paper.questions.wall_clock import median_launches_us
from kernelscope.paper.results import LANGUAGES, Results, languages_of
from kernelscope.records import BASELINE
from kernelscope.report import words
from kernelscope.report.document import Row, Table, text_column
from kernelscope.report.palette import framework_columns, look
from kernelscope.report.sections.costs import ORIGINS, time_costs
from kernelscope.report.study import Contest, grouped
from kernelscope.scoring.scores import Score

Lines = dict[Family, dict[str, int]]  # by language


def answer(results: Results) -> Answer:
    lines = lines_of(results)
    shared = _shared_workloads(results)
    shortest = _shortest(lines)
    parts: Parts = {"lines": _lines_table(lines), "times": _times_table(shared)}
    return Answer(words.sentences(shortest, _launches(shared)), parts, shortest)


def lines_of(results: Results) -> Lines:
    """Those that a language's kernels for that work needed, when each op was last measured."""
    lines: Lines = {}
    for family, comparison in results.leading.items():
        for name in comparison.languages:
            builds = {
                contest.case.op: (contest.sweep.info.id, build)
                for contest in sorted(comparison.contests, key=lambda contest: contest.workload.measured_at)
                if (build := contest.entries[name].result.build)
            }
            texts = (read_sources(*built, results.study.read_file) for built in builds.values())
            # By text, since kernels in two folders have two paths to the file that they share.
            needed = {(sources[file], number) for sources in texts for file, number in needed_lines(sources)}
            if count := len(needed):
                lines.setdefault(family, {})[name] = count
    return lines


def _shared_workloads(results: Results) -> list[Contest]:
    """A median over other workloads for each language would compare the ops instead."""
    alike = grouped((contest for runs in results.runs.values() for contest in runs), languages_of)
    return alike.get(max(alike, key=len, default=()), [])


def _shortest(lines: Lines) -> str | None:
    """Kinds of work that share their source count once."""
    complete = {
        tuple(counts[name] for name in LANGUAGES)
        for counts in lines.values()
        if len(counts) == len(LANGUAGES)
    }
    if not complete:
        return None
    typical = dict(zip(LANGUAGES, map(geometric_mean, zip(*sorted(complete), strict=True)), strict=True))
    ratios = {
        name: count / min(typical.values())
        for name, count in sorted(typical.items(), key=lambda item: item[1])
    }
    fewest = [name for name, ratio in ratios.items() if words.times(ratio) == words.times(1)]
    longer = [(look(name).name, words.times(ratio)) for name, ratio in ratios.items() if name not in fewest]
    others = [
        f"{name} {ratio}" if i else f"{name} takes {ratio} as many" for i, (name, ratio) in enumerate(longer)
    ]
    if not others:
        return "The languages take equally many lines of code."
    return (
        f"{names(fewest)} take{'s' * (len(fewest) == 1)} the fewest lines of code; {words.listing(others)}."
    )


def _launches(contests: list[Contest]) -> str | None:
    medians = median_launches_us(contests, (BASELINE, *LANGUAGES))
    each = (
        f"{words.duration(medians[n])} in {look(n).name}" for n in sorted(medians, key=medians.__getitem__)
    )
    return f"In the median, a launch took the host {words.listing(each)}." if medians else None


def _lines_table(lines: Lines) -> Table:
    alike = grouped(lines, lambda family: tuple(lines[family].get(name) for name in LANGUAGES))
    rows: list[Row] = [
        [
            words.listing(family.name for family in families),
            *(words.count(n) if n else "not run" for n in counts),
        ]
        for counts, families in alike.items()
    ]
    caption = (
        "Lines of code that each kind of work needs, with what it uses of shared files, and without comments."
    )
    return Table(caption, [text_column("Work", 5.5), *framework_columns(LANGUAGES)], rows, compact=True)


def _longest_compile_us(scores: list[Score]) -> float | None:
    builds = (score.result.build for score in scores)
    return max((1e6 * build.compile_s for build in builds if build and build.compile_s), default=None)


def _times_table(contests: list[Contest]) -> Table:
    scores = grouped((s for c in contests for s in c.entries.values()), lambda score: score.case.framework)
    languages = [name for name in LANGUAGES if name in scores]
    costs = [time_costs(scores[name]) for name in languages]
    rows: list[Row] = [
        [title, *(cost[title] for cost in costs)]
        for title in time_costs([])
        if title not in ORIGINS.values() and any(cost[title] != words.MISSING for cost in costs)
    ]
    # Most ops are elementwise, so the median says little of a matrix product.
    longest = [_longest_compile_us(scores[name]) for name in languages]
    if any(longest):
        rows.insert(0, ["Compiling, the longest of all", *map(words.duration, longest)])
    caption = (
        "Time spent outside the kernel, on the workloads that all of these languages ran, on any GPU. "
        "Unless it is the longest of all, a time is a median."
    )
    return Table(caption, [text_column("", 5.5), *framework_columns(languages)], rows, compact=True)
