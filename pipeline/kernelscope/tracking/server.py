"""The MLflow UI on the loopback interface."""

import os
import socket
import sys
from typing import NoReturn

from kernelscope.errors import UsageError
from kernelscope.tracking.connection import Connection

HOST = "127.0.0.1"


def runs_page(connection: Connection, server: str) -> str:
    """The runs of the latest sweep's experiment. MLflow's own first page is about LLM traces."""
    with connection.reaching():
        sweeps = [run for run in connection.sweep_runs() if run.lifecycle_stage == "active"]
    page = f"/{sweeps[-1].experiment_id}/runs" if sweeps else ""
    return f"{server.rstrip('/')}/#/experiments{page}?workflowType=machine_learning"


def serve(connection: Connection, port: int) -> NoReturn:
    """Becomes MLflow's server, so that Ctrl-C reaches it directly."""
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UsageError(f"cannot listen on port {port} ({error}); choose another with --port") from error
    with connection.reaching():
        connection.client.search_experiments(max_results=1)  # creates a new store, safe from a race or a kill

    page = runs_page(connection, f"http://{HOST}:{port}")
    print(f"The MLflow UI is starting at {page} (Ctrl-C stops it)", flush=True)
    environment = {
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": connection.uri,  # may hold a password, which `ps` must not show
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # with one worker: 0.4 GB instead of 2.5 GB
    }
    options = ["--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts=--no-access-log"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], environment)
