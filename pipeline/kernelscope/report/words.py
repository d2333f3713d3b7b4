"""Numbers and lists as a reader expects them. What was not measured is a dash, never 0."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime

from kernelscope.scoring.statistics import Estimate

MISSING = "–"
NO_BREAK = "\N{NO-BREAK SPACE}"


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, and never an exponent."""
    if value is None or math.isnan(value):
        return MISSING
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def quantity(value: float | None, unit: str) -> str:
    return MISSING if value is None else f"{number(value)}{NO_BREAK}{unit}"


def count(value: float | None) -> str:
    if value is None:
        return MISSING
    for scale, name in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if value >= scale:
            return quantity(value / scale, name)
    return f"{value:,.0f}"


def span(values: Iterable[float], show: Callable[[float], str]) -> str:
    """From the least to the greatest, or one figure where they read the same."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys([show(ordered[0]), show(ordered[-1])]))


def percent(value: float | None) -> str:
    return MISSING if value is None else f"{value:.1f}%"


def percent_span(values: Iterable[float | None]) -> str:
    """Such as 86–92%."""
    ends = span(measured, "{:.0f}".format) if (measured := [v for v in values if v is not None]) else None
    return f"{ends.replace(' to ', '–')}%" if ends else MISSING


def times(ratio: float | None) -> str:
    if ratio is None:
        return MISSING
    return f"{ratio:.2f}×" if 0.1 <= ratio < 10 else f"{number(ratio)}×"


def interval(estimate: Estimate | None) -> str:
    if estimate is None or estimate.low is None or estimate.high is None:
        return ""
    return "–".join(f"{end:.3f}" if end < 10 else number(end) for end in (estimate.low, estimate.high))


def duration(time_us: float | None) -> str:
    if time_us is None or time_us < 1e3:
        return quantity(time_us, "µs")
    return quantity(time_us / 1e3, "ms") if time_us < 1e6 else quantity(time_us / 1e6, "s")


def error(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e+") if value else "0"


def shape(sizes: Sequence[int]) -> str:
    return "×".join(map(str, sizes))


def problem(sizes: Sequence[int], params: Mapping[str, object]) -> str:
    return " ".join([shape(sizes), *(f"{name}={value}" for name, value in params.items())]).strip()


def day(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return f"{moment.day} {moment:%B %Y}"


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(names: Iterable[str], most: int = 8) -> str:
    """Each name once, as in: a, b and c."""
    items = list(dict.fromkeys(names))
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def clipped(text: str, most: int) -> str:
    """One printable line of at most `most` characters."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * most]).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def sentences(*parts: str | None) -> str:
    """One may start with a name such as “the user kernel”. Other names keep their case."""
    return " ".join(re.sub("^the ", "The ", part) for part in parts if part)
