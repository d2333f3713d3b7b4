"""What each language costs: lines of kernel code, compile time, tuning time and launch overhead."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from statistics import median

from kernelscope.analysis.scores import Score
from kernelscope.analysis.techniques import read_sources
from kernelscope.analysis.uncommented import uncommented
from kernelscope.records import Build
from kernelscope.report import words
from kernelscope.report.document import Row, Section, Table, text_column
from kernelscope.report.palette import LIBRARIES, framework_columns, in_order, look
from kernelscope.report.study import CPU, Study, by_op, grouped

MOST_OPS = 12


def section(study: Study) -> Section:
    passed = (score for score in study.scores if score.result.status in ("ok", "compiled"))
    scores = grouped(passed, lambda score: score.case.framework)
    frameworks = in_order(scores)
    lines = _lines_by_op(study)
    line_rows: list[Row] = [
        [op, *(words.count(counts.get(name)) for name in frameworks)]
        for op, counts in list(lines.items())[:MOST_OPS]
    ]
    costs = [_time_costs([score for score in scores[name] if score.case.gpu != CPU]) for name in frameworks]
    time_rows: list[Row] = [
        [title, *(cost[title] for cost in costs)]
        for title in _time_costs([])
        if any(cost[title] != words.MISSING for cost in costs)
    ]
    rows: list[Row] = ["Lines of code, without comments and blank lines", *line_rows] if line_rows else []
    rows += ["Medians over the cases on a GPU", *time_rows] if time_rows else []
    caption = words.sentences(
        "What each framework costs.",
        "Lines are those of every source file that the fastest variant needs, shared ones included."
        if line_rows
        else None,
        "The first call loads the kernel and compiles it, unless it was cached." if time_rows else None,
    )
    table = Table(caption, [text_column("", 2.2), *framework_columns(frameworks)], rows)
    return Section("What each language costs", [_text(lines), table])


def _lines_by_op(study: Study) -> dict[str, dict[str, int]]:
    def lines_of(sweep_id: str, build: Build) -> int:
        sources = read_sources(sweep_id, build, study.read_file)
        return sum(_code_lines(name, source) for name, source in sources.items())

    found = {}
    for op, contests in by_op(study.contests).items():
        chosen = {}
        for contest in contests:  # the last is the narrowest precision, with the most elaborate kernels
            working = {s.case.framework: s for s in contest.scores if s.result.status in ("ok", "compiled")}
            for framework, score in (working | contest.entries).items():
                if framework not in LIBRARIES and score.result.build:
                    chosen[framework] = (contest.sweep.info.id, score.result.build)
        if counts := {name: count for name, built in chosen.items() if (count := lines_of(*built))}:
            found[op] = counts
    return found


@lru_cache(maxsize=256)  # the ops of a family share their files
def _code_lines(name: str, source: str) -> int:
    return sum(1 for line in uncommented(name, source).splitlines() if line.strip())


def _text(lines: dict[str, dict[str, int]]) -> str | None:
    """Sums over the ops that every language has, since only those compare."""
    frameworks = in_order(name for counts in lines.values() for name in counts)
    shared = [counts for counts in lines.values() if len(counts) == len(frameworks)]
    if not shared or len(frameworks) < 2:
        return None
    sums = {name: sum(counts[name] for counts in shared) for name in frameworks}
    parts = [f"{sums[name]:,} in {look(name).name}" for name in sorted(sums, key=sums.__getitem__)]
    scope = words.counted(len(shared), "operation")
    return (
        f"Summed over the {scope} that all of them implement, the lines of code are {words.listing(parts)}."
    )


def _time_costs(scores: list[Score]) -> dict[str, str]:
    def typical(values: Iterable[float | None], microseconds: float) -> str:
        measured = [value for value in values if value is not None]
        return words.duration(median(measured) * microseconds if measured else None)

    builds = [score.result.build for score in scores if score.result.build]
    timings = [score.result.timing for score in scores if score.result.timing]
    origins = Counter(build.config_origin for build in builds if build.config_origin)
    return {
        "First call": typical((build.first_call_s for build in builds), 1e6),
        "Search for a configuration": typical((build.search_s for build in builds), 1e6),
        "Launch overhead": typical((timing.launch_overhead_us for timing in timings), 1),
        "Configurations (counts)": ", ".join(f"{n:,} {kind}" for kind, n in origins.items()) or words.MISSING,
    }
