"""What all figures share: the style, the legend, the axes' numbers and the way out as SVG."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from kernelscope.report import words
from kernelscope.report.palette import look

WIDTH_INCHES = 6.7  # the text's width, so that a point in a figure is a point on the page
LEGEND_INCHES = 0.25
X_AXIS_INCHES, Y_AXIS_INCHES = 0.38, 0.6  # for the numbers and the title
EDGE_INCHES = 0.15  # half a number may stand out past an axis
TICK_POINTS = 7
CLOSE_TICKS = (1, 1.5, 2, 3, 5, 7)  # under a decade, coarser ones would leave an end of the axis bare
GUIDE = "#707070"
STYLE = {
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "axes.titleweight": "bold",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "xtick.labelsize": TICK_POINTS,
    "ytick.labelsize": TICK_POINTS,
    "svg.fonttype": "none",  # text stays text, which can be searched and renders fast
    "svg.hashsalt": "kernelscope",  # the same figure gives the same bytes
    "text.parse_math": False,  # a dollar sign in a user's name is no formula
}


@contextmanager
def canvas(height_inches: float) -> Iterator[Figure]:
    """A figure in the report's style, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The viewer draws the text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield Figure(figsize=(WIDTH_INCHES, height_inches + LEGEND_INCHES))


def panels_of(figure: Figure, rows: int, columns: int, left: float, gap: float, **sharing: Any) -> Any:
    """A grid of axes, with margins in inches. Matplotlib's own layout would treble a figure's cost."""
    width, height = figure.get_size_inches()
    across = (width - left - EDGE_INCHES - gap * (columns - 1)) / columns
    place = {"left": left / width, "right": 1 - EDGE_INCHES / width, "wspace": gap / across}
    place |= {"bottom": X_AXIS_INCHES / height, "top": 1 - LEGEND_INCHES / height, "hspace": 0.18}
    return figure.subplots(rows, columns, squeeze=False, gridspec_kw=place, **sharing)


def label_inches(labels: Iterable[str]) -> float:
    font = FontProperties(size=TICK_POINTS)
    widths = (text_to_path.get_text_width_height_descent(label, font, False)[0] for label in labels)
    return max(widths) / 72 + EDGE_INCHES


def mark(framework: str) -> dict[str, Any]:
    style = look(framework)
    size = {"*": 7, "D": 3.8, "s": 4.2}.get(style.marker, 4.8)  # these look equally large
    return {"color": style.colour, "marker": style.marker, "markersize": size, "markeredgewidth": 0}


def to_svg(figure: Figure, frameworks: Iterable[str], keys: Iterable[Line2D] = ()) -> str:
    """The legend has the frameworks, and any further `keys`."""
    handles = [Line2D([], [], linestyle="", label=look(name).name, **mark(name)) for name in frameworks]
    handles += keys
    figure.legend(
        handles=handles,
        loc="upper center",
        ncols=max(1, len(handles)),
        frameon=False,
        handletextpad=0.1,
        columnspacing=1.2,
        borderpad=0,
    )
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return svg.getvalue().decode()


def label_ticks(axis: Axis, most: int = 6) -> None:
    """Round numbers, written out, and few enough that they cannot collide. Call it once limits are set."""
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and 2.5 * low < high < 8 * low and most >= len(CLOSE_TICKS):
        axis.set_major_locator(LogLocator(subs=CLOSE_TICKS))
    elif axis.get_scale() != "log" or high < 4 * low:
        axis.set_major_locator(MaxNLocator(most - 1, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if high < 10 ** (most / 3.5) * low else (1,), numticks=most + 1)
        )
    axis.set_minor_locator(NullLocator())
    tiny = axis.get_scale() == "log" and low < 1e-3
    axis.set_major_formatter(FuncFormatter(lambda value, _: _power(value) if tiny else _short(value)))


def _power(value: float) -> str:
    return words.error(value).replace(".0e", "e")


def _short(value: float) -> str:
    for scale, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= max(scale, 1e4):
            return f"{value / scale:g}{suffix}"
    return f"{value:,g}"
