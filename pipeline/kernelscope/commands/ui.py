"""`kernelscope ui`: browse the store in the MLflow UI."""

import argparse

from kernelscope.tracking import Store
from kernelscope.tracking.server import runs_page, serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=5000, help="on 127.0.0.1 (default: 5000)")


def run(arguments: argparse.Namespace) -> int:
    store = Store()
    store.log_pending()
    if store.connection.uri.startswith(("http:", "https:")):
        print(f"The tracking server has its own UI: {runs_page(store.connection, store.connection.name)}")
        return 0
    serve(store.connection, arguments.port)
