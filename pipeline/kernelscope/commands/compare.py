"""`kernelscope compare`: two sweeps or bundles, case by case. Exits with 1 on a regression."""

import argparse
from pathlib import Path

from kernelscope.analysis.compare import compare
from kernelscope.errors import UsageError
from kernelscope.output.rankings import comparison_object, print_comparison
from kernelscope.output.tables import print_json
from kernelscope.records import Sweep
from kernelscope.tracking import Store
from kernelscope.tracking.unpack import unpacked

REGRESSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", help="the reference: a sweep's id or a bundle")
    parser.add_argument("after", metavar="B", help="the candidate: a sweep's id, a bundle or latest")
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(arguments: argparse.Namespace) -> int:
    comparison = compare(_read(arguments.before), _read(arguments.after))
    if not comparison.changes:
        raise UsageError(f"{arguments.before} and {arguments.after} have no case in common")
    if arguments.format == "json":
        print_json(comparison_object(comparison))
    else:
        print_comparison(comparison)
    return REGRESSION if any(change.is_regression for change in comparison.changes) else 0


def _read(name: str) -> list[Sweep]:
    if name.endswith(".zip") or Path(name).is_file():
        with unpacked(Path(name)) as journals:
            return [journal.read() for journal in journals]
    return Store().select(name.removeprefix("sweep="))
