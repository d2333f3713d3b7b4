"""What a user's report opens with: is their kernel right, how fast is it, what limits it, and what to try."""

from markupsafe import Markup

from kernelscope.analysis.roofline import place
from kernelscope.records import FAILURES
from kernelscope.report import words
from kernelscope.report.baselines import MODES, baseline_mode, baseline_name, baseline_of, over_baseline
from kernelscope.report.document import Block, Bullets, Column, Row, Section, Table, text_column
from kernelscope.report.palette import USER, contender_name
from kernelscope.report.sections.counters import diagnosis_of
from kernelscope.report.sections.highlights import outcome, status_word
from kernelscope.report.standings import against, combined, mean, speedup_over
from kernelscope.report.study import CPU, Contest, Study, grouped
from kernelscope.scoring.clocks import BY_CLOCK, Clock, time_by
from kernelscope.scoring.scores import WALL_RESOLUTION_US, Score
from kernelscope.scoring.statistics import SAME_WITHIN, verdict

MOST_DESCRIBED = 3  # further kernels have only their rows
MOST_ROWS = 10
MOST_REASON_CHARACTERS = 300
HOST_BOUND = 2  # times the device's time, by the wall clock

Run = tuple[Contest, Score]


def section(study: Study) -> Section:
    runs = [(c, score) for c in study.contests for score in c.scores if score.case.framework == USER]
    runs.sort(key=_urgency)
    kernels = grouped(runs, lambda run: words.clipped(run[1].case.variant, 60))
    blocks: list[Block | None] = []
    if len(kernels) == 1:
        blocks.append(_described(study, runs))
    elif len(kernels) <= MOST_DESCRIBED:
        blocks += [Section(name, [_described(study, own)]) for name, own in kernels.items()]
    else:
        blocks.append(_census(kernels))
    title = f"Your kernel: {next(iter(kernels))}" if len(kernels) == 1 else "Your kernels"
    return Section(title, [*blocks, _table(study, runs, len(kernels) > 1) if len(runs) > 1 else None])


def _urgency(run: Run) -> tuple[bool, bool, float]:
    """Failures first, and then the lowest speed-up."""
    speedup = over_baseline(*run)
    return run[1].result.status not in FAILURES, speedup is None, speedup.value if speedup else 0


def _census(kernels: dict[str, list[Run]]) -> str:
    failed = [name for name, runs in kernels.items() if runs[0][1].result.status in FAILURES]
    right = sum(all(score.result.status == "ok" for _, score in runs) for runs in kernels.values())
    return words.sentences(
        f"{right:,} of {len(kernels):,} passed the correctness gate on every workload.",
        f"{words.listing(failed)} failed." if failed else None,
    )


def _described(study: Study, runs: list[Run]) -> Bullets:
    """Speeds are those of one setting, and the diagnosis is of the weakest profiled workload there."""
    by_setting = grouped((run for run in runs if run[1].ranked), lambda run: run[0].setting)
    timed = next((by_setting[setting] for setting in study.on_gpus if setting in by_setting), [])
    has_failed = runs[0][1].result.status in FAILURES
    weakest = next((run for run in timed if diagnosis_of(run[1])), timed[0]) if timed else None
    answers = {
        "Is it right?": _correctness(runs),
        "How fast is it?": _speed(study, timed) if timed else _untimed(runs),
        "What limits it?": words.sentences(_which(weakest, timed), _limit(weakest[1])) if weakest else None,
        "What to try.": words.sentences(
            "Mend the failure first: a case that fails gets no time and no rank." if has_failed else None,
            _advice(*weakest) if weakest else None,
        ),
    }
    return Bullets([Markup("<b>{}</b> {}").format(*answer) for answer in answers.items() if answer[1]])


def _correctness(runs: list[Run]) -> str:
    scores = [score for _, score in runs]
    passed = [score for score in scores if score.result.status == "ok"]
    # Flags differ in their figures, so one stands for all that start with the same words.
    kinds = grouped((flag for score in scores for flag in score.flags), lambda flag: tuple(flag.split()[:2]))
    flags = "; ".join(alike[0] for alike in kinds.values())
    count = sum(bool(score.flags) for score in scores)
    where = f" on {words.counted(count, 'workload')}" * (len(runs) > 1)
    flagged = f"It was flagged{where}: {words.clipped(flags, MOST_REASON_CHARACTERS)}." if flags else None
    if len(passed) == len(scores):
        scope = f"all {len(runs):,} workloads" if len(runs) > 1 else runs[0][0].name
        used = max((s.result.accuracy.bound_used for s in passed if s.result.accuracy), default=0)
        margin = f", and no error used more than {words.percent(100 * used)} of its bound" if used else ""
        return words.sentences(f"Yes. It passed the correctness gate on {scope}{margin}.", flagged)
    contest, score = next(run for run in runs if run[1].result.status != "ok")
    answer = "No." if score.result.status in FAILURES else "In part." if passed else "Not known."
    ending = "compiled and not run" if score.result.status == "compiled" else status_word(score)
    reason = words.clipped(score.result.reason or "", MOST_REASON_CHARACTERS).rstrip(".")
    return words.sentences(
        answer,
        f"It passed on {len(passed):,} of {len(runs):,} workloads." if len(runs) > 1 else None,
        f"On {contest.name} the result is “{ending}”{f': {reason}' if reason else ''}.",
        flagged,
    )


def _untimed(runs: list[Run]) -> str | None:
    if any(contest.case.gpu == CPU and score.result.status == "ok" for contest, score in runs):
        return "Not known: it ran on a CPU, which says nothing about its speed on a GPU."
    return None


def _speed(study: Study, every_run: list[Run]) -> str:
    runs = [run for run in every_run if run[1].speedup and run[1].speedup.low] or every_run
    where = study.where(runs[0][0].setting)
    scope = f"These are geometric means over {len(runs):,} workloads" if len(runs) > 1 else "This is"
    return words.sentences(
        _by_clock(runs, "device"),
        _by_clock(runs, "wall") if all(c.has_wall_times for c, _ in runs) else "It has no wall time.",
        f"{scope}{where}." if len(runs) > 1 or where else None,
    )


def _by_clock(runs: list[Run], clock: Clock) -> str:
    contests = [contest for contest, _ in runs]
    time = words.duration(mean(time_by(clock, score) for _, score in runs))
    opening = f"{BY_CLOCK[clock].capitalize()} it takes {time}"
    if not (speedup := combined([found for run in runs if (found := over_baseline(*run, clock))])):
        return f"{opening}, and PyTorch has no time to set beside that."
    mode = baseline_mode(contests, clock)
    rival = f"{mode} PyTorch" if mode in MODES.values() else baseline_name(contests)
    wall_us = mean(score.wall_us for c in contests if (score := baseline_of(c, clock)))
    within = max(SAME_WITHIN, WALL_RESOLUTION_US / wall_us) if clock == "wall" and wall_us else SAME_WITHIN
    return f"{opening}, and {against(speedup, rival, within)}."


def _waits_for_host(score: Score) -> bool:
    return bool(score.wall_us and score.time_us and score.wall_us > HOST_BOUND * score.time_us)


def _which(weakest: Run, timed: list[Run]) -> str | None:
    among = "" if weakest is timed[0] else " with counters"
    return f"Its weakest workload{among} is {weakest[0].name}." if len(timed) > 1 else None


def _limit(score: Score) -> str:
    diagnosis, point = diagnosis_of(score), place(score)
    roof = {"memory": ", which memory bandwidth sets", "compute": ", which arithmetic sets"}
    host_us = (score.wall_us or 0) - (score.time_us or 0)
    parts = [
        f"The host does: a call spends {words.duration(host_us)} outside the device."
        if _waits_for_host(score)
        else None,
        f"It reaches {words.percent(score.pct_of_limit)} of the GPU’s "
        f"limit{roof[point.bound] if point else ''}."
        if score.pct_of_limit
        else None,
        f"By the counters, its limiter is {diagnosis.limiter or 'no single unit'} ({diagnosis.evidence})."
        if diagnosis
        else "It has no counters to say more.",
    ]
    return words.sentences(*parts)


def _advice(contest: Contest, score: Score) -> str:
    diagnosis = diagnosis_of(score)
    steps = [f"{f.advice} (Evidence: {f.evidence}.)" for f in diagnosis.findings] if diagnosis else []
    if _waits_for_host(score):
        steps.insert(0, "Launch fewer kernels with less Python, or replay the call in a CUDA graph.")
    fastest = min(contest.entries.values(), key=lambda other: other.time_us or 0)
    if verdict(lead := speedup_over(fastest, score)) == "faster":
        name = words.clipped(contender_name(fastest.case), 60)
        steps.append(
            f"{name} is {words.times(lead.value)} as fast there; the dashboard sets the two side by side."
        )
    if diagnosis is None:
        steps.append("Collect counters, with Nsight Compute installed: ncu=sections, or profile=True.")
    return words.sentences(*steps) or "The counters show no fault, and nothing here is shown to be faster."


def _table(study: Study, runs: list[Run], names_kernels: bool) -> Table:
    rows = [_row(study, *run, names_kernels) for run in runs[:MOST_ROWS]]
    columns = [text_column("Kernel", 1.4), text_column("Workload", 3), text_column("Result", 1.1)]
    columns += [Column("Device"), Column("Speed-up"), Column("Wall"), Column("Speed-up"), Column("Of limit")]
    on_gpus = [contest for contest, score in runs if score.ranked and contest.case.gpu != CPU]
    which = f"The {MOST_ROWS} weakest of your {len(runs):,}" if len(runs) > MOST_ROWS else "Your"
    caption = words.sentences(
        f"{which} cases, failures first.",
        f"Speed-ups are over {baseline_name(on_gpus)}." if on_gpus else None,
    )
    return Table(caption, [*columns, text_column("Limited by", 1.3)], rows, compact=True)


def _row(study: Study, contest: Contest, score: Score, names_kernel: bool) -> Row:
    def by(clock: Clock) -> list[str]:
        if contest.case.gpu == CPU:
            return ["", ""]
        speedup = over_baseline(contest, score, clock)
        return [words.duration(time_by(clock, score)), words.times(speedup.value if speedup else None)]

    diagnosis = diagnosis_of(score)
    return [
        words.clipped(score.case.variant, 40) if names_kernel else "",
        words.clipped(contest.name, 80) + study.where(contest.setting),
        "right" if score.result.status == "ok" else outcome([score]),
        *by("device"),
        *by("wall"),
        words.percent(score.pct_of_limit),
        (diagnosis and diagnosis.limiter) or words.MISSING,
    ]
