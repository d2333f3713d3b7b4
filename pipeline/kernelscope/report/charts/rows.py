"""Panels side by side that share their rows. In a row, each framework keeps its own place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from kernelscope.report import words
from kernelscope.report.charts.canvas import (
    GUIDE,
    X_AXIS_INCHES,
    canvas,
    label_inches,
    label_ticks,
    mark,
    panels_of,
    to_svg,
)
from kernelscope.report.palette import in_order, look
from kernelscope.scoring.statistics import Estimate

# A figure cannot float, so a tall one leaves a gap on the page before it. This is a third of a page.
MOST_INCHES = 2.85
BAR_INCHES = 0.105  # the height of a bar's label; where bars would be thinner, dots are drawn
BARS_SQUEEZE = 1.1  # by which their labels can be pressed together and not touch
DOT_INCHES = 0.032  # dots of one row may overlap a little
DOT_APART_INCHES = 0.057
DOTS_AT_EASE = 1.7  # times as much, where there are few rows
LABEL_INCHES = 0.16  # the least that a row's name needs
ROW_GAP = 0.8  # as a share of the place that a framework has
GAP_INCHES = 0.3
MOST_LABEL_CHARACTERS = 44
# Ratios that all lie near 1 are not magnified until noise looks like a difference.
LEAST_RATIO_SPAN = 0.05
BLANK_STYLE: dict[str, Any] = {"ha": "right", "va": "center", "color": GUIDE, "size": 6.5, "style": "italic"}


@dataclass
class Panel:
    axis_title: str
    values: Mapping[str, Sequence[Estimate | float | None]]  # by framework, one for each row
    bars: bool = False  # from zero, and with their figures where there is room
    log: bool = False
    guide: float | None = None  # a dashed line, such as at a ratio of 1
    blank: str = ""  # stands in a row without a mark

    def estimates(self, framework: str) -> dict[int, Estimate]:
        """By row. A logarithmic axis has no place for 0."""
        values = enumerate(self.values.get(framework, ()))
        found = {row: v if isinstance(v, Estimate) else Estimate(v, None, None) for row, v in values if v}
        return {row: estimate for row, estimate in found.items() if estimate.value < float("inf")}


def most_rows(frameworks: int) -> int:
    return int(MOST_INCHES / max(LABEL_INCHES, DOT_INCHES * (frameworks + ROW_GAP)))


def row_chart(
    labels: Sequence[str], panels: Sequence[Panel], one_scale: bool = False, is_tall: bool = False
) -> str | None:
    """None when no panel has anything to show. In a tall chart, no dot hides another."""
    panels = [panel for panel in panels if any(map(panel.estimates, panel.values))]
    frameworks = in_order(name for panel in panels for name in panel.values if panel.estimates(name))
    if not panels:
        return None
    places = len(frameworks) + ROW_GAP
    height = len(labels) * places * BAR_INCHES
    has_room = height <= BARS_SQUEEZE * MOST_INCHES
    if not has_room:
        height = len(labels) * max(LABEL_INCHES, places * DOT_INCHES * DOTS_AT_EASE)
    height = len(labels) * places * DOT_APART_INCHES if is_tall else min(height, MOST_INCHES)
    offsets = {name: (index - (len(frameworks) - 1) / 2) / places for index, name in enumerate(frameworks)}
    with canvas(X_AXIS_INCHES + max(0.5, height)) as figure:
        shown = [words.clipped(label, MOST_LABEL_CHARACTERS) for label in labels]
        axes = panels_of(figure, 1, len(panels), label_inches(shown), GAP_INCHES, sharex=one_scale)[0]
        for ax, panel in zip(axes, panels, strict=True):
            bars = panel.bars and has_room
            for framework, offset in offsets.items():
                if estimates := panel.estimates(framework):
                    rows = [row + offset for row in estimates]
                    if bars:
                        _bars(ax, framework, rows, [e.value for e in estimates.values()], 0.85 / places)
                    else:
                        _dots(ax, framework, rows, list(estimates.values()))
        for ax, panel in zip(axes, panels, strict=True):  # once a shared scale knows all its marks
            _frame(ax, panel, len(labels), panel.bars and has_room)
        axes[0].set_yticks(range(len(labels)), shown)
        return to_svg(figure, frameworks)


def _dots(ax: Axes, framework: str, rows: list[float], estimates: list[Estimate]) -> None:
    lows, highs = [e.low or e.value for e in estimates], [e.high or e.value for e in estimates]
    if lows != highs:
        ax.hlines(rows, lows, highs, color=look(framework).colour, linewidth=1)
    ax.plot([estimate.value for estimate in estimates], rows, linestyle="", **mark(framework))


def _bars(ax: Axes, framework: str, rows: list[float], values: list[float], height: float) -> None:
    bars = ax.barh(rows, values, height, color=look(framework).colour)
    labels = [f"{look(framework).glyph} {words.number(value)}" for value in values]
    # The white ground keeps a guide line from striking a label through.
    ax.bar_label(bars, labels, padding=2, fontsize=6, bbox={"facecolor": "white", "linewidth": 0, "pad": 0})


def _frame(ax: Axes, panel: Panel, rows: int, bars: bool) -> None:
    if panel.log:
        ax.set_xscale("log")
    if panel.guide:
        ax.axvline(panel.guide, color=GUIDE, linewidth=0.7, linestyle="--", zorder=1)
        if not panel.bars:
            ax.update_datalim([(panel.guide * (1 + side * LEAST_RATIO_SPAN), 0) for side in (-1, 1)])
    ax.margins(x=0.25 if bars else 0.07)
    ax.autoscale_view()
    if panel.bars:
        ax.set_xlim(0, ax.get_xlim()[1] * (1 if bars else 1.04))
    marked = {row for framework in panel.values for row in panel.estimates(framework)}
    between_rows = [row + 0.5 for row in range(rows - 1)]
    ax.hlines(between_rows, 0, 1, transform=ax.get_yaxis_transform(), color="#d0d0d0", linewidth=0.4)
    for row in (row for row in range(rows) if panel.blank and row not in marked):
        ax.text(0.98, row, panel.blank, transform=ax.get_yaxis_transform(), **BLANK_STYLE)
    ax.set(xlabel=panel.axis_title, ylim=(rows - 0.5, -0.5), yticks=[])
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", visible=not bars)
    label_ticks(ax.xaxis, most=7 if panel.guide else 6)
