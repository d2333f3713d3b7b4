"""CSV exports: a row for each metric (details page, summaries) or for each kernel (raw page, GUI)."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from kernelscope.errors import UsageError
from kernelscope.ncu.csv_counters import CellReader, Launch, counters_titled, is_metric, split_title
from kernelscope.ncu.csv_tables import Header, Row, read_rows
from kernelscope.ncu.derive import kernel_profile, rule_results
from kernelscope.ncu.numbers import readings
from kernelscope.records import KernelProfile

GRID = re.compile(r"\(?\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*\)?")
# Where there is no ID, as in a summary, these tell one kernel's rows from another's.
IDENTITY_COLUMNS = ("process id", "block size", "grid size", "device")


def read_csv(path: Path) -> list[KernelProfile]:
    reader = CellReader()
    launches: list[Launch] = []
    for header, table in groupby(read_rows(path), key=itemgetter(0)):
        read_table = _row_per_kernel if header.metric is None else _row_per_metric
        launches += read_table(header, ((line, cells) for _, line, cells in table), reader)
    reader.finish()
    return [kernel_profile(launch.kernel, launch.counters, launch.rules, {}) for launch in launches]


def _row_per_metric(header: Header, rows: Iterable[Row], reader: CellReader) -> Iterable[Launch]:
    if header.value is None:
        raise UsageError("the table has no Metric Value or Average column")
    identity = [header.id] if header.id is not None else list(map(header.column, IDENTITY_COLUMNS))
    unit, section, grid = map(header.column, ("metric unit", "section name", "grid size"))
    rule = list(
        map(header.column, ("rule name", "rule description", "estimated speedup type", "estimated speedup"))
    )
    extremes = [column for column in map(header.column, ("minimum", "maximum")) if column is not None]
    launches: dict[tuple[object, ...], Launch] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    for line, cells in rows:
        title, kernel = _cell(cells, header.metric), _kernel_name(header, cells)
        if not (title or _cell(cells, rule[0])):
            continue
        if not kernel:
            raise UsageError(f"line {line}: {title or 'the rule'} belongs to no kernel")
        key: tuple[object, ...] = (kernel, *(_cell(cells, column) for column in identity))
        if header.id is None:
            # Then a metric's second row is all that shows a second launch.
            metric = (key, _cell(cells, section), title, _cell(cells, unit) == "%")
            seen[metric] += bool(title)
            key = (*key, max(seen[metric], 1))
        if key not in launches:
            launches[key] = Launch(kernel)
            _add_grid(launches[key], _cell(cells, grid))
        if title:
            unit_text = _cell(cells, unit) or split_title(title)[1] or ""
            reader.add(launches[key], title, unit_text, cells[header.value], line)
            for column in extremes:
                reader.notation.read(cells[column], line)
        else:
            _add_rule(launches[key], *(_cell(cells, column) for column in rule))
    return launches.values()


def _row_per_kernel(header: Header, rows: Iterable[Row], reader: CellReader) -> Iterator[Launch]:
    grid = header.column("grid size")
    units = [split_title(title)[1] or "" for title in header.titles]
    metrics = [(i, title) for i, title in enumerate(header.titles) if is_metric(title) and i != grid]
    for line, cells in rows:
        kernel = _kernel_name(header, cells)
        if not kernel or not any(cells[column] for column, _ in metrics):
            if any(cells[i] and not readings(cells[i]) for i, _ in metrics):
                units = [unit or old for unit, old in zip(cells, units, strict=False)]
            if not (kernel and _cell(cells, header.id)):
                continue
        launch = Launch(kernel)
        _add_grid(launch, _cell(cells, grid))
        for column, title in metrics:
            if units[column] or counters_titled(title):
                reader.add(launch, title, units[column], cells[column], line)
        yield launch


def _cell(cells: list[str], column: int | None) -> str:
    return "" if column is None else cells[column]


def _kernel_name(header: Header, cells: list[str]) -> str:
    identity = _cell(cells, header.id)
    return " ".join(_cell(cells, header.kernel).split()) or (identity and f"kernel {identity}")


def _add_grid(launch: Launch, text: str) -> None:
    if grid := GRID.fullmatch(text):
        launch.counters["launch__grid_size"] = float(math.prod(map(int, grid.groups())))


def _add_rule(launch: Launch, name: str, message: str, speedup_type: str, speedup: str) -> None:
    # An estimate is a percentage under 100, so of the two readings of 8.307 it is the smaller.
    estimate = min(readings(speedup).values(), default=None) if speedup_type == "global" else None
    launch.rules += rule_results(name, message, estimate)
