"""`kernelscope results`: the latest result of each case."""

import argparse

from kernelscope.analysis.latest import latest_results
from kernelscope.commands.selection import add_selection
from kernelscope.output.audit import print_audit
from kernelscope.output.results import KEYS, print_results, result_row
from kernelscope.output.tables import print_csv, print_json
from kernelscope.tracking import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser, default="all")
    parser.add_argument("--format", choices=("table", "json", "csv", "md"), default="table")


def run(arguments: argparse.Namespace) -> int:
    results = latest_results(Store().select(arguments.sweep))
    if arguments.format == "json":
        print_json([result_row(result) for result in results])
    elif arguments.format == "csv":
        print_csv(KEYS, map(result_row, results))
    elif not results:
        print("No results yet: run `kernelscope sweep`, or import a bundle.")
    elif arguments.format == "md":
        print_audit([result.score for result in results])
    else:
        print_results([result.score for result in results])
    return 0
