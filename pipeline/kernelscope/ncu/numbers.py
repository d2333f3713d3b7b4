"""Numbers as any locale writes them. Whether 1,234 is a thousand or about one, the whole file decides."""

import math
import re
from typing import Literal

from kernelscope.errors import UsageError

Mark = Literal[".", ","]  # the decimal mark
Readings = dict[Mark, float]

NOT_COLLECTED = {"", "-", "n/a", "na", "#n/a", "nan", "-nan", "-nan(ind)", "inf", "-inf", "no data", "null"}


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    # Groups of three, or of two and then three as in India.
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}'’\s])(?:(?:\d{{3}}(?P=gap))*|(?:\d{{2}}(?P=gap))*)\d{{3}}"
    return re.compile(rf"\+?(?P<whole>{grouped}|\d*)(?:[{mark}](?P<fraction>\d+))?(?P<power>[eE][+-]?\d+)?")


PATTERNS: dict[Mark, re.Pattern[str]] = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# ncu writes some values with printf's %f, which ignores the locale that the others follow.
PRINTF = re.compile(r"\d+\.\d{6}")


def readings(text: str) -> Readings:
    """The value under each decimal mark that `text` can be read with; none for what is no number."""
    if (text.isdecimal() and len(text) < 300) or PRINTF.fullmatch(text):
        return {".": float(text), ",": float(text)}
    found = {}
    for mark, pattern in PATTERNS.items():
        match = pattern.fullmatch(text)
        if not match or not (match["whole"] or match["fraction"]) or (match["gap"] and match["power"]):
            continue
        whole = match["whole"].replace(match["gap"], "") if match["gap"] else match["whole"]
        value = float(f"{whole or 0}.{match['fraction'] or 0}{match['power'] or ''}")
        if math.isfinite(value):
            found[mark] = value
    return found


class Notation:
    """What the numbers of one file show about its decimal mark."""

    def __init__(self) -> None:
        self._witnesses: dict[Mark, tuple[str, int]] = {}
        self._printf: tuple[str, int] | None = None

    def read(self, text: str, line: int) -> Readings:
        found = readings(text)
        if len(found) == 1:
            self._witness(next(iter(found)), text, line)
        elif not self._printf and PRINTF.fullmatch(text):
            self._printf = (text, line)
        return found

    def settle(self, text: str, line: int) -> float:
        """The value of a number with two readings. Call it once the whole file is read."""
        found = readings(text)
        if self._printf and "," in text:
            self._witness(".", *self._printf)  # the file is as ncu wrote it, never with three decimals
        if not self._witnesses:
            raise UsageError(
                f"line {line}: {text!r} is ambiguous: it could be {found['.']:g} or {found[',']:g}, and no "
                "other number shows the file's decimal mark; export it again with `ncu --csv --print-fp`"
            )
        return found[next(iter(self._witnesses))]

    def _witness(self, mark: Mark, text: str, line: int) -> None:
        self._witnesses.setdefault(mark, (text, line))
        if len(self._witnesses) > 1:
            # A spreadsheet in another locale does this, and turns 19,840 into 19,84 as it goes.
            point, comma = ("{!r} on line {}".format(*self._witnesses[mark]) for mark in PATTERNS)
            raise UsageError(
                f"decimal points ({point}) are mixed with decimal commas ({comma}); export the file again"
            )
