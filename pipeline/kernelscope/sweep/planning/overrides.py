"""Hydra's override syntax, sorted into the axes of a sweep and the settings that all its cases share."""

import difflib
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import filter as matching
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Transformer
from hydra.errors import HydraException

from kernelscope.errors import UsageError
from kernelscope.sweep.planning.slips import bracketed_shapes, is_hydra_text, quoted, rejoined, unquoted

MOST_CASES = 20_000
GROUP_AXES = ("op", "framework", "dtype", "gpu", "timing")
SWEPT = (*GROUP_AXES, "shape", "variant", "kernel")
AXES = (*SWEPT, "ops_dir", "config_dir")
SINGLE_GROUPS = ("ncu", "report", "launcher")
PATH_KEYS = ("kernel", "ops_dir", "config_dir")
TEXT_KEYS = ("report.title", "report.folder", "ncu.kernels", ".partition", ".gres")
PARAM_PREFIX = "op.params."

NO_HYDRA_JOB = "kernelscope only composes its configuration with Hydra"
INSTEAD_OF_HYDRA = {
    "dir": "results go to kernelscope-store in the working folder, and the report to report.folder=",
    "launcher": "launcher=slurm submits to a cluster",
    "searchpath": "--config-dir adds a folder",
}


def unknown(key: str, value: object, choices: Collection[str]) -> UsageError:
    close = difflib.get_close_matches(str(value), list(choices), n=1)
    guess = f" (did you mean {close[0]}?)" if close else ""
    return UsageError(f"no {key} {str(value)!r}{guess}; choose from {', '.join(sorted(choices))}")


def too_large() -> UsageError:
    return UsageError(f"this sweep has more than {MOST_CASES:,} cases; split it into several")


@dataclass
class Overrides:
    axes: dict[str, list[Any] | Glob] = field(default_factory=dict)
    params: dict[str, list[Any]] = field(default_factory=dict)
    settings: list[Override] = field(default_factory=list)
    experiment: str = "default"  # a name, or a file
    notes: list[str] = field(default_factory=list)  # on what was typed, and has no effect or is in doubt
    names_experiment: bool = False

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Overrides":
        parsed = cls()
        seen: dict[str, str] = {}
        for argument in rejoined(arguments):
            key, equals, text = argument.lstrip("+").partition("=")
            if re.match(r"hydra[./]", key):
                instead = next((hint for word, hint in INSTEAD_OF_HYDRA.items() if word in key), NO_HYDRA_JOB)
                parsed.notes.append(f"{key} has no effect: {instead}")
                continue
            if key in AXES or key.startswith(PARAM_PREFIX):
                parsed._add_axis(key, _axis_values(key, text if equals else ""))
                continue
            if seen.setdefault(key, text) != text:
                parsed.notes.append(f"{key} takes one value, so {key}={seen[key]} has no effect")
                seen[key] = text
            if key == "experiment":
                parsed.experiment, parsed.names_experiment = unquoted(text), True
            else:
                parsed.settings.append(_setting(f"{key}={text}" if key in SINGLE_GROUPS else argument))
        return parsed

    def _add_axis(self, key: str, values: list[Any] | Glob) -> None:
        axes: dict[str, Any] = self.axes if key in AXES else self.params
        earlier = axes.get(name := key.removeprefix(PARAM_PREFIX), [])
        if not earlier or earlier == values:
            axes[name] = values
        elif isinstance(earlier, Glob) or isinstance(values, Glob):
            raise UsageError(f"{key}= is given twice; give it once, as in {key}=glob([a*,b])")
        else:
            axes[name] = earlier + values
            if key not in PATH_KEYS:
                self.notes.append(f"{key}= is given twice, so the sweep has the values of both")

    def chosen(self, axis: str, choices: Collection[str]) -> list[str] | None:
        """The options that the command line picks on an axis; None if it leaves that axis alone."""
        picked = self.axes.get(axis)
        if isinstance(picked, Glob):
            for pattern in picked.include:
                if not matching(choices, pattern):
                    raise unknown(f"{axis} matches", pattern, choices)
            if not (found := picked.filter(sorted(choices))):
                raise UsageError(f"the glob for {axis} excludes all of {', '.join(sorted(choices))}")
            return found
        for value in picked or ():
            if str(value) not in choices:
                raise unknown(axis, value, choices)
        return None if picked is None else list(dict.fromkeys(map(str, picked)))

    def literal(self, axis: str) -> list[Any]:
        picked = self.axes.get(axis, [])
        if isinstance(picked, Glob):
            raise UsageError(f"{axis} takes a comma list, and no glob")
        return picked

    def names(self, axis: str, option: str) -> bool:
        picked = self.axes.get(axis)
        return isinstance(picked, list) and option in picked


def _axis_values(key: str, text: str) -> list[Any] | Glob:
    if key in (*PATH_KEYS, "op") and (paths := _existing_paths(key, text)):
        return paths  # as typed, since Hydra's grammar refuses many file names
    if not unquoted(text := text.strip(" ,")):
        raise UsageError(f"{key}= is empty; give it a value, or leave it out")
    try:
        override = _parse(f"{key}={bracketed_shapes(text) if key == 'shape' else text}")
    except UsageError as error:
        if key not in PATH_KEYS:
            raise
        missing = next((part for part in text.split(",") if not _existing_paths(key, part)), text)
        raise UsageError(f"{key}={missing}: no such file or folder") from error
    if isinstance(glob := override.value(), Glob):
        if key.startswith(PARAM_PREFIX):
            raise UsageError(f"{key} takes a comma list, and no glob")
        return glob
    if "" in (values := _values(override)):
        raise UsageError(f"{key}={text} lists an empty value")
    return values


def split_function(path: Path) -> tuple[Path, str | None]:
    """FILE.py:FUNCTION."""
    found = re.fullmatch(r"(.+\.py):(\w+)", str(path), re.IGNORECASE)
    return (Path(found[1]), found[2]) if found else (path, None)


def _existing_paths(key: str, text: str) -> list[Any]:
    for parts in ([text], text.split(","), [part.strip() for part in text.split(",")]):
        paths = [Path(part).expanduser() for part in parts if part]
        # Path.exists raises an error where a whole list is too long to be one name.
        files = [split_function(path)[0] for path in paths] if key == "kernel" else paths
        exist = all(os.path.exists(path) for path in files)  # noqa: PTH110
        if exist and (key != "op" or all(path.suffix or path.is_dir() for path in paths)):
            # ./softmax stays apart from the op of that name.
            return [
                part if part.startswith("./") and key == "op" else str(Path(part).expanduser())
                for part in parts
                if part
            ]
    return []


def _setting(argument: str) -> Override:
    key, _, text = argument.partition("=")
    if key.endswith(TEXT_KEYS) and not is_hydra_text(text):
        argument = f"{key}={quoted(text)}"
    override = _parse(argument)
    if override.is_sweep_override():
        raise UsageError(f"{key} takes one value; the axes of a sweep are {', '.join(SWEPT)}")
    return override


def _parse(argument: str) -> Override:
    try:
        override = OverridesParser.create().parse_override(argument)
    except HydraException as error:
        if "=" not in argument:
            raise UsageError(f"cannot read {argument!r} as KEY=VALUE; a list is written op=mm,bmm") from error
        forms = "a word, a number, a,b,c, [a,b], range(1,9), glob(a*) or 'text in quotes'"
        raise UsageError(f"cannot read {argument!r}: a value is {forms}") from error
    if override.is_delete() or override.is_interval_sweep():
        raise UsageError(f"{argument}: a sweep takes values, comma lists, range() and glob()")
    return override


def _values(override: Override) -> list[Any]:
    if not override.is_sweep_override():
        return [override.value()]
    values = list(islice(override.sweep_iterator(Transformer.identity), MOST_CASES + 1))
    if len(values) > MOST_CASES:
        raise too_large()
    return [Override._convert_value(value) for value in values]
