"""The `sweep=` argument, which several commands share."""

import argparse


def add_selection(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "sweep",
        nargs="?",
        type=_spec,
        default=f"sweep={default}",
        metavar="sweep=ID,...",
        help=f"ids from `kernelscope sweeps`, latest or all (default: {default})",
    )


def _spec(argument: str) -> str:
    if not argument.startswith("sweep="):
        raise argparse.ArgumentTypeError(
            f"expected sweep=ID,..., sweep=latest or sweep=all, not {argument!r}"
        )
    return argument.removeprefix("sweep=")
