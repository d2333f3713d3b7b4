"""`kernelscope export`: pack sweeps into a bundle."""

import argparse
from pathlib import Path

from kernelscope.commands.selection import add_selection
from kernelscope.errors import UsageError
from kernelscope.tracking import Store
from kernelscope.tracking.bundle import write_bundle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.zip")
    add_selection(parser, default="latest")


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.file
    if path.suffix.lower() != ".zip" or path.is_dir():
        raise UsageError(f"the first argument must name a .zip file, and {path} does not")
    store = Store()
    if not (sweeps := store.select(arguments.sweep)):
        raise UsageError("the store holds no sweep")
    try:
        write_bundle(path, [(sweep, store.folder_of(sweep)) for sweep in sweeps])
    except UsageError as error:
        raise UsageError(f"{path} was not written: {error}") from error
    print(f"{path}: {', '.join(sweep.info.id for sweep in sweeps)} ({path.stat().st_size:,} bytes)")
    return 0
