"""Absolute paths name users and machines, so what is logged or exported keeps only their last part."""

import re
from typing import Any

from msgspec.structs import replace

from kernelscope.records import Result, SweepInfo, Workload

# A path starts a word, so "GB/s", "a / b" and URLs hold none. A folder's name may have spaces inside.
WORD = r"""[^\s/"'=,;:<>|]+"""
HOME = re.compile(rf"(?<![\w.:/~)\]}}*-])/(?:home|Users)/{WORD}(?=[\s\"',;:]|$)")
FOLDERS = re.compile(rf"(?<![\w./~)\]}}*-])/(?:{WORD}(?: {WORD}){{0,3}}/)+")


def without_paths(text: str) -> str:
    return FOLDERS.sub("", HOME.sub("~", text.replace("file:///", "/")))


def anonymous_info(info: SweepInfo) -> SweepInfo:
    overrides, config, notes = _scrub([info.overrides, info.config, info.notes])
    return replace(info, overrides=overrides, config=config, notes=notes)


def anonymous_workload(workload: Workload) -> Workload:
    return replace(workload, results=[_anonymous_result(result) for result in workload.results])


def anonymous_log(content: bytes) -> bytes:
    return without_paths(content.decode(errors="replace")).encode()


def _anonymous_result(result: Result) -> Result:
    build = result.build and replace(result.build, config=_scrub(result.build.config))
    return replace(
        result, reason=_scrub(result.reason), profile_note=_scrub(result.profile_note), build=build
    )


def _scrub(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _scrub(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrub(item) for item in value]
    return without_paths(value) if isinstance(value, str) else value
