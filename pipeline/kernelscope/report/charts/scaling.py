"""A rate against the size of each dimension: a row of panels for each precision."""

from collections.abc import Mapping, Sequence
from statistics import median

from kernelscope.report.charts.canvas import canvas, label_ticks, mark, to_data_url
from kernelscope.report.palette import in_order
from kernelscope.report.study import grouped

ROW_INCHES = 1.15

Series = Mapping[str, Sequence[tuple[int, float]]]  # by framework: (size, rate)


def scaling_chart(grid: Mapping[str, Mapping[str, Series]], rate_title: str) -> str:
    """`grid` is by dtype, then by the dimension's title; every dtype has the same dimensions."""
    columns = len(next(iter(grid.values())))
    frameworks = in_order(name for row in grid.values() for series in row.values() for name in series)
    with canvas(0.5 + ROW_INCHES * len(grid)) as figure:
        axes = figure.subplots(len(grid), columns, squeeze=False, sharey="row", sharex="col")
        for row, (dtype, panels) in zip(axes, grid.items(), strict=True):
            for ax, series in zip(row, panels.values(), strict=True):
                for framework, points in series.items():
                    sizes = sorted(grouped(points, lambda point: point[0]).items())
                    medians = [median(rate for _, rate in group) for _, group in sizes]
                    ax.plot([size for size, _ in sizes], medians, linewidth=0.9, **mark(framework))
                ax.set_xscale("log")
                ax.grid()
            row[0].set(ylabel=f"{dtype}: {rate_title}", ylim=(0, 1.1 * row[0].get_ylim()[1]))
            label_ticks(row[0].yaxis)
        for ax, title in zip(axes[-1], next(iter(grid.values())), strict=True):
            ax.set_xlabel(title)
            label_ticks(ax.xaxis, most=4 if columns > 2 else 6)
        return to_data_url(figure, frameworks)
