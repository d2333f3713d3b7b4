"""The store: sweeps' folders, their runs in MLflow, and the bundles that carry them elsewhere."""

import os

from kernelscope.tracking.connection import StoreUnavailable
from kernelscope.tracking.store import Store

__all__ = ["Store", "StoreUnavailable"]

# MLflow is imported on first use, so these are set before it reads them.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# By default a dead server blocks for four minutes. Results wait on disk, so there is no need to insist.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "5")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
os.environ.setdefault("PGCONNECT_TIMEOUT", "5")
# Its chatter would end up among JSON and progress bars.
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
