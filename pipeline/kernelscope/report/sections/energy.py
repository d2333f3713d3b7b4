"""The energy that a call takes, by the GPU's own counter."""

from kernelscope.report import words
from kernelscope.report.document import Block, Bullets, Cell, Row, Section, Table, text_column
from kernelscope.report.palette import framework_columns, look
from kernelscope.report.sections.highlights import NOT_RUN
from kernelscope.report.study import Contest, Study, gpu_name, scores_of, spread, timed_frameworks
from kernelscope.scoring.scores import Score
from kernelscope.scoring.statistics import CONFIDENCE, Estimate, median_estimate

# A GPU's draw drifts by a few percent as it warms, and a single reading does not show by how many.
SAME_WITHIN, SAME_WITHOUT_INTERVAL = 0.03, 0.10
MOST_WORKLOADS = 12


def section(study: Study) -> Section:
    blocks: list[Block | None] = []
    if contests := metered(study):
        lines = [
            f"{c.name}{study.where(c.setting)}: {comparison(c)}." for c in spread(contests, MOST_WORKLOADS)
        ]
        blocks += [Bullets(lines), table(study, contests)]
    return Section("Energy per call", blocks)


def metered(study: Study) -> list[Contest]:
    return [
        c for contests in study.on_gpus.values() for c in contests if any(map(joules, c.entries.values()))
    ]


def joules(score: Score) -> Estimate | None:
    """Older records hold one reading, which gives no interval."""
    timing = score.result.timing
    if not (timing and timing.joules_per_call):
        return None
    return median_estimate(timing.joules_readings or [timing.joules_per_call])


def comparison(contest: Contest) -> str:
    used = {look(name).name: found for name, score in contest.entries.items() if (found := joules(score))}
    least = min(used.values(), key=lambda estimate: estimate.value)
    if len(used) == 1:
        return f"{next(iter(used))} takes {words.quantity(least.value, 'J')} a call"
    level = least.high * (1 + SAME_WITHIN) if least.high else least.value * (1 + SAME_WITHOUT_INTERVAL)
    frugal = [name for name, estimate in used.items() if (estimate.low or estimate.value) <= level]
    if len(frugal) == len(used):
        return f"{'both' if len(used) == 2 else 'all'} are level"
    dearest = max((name for name in used if name not in frugal), key=lambda name: used[name].value)
    return (
        f"the least is taken by {words.listing(frugal)}, "
        f"and {dearest} takes {words.times(used[dearest].value / least.value)} as much"
    )


def readings_of(contests: list[Contest]) -> list[Estimate]:
    return list(filter(None, map(joules, scores_of(contests))))


def table(study: Study, contests: list[Contest]) -> Table:
    frameworks = timed_frameworks(contests)
    rows: list[Row] = []
    for contest in contests:
        scores = [contest.entries.get(name) for name in frameworks]
        gpu = f" on {gpu_name(contest.case.gpu)}" if study.where(contest.setting) else ""
        rows += [contest.name + gpu, ["energy", *(_energy(score) if score else NOT_RUN for score in scores)]]
        for title, show in ((f"{CONFIDENCE:.0%} interval", _interval), ("mean power", _power)):
            if any(cells := [show(score) if score else "" for score in scores]):
                rows.append([Cell(text, "quiet") for text in (title, *cells)])
    has_single = any(reading.low is None for reading in readings_of(contests))
    otherwise = f", or if they have none and lie {SAME_WITHOUT_INTERVAL:.0%} apart" * has_single
    caption = (
        "Energy of a call under sustained load. "
        f"Two differ if their intervals lie {SAME_WITHIN:.0%} apart{otherwise}."
    )
    return Table(caption, [text_column("Workload", 3.2), *framework_columns(frameworks)], rows, compact=True)


def _energy(score: Score) -> str:
    estimate = joules(score)
    return words.quantity(estimate.value if estimate else None, "J")


def _interval(score: Score) -> str:
    estimate = joules(score)
    return "–".join(words.number(end) for end in estimate[1:] if end) if estimate else ""


def _power(score: Score) -> str:
    """Only as measured: joules over the device's time would leave out the gaps between calls."""
    timing = score.result.timing
    if not (timing and timing.mean_power_w):
        return ""
    limit = timing.conditions.power_limit_w if timing.conditions else None
    if limit and timing.mean_power_w >= limit:  # the counter can read a little over it
        return "at the limit"
    return words.quantity(timing.mean_power_w, "W")
