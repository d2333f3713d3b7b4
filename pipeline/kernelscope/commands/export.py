"""`kernelscope export`: pack sweeps into a bundle."""

import argparse
from pathlib import Path

from msgspec.structs import replace

from kernelscope.commands.selection import add_selection
from kernelscope.errors import UsageError
from kernelscope.records import Sweep
from kernelscope.tracking import Store
from kernelscope.tracking.bundle import write_bundle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.zip")
    add_selection(parser, default="latest")
    parser.add_argument(
        "--profiles-of",
        metavar="LABEL,...",
        help="keep only the .ncu-rep files that hold a case with one of these labels, or none",
    )


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.file
    if path.suffix.lower() != ".zip" or path.is_dir():
        raise UsageError(f"the first argument must name a .zip file, and {path} does not")
    store = Store()
    if not (sweeps := store.select(arguments.sweep)):
        raise UsageError("the store holds no sweep")
    if arguments.profiles_of is not None:
        _leave_out_profiles(sweeps, {label.strip() for label in arguments.profiles_of.split(",")} - {"none"})
    try:
        write_bundle(path, [(sweep, store.folder_of(sweep)) for sweep in sweeps])
    except UsageError as error:
        raise UsageError(f"{path} was not written: {error}") from error
    print(f"{path}: {', '.join(sweep.info.id for sweep in sweeps)} ({path.stat().st_size:,} bytes)")
    return 0


def _leave_out_profiles(sweeps: list[Sweep], labels: set[str]) -> None:
    """The extracted counters stay."""
    results = [result for sweep in sweeps for workload in sweep.workloads for result in workload.results]
    known = {label for result in results for label in result.case.labels}
    if strangers := labels - known:
        raise UsageError(
            f"no case has the label {min(strangers)!r}; choose from {', '.join(['none', *sorted(known)])}"
        )
    kept = {
        result.profile.report for result in results if result.profile and labels & set(result.case.labels)
    }
    for result in results:
        if result.profile and result.profile.report not in kept:
            result.profile = replace(result.profile, report=None)
