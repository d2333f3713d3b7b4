"""Tuned configurations: tuned/<gpu>.json beside an op's kernels, and the same name in the store."""

import math
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from filelock import FileLock
from msgspec import Struct
from msgspec.structs import replace

from kernelscope.devices.chips import answers_to, with_same_die
from kernelscope.errors import UsageError
from kernelscope.records import FORMAT_VERSION, digest
from kernelscope.storage.files import cache_folder, replacing, store_folder
from kernelscope.storage.sources import source_digest
from kernelscope.toolchain.versions import compiler_versions

# Further off than this factor of 16, a kernel's own rule of thumb is the better guess.
NEIGHBOUR_OCTAVES = 4


class Entry(Struct, frozen=True, kw_only=True):
    op: str
    kernel: str  # the stem of its file
    dtype: str
    shape: tuple[int, ...]
    params: dict[str, Any] = {}
    source_sha256: str
    versions: dict[str, str]
    config: dict[str, Any]
    time_us: float
    search_s: float

    @property
    def place(self) -> tuple[str, str, str, tuple[int, ...], str]:
        return (self.op, self.kernel, self.dtype, self.shape, digest(self.params))


class Table(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    entries: list[Entry] = []


class Choice(NamedTuple):
    config: dict[str, Any]
    origin: Literal["tuned", "borrowed", "default"]
    search_s: float | None = None


def shipped_file(kernel_file: Path, gpu: str) -> Path:
    return kernel_file.parent / "tuned" / f"{gpu}.json"


def local_file(gpu: str) -> Path:
    return store_folder() / "tuned" / f"{gpu}.json"


def read_entries(path: Path) -> list[Entry]:
    if not path.exists():
        return []
    try:
        table = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Table)
    except ValueError as error:
        raise UsageError(f"{path} holds no tuned configurations: {error}") from error
    if table.format_version > FORMAT_VERSION:
        raise UsageError(f"{path} has format {table.format_version}, which needs a newer kernelscope")
    return table.entries


def save_entry(path: Path, entry: Entry) -> None:
    with FileLock(cache_folder() / "tuned.lock"):  # two searches may finish at once
        _write_entries(path, [*read_entries(path), entry])


def _write_entries(path: Path, listed: list[Entry]) -> None:
    entries = {kept.place: kept for kept in listed}
    lines = b",\n".join(msgspec.json.encode(entries[place]) for place in sorted(entries))
    with replacing(path) as stream:  # an entry a line, for readable diffs
        stream.write(b'{"format_version": %d, "entries": [\n%s\n]}\n' % (FORMAT_VERSION, lines))


def entries_for(kernel_file: Path, op: str, dtype: str, gpu: str) -> list[tuple[bool, Entry]]:
    """A kernel's entries, the preferred first, each with whether it was tuned on this very model."""
    own_gpu = [local_file(gpu), shipped_file(kernel_file, gpu)]
    same_chip = [shipped_file(kernel_file, other) for other in with_same_die(gpu)]
    same_chip += [local_file(other) for other in with_same_die(gpu) if answers_to(gpu, other)]  # a100.json
    return [
        (path in own_gpu, entry)
        for path in own_gpu + same_chip
        for entry in read_entries(path)
        if (entry.op, entry.kernel, entry.dtype) == (op, kernel_file.stem, dtype)
    ]


def choose(
    kernel_file: Path,
    entries: list[tuple[bool, Entry]],
    shape: tuple[int, ...],
    params: dict[str, Any],
    candidates: list[dict[str, Any]],
    default_params: dict[str, Any] | None = None,
) -> Choice:
    """What was tuned for this very case; else the nearest entry that is valid here; else the default.

    An entry, like a case, may leave out a parameter that is at its default.
    """
    entries = [(own, replace(entry, params=(default_params or {}) | entry.params)) for own, entry in entries]
    case = (shape, params, source_digest(kernel_file))
    for on_own_gpu, entry in entries:
        if (entry.shape, entry.params, entry.source_sha256) == case and entry.versions == compiler_versions():
            return Choice(entry.config, "tuned" if on_own_gpu else "borrowed", entry.search_s)
    neighbours = [
        entry
        for _, entry in entries
        if entry.config in candidates and _octaves_apart(entry.shape, shape) <= NEIGHBOUR_OCTAVES
    ]
    if neighbours:
        nearest = min(
            neighbours, key=lambda entry: (_octaves_apart(entry.shape, shape), entry.params != params)
        )
        return Choice(nearest.config, "borrowed", nearest.search_s)
    return Choice(candidates[0], "default")


def _octaves_apart(one: tuple[int, ...], other: tuple[int, ...]) -> float:
    """By size and by the last dimension, which is 1 for a scalar."""
    one, other = (1, *one), (1, *other)
    return abs(math.log2(math.prod(one) / math.prod(other))) + abs(math.log2(one[-1] / other[-1]))
