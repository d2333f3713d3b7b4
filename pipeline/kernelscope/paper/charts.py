"""The paper's own figures: ratios on one logarithmic scale, and a panel of speed-ups for each GPU."""

from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kernelscope.paper.answer import Effect
from kernelscope.paper.results import LANGUAGES, Comparison, split_on_each_gpu
from kernelscope.report import words
from kernelscope.report.charts.canvas import (
    EDGE_INCHES,
    GUIDE,
    X_AXIS_INCHES,
    canvas,
    label_inches,
    label_ticks,
    panels_of,
    to_svg,
)
from kernelscope.report.charts.rows import Panel, row_chart
from kernelscope.report.charts.scaling import Series
from kernelscope.report.study import Contest
from kernelscope.scoring.statistics import Estimate

RANGE = "Lines run from the lowest workload to the highest."  # for a caption, with `mean_and_range`
MOST_INCHES, MOST_ROW_INCHES = 3.0, 0.22  # the first page has room for this much
ROOM_FOR_FIGURES = 0.5  # right of the longest line, as a share of its length
INK = "#1b3a57"
FACES = (INK, "white", "#999999")

Groups = Mapping[str, Sequence[Effect]]  # by heading; an empty one is not shown


def effects_chart(panels: Sequence[Groups], series: Sequence[str], axis_title: str) -> str | None:
    """The first series gets filled marks, and the second hollow ones."""
    columns = [rows for groups in panels if (rows := _rows(groups))]
    if not columns:
        return None
    ratios = [r for rows in columns for row in rows if isinstance(row, Effect) for r in row.ratios.values()]
    height, highest = max(map(len, columns)), max(*ratios, 2)
    margins = [
        label_inches(row.label if isinstance(row, Effect) else row for row in rows) for rows in columns
    ]
    with canvas(X_AXIS_INCHES + min(MOST_INCHES, MOST_ROW_INCHES * height)) as figure:
        axes = panels_of(figure, 1, len(columns), margins[0] + EDGE_INCHES, margins[-1] + EDGE_INCHES)[0]
        for ax, rows in zip(axes, columns, strict=True):
            _draw(ax, rows, series)
            ax.set(xscale="log", xlim=(0.85 * min(*ratios, 1), highest ** (1 + ROOM_FOR_FIGURES / len(axes))))
            ax.set(xlabel=axis_title, ylim=(height - 0.4, -0.6))
            label_ticks(ax.xaxis, most=9 if len(axes) == 1 else 6)
        keys = [Line2D([], [], label=name, **_mark(index)) for index, name in enumerate(series)]
        return to_svg(figure, [], keys)


def _rows(groups: Groups) -> list[str | Effect]:
    rows: list[str | Effect] = []
    for heading, effects in groups.items():
        rows += [heading, *effects] if heading and effects else effects
    return rows


def _mark(index: int) -> dict[str, Any]:
    face = FACES[index % len(FACES)]
    return {"marker": "o", "markersize": 3.8, "color": INK, "markerfacecolor": face, "linestyle": ""}


def _draw(ax: Axes, rows: list[str | Effect], series: Sequence[str]) -> None:
    for row, effect in enumerate(rows):
        if isinstance(effect, Effect):
            for place, (name, ratio) in enumerate(effect.ratios.items()):
                y = row + 0.36 * (place - (len(effect.ratios) - 1) / 2)
                ax.plot([1, ratio], [y, y], color=INK, linewidth=0.6)
                ax.plot([ratio], [y], markeredgewidth=0.7, **_mark(series.index(name)))
            figures = ", ".join(map(words.times, effect.ratios.values()))
            end = max(1, *effect.ratios.values())
            ax.annotate(figures, (end, row), (5, 0), textcoords="offset points", va="center", fontsize=6.5)
    ax.set_yticks(range(len(rows)), [row.label if isinstance(row, Effect) else row for row in rows])
    for label, effect in zip(ax.get_yticklabels(), rows, strict=True):
        label.set_fontweight("normal" if isinstance(effect, Effect) else "bold")
    ax.axvline(1, color=GUIDE, linewidth=0.6, zorder=1)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)


def speedups_chart(
    rows: Mapping[str, Mapping[str, Comparison]],
    frameworks: Sequence[str],
    value: Callable[[Comparison, str], Estimate | None],
) -> str | None:
    """`rows` are by label and then by GPU."""
    gpus = dict.fromkeys(gpu for by_gpu in rows.values() for gpu in by_gpu)
    panels = [
        Panel(
            f"Speed-up on {gpu} (×)",
            {
                name: [value(row[gpu], name) if gpu in row else None for row in rows.values()]
                for name in frameworks
            },
            log=True,
            guide=1,
            blank="not run",
        )
        for gpu in gpus
    ]
    return row_chart(list(rows), panels, one_scale=True, is_tall=True)


def split_chart(by_gpu: Mapping[str, Comparison], row_of: Callable[[Contest], str]) -> str | None:
    """One kind of work, with its workloads sorted into rows."""
    rows = split_on_each_gpu(by_gpu, row_of)
    return speedups_chart(dict(sorted(rows.items())), LANGUAGES, mean_and_range)


def speedups_along(comparison: Comparison, dimension: int, frameworks: Sequence[str]) -> Series:
    """Of the frameworks that ran all its workloads."""
    sizes = [contest.case.shape[dimension] for contest in comparison.contests]
    each = {name: [speedup.value for speedup in comparison.each(name)] for name in frameworks}
    return {
        name: list(zip(sizes, found, strict=True)) for name, found in each.items() if len(found) == len(sizes)
    }


def mean_and_range(comparison: Comparison, framework: str) -> Estimate | None:
    """Over the workloads, which says more than the mean's narrow interval."""
    ratios = [speedup.value for speedup in comparison.each(framework)]
    if len(ratios) < len(comparison.contests):
        return None
    return Estimate(geometric_mean(ratios), min(ratios), max(ratios))
