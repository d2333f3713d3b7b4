"""Nsight Compute's units, in its short and long spellings. Prefixes are decimal: a Kbyte is 1,000 bytes."""

import re
from dataclasses import dataclass
from functools import cache

PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
NANOSECONDS = {"n": 1.0, "u": 1e3, "μ": 1e3, "m": 1e6, "": 1e9}
TIME = re.compile(r"([nuμm]?)(?:s|sec|seconds?)")
COUNTED = re.compile(r"([kmgtp]?)(byte|hz|cycle|inst|sector|request|warp|block|thread|register|sm)s?")


@dataclass(frozen=True)
class Unit:
    kind: str  # time, percent, byte, byte/s, count or count/s
    scale: float  # to nanoseconds, bytes, or things a second


@cache
def parse_unit(text: str) -> Unit | None:
    """None for a unit that Nsight Compute is not known to write."""
    spelled_out = re.sub(r"^([kKMGTP]?)B\b", r"\1byte", text.strip())  # a small b would be a bit
    above, _, below = (part.strip() for part in spelled_out.casefold().partition("/"))
    if above == "%":
        return Unit("percent", 1.0)
    if not above:
        return None if below else Unit("count", 1.0)
    if time := TIME.fullmatch(above):
        return None if below else Unit("time", NANOSECONDS[time[1]])
    counted = COUNTED.fullmatch(above)
    if counted is None:
        return None
    kind, scale = "byte" if counted[2] == "byte" else "count", PREFIXES[counted[1]]
    if counted[2] == "hz":
        return Unit("count/s", scale)
    if per := TIME.fullmatch(below):
        return Unit(f"{kind}/s", scale * (1e9 / NANOSECONDS[per[1]]))
    return Unit(kind, scale)
