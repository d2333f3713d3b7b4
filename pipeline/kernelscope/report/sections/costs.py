"""What each language costs: lines of kernel code, compile time, tuning time and launch overhead."""

from collections import ChainMap, Counter
from collections.abc import Iterable
from statistics import median

from kernelscope.analysis.techniques import read_sources
from kernelscope.records import Build
from kernelscope.report import words
from kernelscope.report.document import Row, Section, Table, text_column
from kernelscope.report.palette import LIBRARIES, framework_columns, in_order, look
from kernelscope.report.study import CPU, Study, by_op, grouped
from kernelscope.scoring.scores import Score
from kernelscope.storage.uncommented import lines_with_code

ORIGINS = {
    "tuned": "Cases with a tuned configuration",
    "borrowed": "Cases with a borrowed one",
    "default": "Cases with the default one",
}
Lines = dict[str, dict[str, dict[str, int]]]  # by op, then framework, then stored file


def section(study: Study) -> Section:
    passed = (score for score in study.scores if score.result.status in ("ok", "compiled"))
    scores = grouped(passed, lambda score: score.case.framework)
    frameworks = in_order(scores)
    lines = _lines_by_op(study)
    families = grouped(lines, lambda op: tuple(sum(lines[op].get(name, {}).values()) for name in frameworks))
    line_rows: list[Row] = [
        [words.listing(ops, 3), *(words.count(count or None) for count in counts)]
        for counts, ops in families.items()
    ]
    costs = [time_costs([score for score in scores[name] if score.case.gpu != CPU]) for name in frameworks]
    time_rows: list[Row] = [
        [title, *(cost[title] for cost in costs)]
        for title in time_costs([])
        if any(cost[title] != words.MISSING for cost in costs)
    ]
    rows: list[Row] = ["Lines of code, without comments and blank lines", *line_rows] if line_rows else []
    rows += ["Over the cases on a GPU; times are medians", *time_rows] if time_rows else []
    caption = words.sentences(
        "What each framework costs.",
        "Lines are those of every source file that the fastest variant needs, shared ones included."
        if line_rows
        else None,
        "Kernels are compiled ahead of the first call where they can be, and it then only loads them. "
        "Launch overhead is the host’s time for one call."
        if time_rows
        else None,
    )
    table = Table(
        caption, [text_column("", 2.6), *framework_columns(frameworks)], rows, keep_whole=len(rows) <= 30
    )
    return Section("What each language costs", [_text(lines), table])


def _lines_by_op(study: Study) -> Lines:
    def lines_of(sweep_id: str, build: Build) -> dict[str, int]:
        sources = read_sources(sweep_id, build, study.read_file)
        return {build.sources[name]: len(lines_with_code(name, source)) for name, source in sources.items()}

    found = {}
    for op, contests in by_op(study.contests).items():
        chosen = {}
        # The last has the newest source, and the narrowest precision with its more elaborate kernels.
        for contest in sorted(contests, key=lambda contest: contest.sweep.info.started_at):
            working = {s.case.framework: s for s in contest.scores if s.result.status in ("ok", "compiled")}
            for framework, score in (working | contest.entries).items():
                if framework not in LIBRARIES and score.result.build:
                    chosen[framework] = (contest.sweep.info.id, score.result.build)
        if counts := {name: count for name, built in chosen.items() if (count := lines_of(*built))}:
            found[op] = counts
    return found


def _text(lines: Lines) -> str | None:
    """Sums over the ops that every language has, since only those compare."""
    frameworks = in_order(name for counts in lines.values() for name in counts)
    shared = [counts for counts in lines.values() if len(counts) == len(frameworks)]
    if not shared or len(frameworks) < 2:
        return None
    sums = {name: sum(ChainMap(*(files[name] for files in shared)).values()) for name in frameworks}
    parts = [f"{sums[name]:,} in {look(name).name}" for name in sorted(sums, key=sums.__getitem__)]
    scope = words.counted(len(shared), "operation")
    return (
        f"For the {scope} counted in every language, with shared files counted once, "
        f"the lines of code are {words.listing(parts)}."
    )


def time_costs(scores: list[Score]) -> dict[str, str]:
    def typical(values: Iterable[float | None], microseconds: float) -> str:
        measured = [value for value in values if value is not None]
        return words.duration(median(measured) * microseconds if measured else None)

    builds = [score.result.build for score in scores if score.result.build]
    timings = [score.result.timing for score in scores if score.result.timing]
    origins = Counter(str(build.config_origin) for build in builds)
    # An op's further shapes mostly find their code in the compiler's cache.
    kernels = grouped(scores, lambda score: (score.case.op, score.case.dtype)).values()
    compiles = ([s.result.build.compile_s or 0 for s in group if s.result.build] for group in kernels)
    return {
        "Compiling, an op’s longest": typical((max(times, default=0) or None for times in compiles), 1e6),
        "First call": typical((build.first_call_s for build in builds), 1e6),
        "Search for a configuration": typical((build.search_s for build in builds), 1e6),
        "Launch overhead": typical((timing.launch_overhead_us for timing in timings), 1),
        **{title: words.count(origins[origin] or None) for origin, title in ORIGINS.items()},
    }
