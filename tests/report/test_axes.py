"""A reader can tell the value of every mark from the numbers on its axis."""

import pytest

from kernelscope.report.charts.canvas import canvas, label_ticks


@pytest.mark.parametrize(("low", "high"), [(0.58, 1.8), (0.78, 4.3), (0.93, 1.45), (0.4, 22), (0.15, 1.1)])
def test_a_ratios_axis_has_enough_numbers_and_one_near_each_end(low, high):
    with canvas(1) as figure:
        ax = figure.add_subplot(xscale="log", xlim=(low, high))
        label_ticks(ax.xaxis, most=7)
        ticks = [tick for tick in ax.get_xticks() if low <= tick <= high]
    assert 3 <= len(ticks) <= 7
    assert max(ticks[0] / low, high / ticks[-1]) < (high / low) ** (1 / 3)
