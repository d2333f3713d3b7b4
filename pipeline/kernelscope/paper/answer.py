"""What a question's module hands to its template."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelscope.paper.results import Comparison
from kernelscope.report import words
from kernelscope.report.document import Block
from kernelscope.report.palette import look

Parts = Mapping[str, Block | None]
CHANGED = "These kernels have been changed since they were measured."


@dataclass
class Answer:
    lead: str  # opens the section; empty where the bundles do not bear on the question
    parts: Parts = field(default_factory=dict)  # the template places each by its name
    gist: str | None = None  # for the abstract


class Effect(NamedTuple):
    """What one change does to the speed."""

    label: str
    ratios: dict[str, float]  # by series, mostly a GPU

    @property
    def first(self) -> float:
        return next(iter(self.ratios.values()))


def names(frameworks: Iterable[str]) -> str:
    return words.listing(look(framework).name for framework in frameworks)


def ratio_span(ratios: Iterable[float]) -> str:
    return words.span(ratios, words.times)


def extremes(comparison: Comparison) -> str:
    cases = [
        (speedup.value, name, contest)
        for name in comparison.languages
        for speedup, contest in zip(comparison.each(name), comparison.contests, strict=True)
    ]
    cases.sort(key=lambda case: case[0])
    low, high = (
        f"{words.times(r)} ({look(name).name} on {c.problem.removesuffix(' causal=False')})"
        for r, name, c in (cases[0], cases[-1])
    )
    return f"Single workloads on {comparison.gpu} range from {low} to {high}."
