"""Reaching MLflow: where the store is, and giving up quickly when it does not answer."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError

from kernelscope.errors import UsageError, first_line
from kernelscope.records import digest
from kernelscope.storage.files import store_folder
from kernelscope.tracking import sqlite_store
from kernelscope.tracking.layout import KIND_TAG, SweepRun

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

EXPERIMENT_TAG = "kernelscope.experiment"
SQLITE = "sqlite:///"
DATABASES = re.compile(r"(postgresql|mysql|mssql)\b")
# A server that hangs must not cost its time-out for every workload. A refusal is quick, and is tried again.
SLOW_FAILURE_S = 3
REST_S = 60


class StoreUnavailable(UsageError):
    """The tracking server or database cannot be reached. The sweeps' folders are not affected."""


class Connection:
    def __init__(self) -> None:
        default = store_folder() / "mlflow.db"
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or sqlite_store.uri_of(default)
        self.sqlite_file: Path | None = None
        if self.uri.startswith(SQLITE):
            self.sqlite_file = sqlite_store.file_of(self.uri)
            self.uri = sqlite_store.uri_of(self.sqlite_file)
        elif "://" not in self.uri or self.uri.startswith("file:"):
            raise UsageError(
                f"MLFLOW_TRACKING_URI={self.uri} is not supported: "
                "name a server (http://HOST:PORT) or a database (sqlite:///FILE)"
            )
        # The default store keeps its key when its folder is moved.
        self.key = "default" if self.sqlite_file == default.resolve() else digest(self._redact(self.uri))
        self._failure, self._retry_at = "", 0.0

    @property
    def name(self) -> str:
        return str(self.sqlite_file or self._redact(self.uri))

    @cached_property
    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if self.sqlite_file:
            sqlite_store.prepare(self.sqlite_file, EXPERIMENT_TAG)
        elif DATABASES.match(self.uri):  # MLflow would keep trying for over a minute
            create_engine(self.uri, poolclass=NullPool).connect().close()
        return MlflowClient(self.uri)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Turns every way in which the store can fail into StoreUnavailable."""
        started = time.monotonic()
        if started < self._retry_at:
            raise StoreUnavailable(self._failure)
        try:
            yield
        except _store_errors() as error:
            if time.monotonic() - started > SLOW_FAILURE_S:
                self._retry_at = time.monotonic() + REST_S
            self._failure = f"the store at {self.name} is unavailable: {self._redact(_root_cause(error))}"
            raise StoreUnavailable(self._failure) from error

    def experiment_id(self, name: str) -> str:
        """Found by its tag, since it may have been renamed.

        A new one is kernelscope/NAME, with a number after it if a deleted experiment has that name.
        """
        from mlflow.exceptions import MlflowException

        for experiment in self.experiments():
            if experiment.tags.get(EXPERIMENT_TAG) == name and experiment.lifecycle_stage == "active":
                return experiment.experiment_id
        title, copies = f"kernelscope/{name[:200]}", 1
        while found := self.client.get_experiment_by_name(title):
            if found.lifecycle_stage == "active":
                return found.experiment_id
            copies += 1
            title = f"kernelscope/{name[:200]} ({copies})"
        location = sqlite_store.artifact_location(self.sqlite_file, title) if self.sqlite_file else None
        try:
            return self.client.create_experiment(title, location, {EXPERIMENT_TAG: name})
        except MlflowException:
            if found := self.client.get_experiment_by_name(title):  # another sweep was quicker
                return found.experiment_id
            raise

    def experiments(self) -> "list[Experiment]":
        """Those with our tag or our kind of name, deleted ones too."""
        from mlflow.entities import ViewType

        conditions = (f"tags.`{EXPERIMENT_TAG}` LIKE '%'", "name LIKE 'kernelscope/%'")
        found = (self.client.search_experiments(ViewType.ALL, filter_string=one) for one in conditions)
        return list({one.experiment_id: one for page in found for one in page}.values())

    def search(
        self,
        experiment_ids: list[str],
        tags: dict[str, str],
        view: Literal["active", "deleted", "all"] = "active",
    ) -> "list[Run]":
        """Oldest first. The values are digests and run ids, so no user's text reaches a filter."""
        from mlflow.entities import ViewType

        condition = " and ".join(f"tags.`{name}` = '{value}'" for name, value in tags.items())
        views = {"active": ViewType.ACTIVE_ONLY, "deleted": ViewType.DELETED_ONLY, "all": ViewType.ALL}
        runs: list[Run] = []
        token = None
        while experiment_ids:
            page = self.client.search_runs(experiment_ids, condition, views[view], page_token=token)
            runs += page
            if not (token := page.token):
                break
        return runs[::-1]

    def active_run(self, run_id: str) -> "Run | None":
        from mlflow.exceptions import MlflowException

        try:
            run = self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise
        return run if run.info.lifecycle_stage == "active" else None

    def sweep_runs(self) -> list[SweepRun]:
        """Oldest first, with those that were deleted. Looking creates no store."""
        if self.sqlite_file:
            if not self.sqlite_file.exists():
                return []
            sqlite_store.prepare(self.sqlite_file, EXPERIMENT_TAG)
            return sqlite_store.sweep_runs(self.sqlite_file)
        ids = [experiment.experiment_id for experiment in self.experiments()]
        return list(map(SweepRun.of, self.search(ids, {KIND_TAG: "sweep"}, "all")))

    @staticmethod
    def _redact(text: str) -> str:
        return re.sub(r"://[^/\s]*@", "://", text)


def _store_errors() -> tuple[type[Exception], ...]:
    """A function, so that MLflow is imported only when there is an error to match."""
    from mlflow.exceptions import MlflowException

    return MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ImportError


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return first_line(error)
