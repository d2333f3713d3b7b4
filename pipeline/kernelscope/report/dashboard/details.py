"""What a click on a case shows: its counters, diagnosis, samples and source, and whom it is set beside."""

from typing import Any

from kernelscope.analysis.techniques import source_text
from kernelscope.records import digest
from kernelscope.report.sections.counters import (
    COMPARED,
    counters_of,
    diagnosis_of,
    gap_sentences,
    metric_label,
    show_metric,
    top_stall,
)
from kernelscope.report.study import Contest, Study
from kernelscope.scoring.clocks import disagreement, time_by
from kernelscope.scoring.scores import Score

COUNTER_LABELS = ["Kernels in a call", *map(metric_label, COMPARED), "Top stall reason"]


def case_id(contest: Contest, score: Score) -> str:
    """The same in every rendering, so that an address keeps naming its case."""
    return digest(contest.sweep.info.id, score.case.key)[:12]


def details(contest: Contest, score: Score) -> dict[str, Any]:
    result, rival = score.result, _rival(contest, score)
    return {
        "id": case_id(contest, score),
        "rival": rival and case_id(contest, rival),
        "is_fastest": next(iter(_ranking(contest)), None) is score,
        "is_entry": contest.entries.get(score.case.framework) is score,
        "gap": " ".join(gap_sentences([score, rival])) if rival else "",
        "clocks_differ": disagreement(score),
        "counters": _counters(score) or result.profile_note,
        "diagnosis": _diagnosis(score),
        "samples_us": _rounded(result.timing.samples_us) if result.timing else [],
        "wall_samples_us": _rounded(result.timing.wall_samples_us) if result.timing else [],
        "config": result.build.config if result.build else {},
        "source_list": _source_list_id(score),
    }


def source_lists(study: Study) -> dict[str, list[tuple[str, str]]]:
    """Each case's files, with their paths. All the cases of a kernel share one list."""
    return {_source_list_id(score): _source_list(score) for score in study.scores}


def source_texts(study: Study) -> dict[str, str]:
    """By path in a sweep's folder. That names the content, so each file is read and held once."""
    owners = {
        path: contest.sweep.info.id
        for contest in study.contests
        for score in contest.scores
        if score.result.build
        for path in score.result.build.sources.values()
    }
    return {path: source_text(study.read_file(sweep_id, path)) for path, sweep_id in owners.items()}


def _source_list(score: Score) -> list[tuple[str, str]]:
    return list(score.result.build.sources.items()) if score.result.build else []


def _source_list_id(score: Score) -> str:
    return digest(_source_list(score))[:12]


def _ranking(contest: Contest) -> list[Score]:
    ranked = (score for score in contest.scores if score.ranked)
    return sorted(ranked, key=lambda score: time_by(contest.clock, score) or 0)


def _rival(contest: Contest, score: Score) -> Score | None:
    """The fastest of the others in its timing run."""
    return next((other for other in _ranking(contest) if other is not score), None)


def _counters(score: Score) -> list[str] | None:
    if not (score.result.profile and (call := counters_of(score))):
        return None
    values = (show_metric(name, call.metrics.get(name)) for name in COMPARED)
    return [str(len(score.result.profile.kernels)), *values, top_stall(call)]


def _diagnosis(score: Score) -> list[str]:
    if not (found := diagnosis_of(score)):
        return []
    limiter = f"Limited by {found.limiter or 'an unknown cause'}: {found.evidence}."
    return [limiter, *(f"Finding: {finding.evidence}. {finding.advice}" for finding in found.findings)]


def _rounded(samples_us: list[float]) -> list[float]:
    return [float(f"{sample:.5g}") for sample in samples_us]
