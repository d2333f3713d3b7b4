"""`kernelscope sweeps`: the stored sweeps and their ids."""

import argparse
from datetime import UTC, datetime
from typing import Any

from kernelscope.output.tables import Column, print_json, print_table
from kernelscope.records import FAILURES, Sweep
from kernelscope.tracking import Store

COLUMNS = {
    "id": Column("Id"),
    "experiment": Column("Experiment"),
    "started": Column("Started"),
    "gpus": Column("GPUs"),
    "planned": Column("Planned", numeric=True),
    "cases": Column("Done", numeric=True),
    "failed": Column("Failed", numeric=True),
    "profiles": Column("Imported profiles", numeric=True),
    "state": Column("State"),
    "origin": Column("Origin"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(arguments: argparse.Namespace) -> int:
    summaries = [_summary(sweep) for sweep in Store().select("all")]
    if arguments.format == "json":
        print_json(summaries)
    elif summaries:
        cells = ({**summary, "gpus": ",".join(summary["gpus"])} for summary in summaries)
        print_table(list(COLUMNS.values()), ([str(row[key]) for key in COLUMNS] for row in cells))
    else:
        print("No sweeps yet: run `kernelscope sweep`, or import a bundle.")
    return 0


def _summary(sweep: Sweep) -> dict[str, Any]:
    info, results = sweep.info, [result for workload in sweep.workloads for result in workload.results]
    return {
        "id": info.id,
        "experiment": info.experiment,
        "started": datetime.fromtimestamp(info.started_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "gpus": sorted({case.gpu for case in info.cases} | {result.case.gpu for result in results}),
        "planned": len(info.cases),
        "cases": len(results),
        "failed": sum(result.status in FAILURES for result in results),
        "profiles": len(info.profiles),
        "state": "complete" if info.complete else "unfinished",
        "origin": "imported" if sweep.imported or info.profiles else "measured here",
        "overrides": info.overrides,
    }
