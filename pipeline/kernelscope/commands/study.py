"""`kernelscope study [FOLDER]`: publish a folder of bundles as a paper, and in the README."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from kernelscope.paper import readme
from kernelscope.paper.outline import Paper, compose
from kernelscope.paper.staleness import stale_cases
from kernelscope.records import Case
from kernelscope.report import words
from kernelscope.report.bundled import bundled_study
from kernelscope.report.options import read_options
from kernelscope.report.study import grouped
from kernelscope.report.writing import write_files
from kernelscope.scoring.escaping import one_line
from kernelscope.tracking import Store

README = Path("README.md")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=Path("reports/study"),
        metavar="FOLDER",
        help="holds the bundles, and gets the report (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    folder, store = arguments.folder, Store()
    options = read_options({"folder": str(folder)})
    with bundled_study(folder) as (study, journals):
        marked = replace(study, stale=stale_cases(study))
        paper = compose(marked)
        print(*write_files(marked, paper, options), sep="\n")
        _update_readme(paper, folder)
        print(f"Importing {words.counted(len(study.scores), 'case')}, for `kernelscope ui`.", flush=True)
        for journal in journals:
            store.add(journal)
    _list_stale(list(marked.stale.values()))
    return 0


def _update_readme(paper: Paper, folder: Path) -> None:
    link = None
    if svg := paper.figure.svg:
        (folder / readme.FIGURE).write_text(svg, "utf-8")
        print((folder / readme.FIGURE).absolute())
        link = quote(os.path.relpath(folder / readme.FIGURE))
    text = README.read_text("utf-8") if README.exists() else ""
    if readme.MARKED.search(text):
        README.write_text(
            readme.MARKED.sub(lambda _: readme.marked_text(paper.highlight, link), text), "utf-8"
        )
        print(README.absolute())
    else:
        print(f"No {README} here has {readme.OPENING} and {readme.CLOSING}, so none was changed.")


def _list_stale(cases: Sequence[Case]) -> None:
    if not cases:
        print("No case is stale: every built-in kernel’s source is that which was measured.")
        return
    print(f"The source of {words.counted(len(cases), 'case')} has changed since it was measured:")
    for op, group in grouped(cases, lambda case: case.op).items():
        contenders = ", ".join(dict.fromkeys(case.contender for case in group))
        print(one_line(f"  stale: {op}, {words.counted(len(group), 'case')}: {contenders}"))
