"""The store: sweeps' folders under the working directory, and their runs in MLflow."""

import sys
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from filelock import BaseFileLock, FileLock, Timeout

from kernelscope.errors import UsageError
from kernelscope.journal import Journal, replacing
from kernelscope.records import FORMAT_VERSION, Sweep
from kernelscope.tracking import layout
from kernelscope.tracking.connection import Connection, StoreUnavailable
from kernelscope.tracking.ledger import Ledger, claim, is_meant_for

if TYPE_CHECKING:
    from kernelscope.tracking.remote import RemoteSweep

# Processes take turns through each sweep's lock file, and the threads of one process through this.
WRITING = threading.RLock()


def sweep_lock(journal: Journal) -> BaseFileLock:
    """Held while a sweep is being measured or logged. The system frees it when its process dies."""
    return FileLock(journal.folder / ".tracking.lock", thread_local=False, is_singleton=True)


class Store:
    def __init__(self) -> None:
        self.connection = Connection()
        self._open: dict[Journal, BaseFileLock] = {}
        self._remote: dict[str, RemoteSweep] = {}

    def log(self, journal: Journal, only: Collection[str] | None = None) -> None:
        """Log what is new in a folder, or in some of its workloads. Its run stays open until `close_run`."""
        with WRITING:
            if journal not in self._open:
                self._open[journal] = sweep_lock(journal).acquire().lock
            self._write(journal, only)

    def close_run(self, journal: Journal, interrupted: bool) -> None:
        """Log all that is left, and end the sweep's run."""
        try:
            with WRITING, sweep_lock(journal):
                self._write(journal, ending="KILLED" if interrupted else "FINISHED")
        finally:
            if lock := self._open.pop(journal, None):
                lock.release()

    def log_pending(self) -> None:
        """Catch up after an outage or a kill. A sweep that another process is running is left to it."""
        for journal, _ in self._local(self._parents()).values():
            self._catch_up(journal)

    def select(self, spec: str | None) -> list[Sweep]:
        """The latest sweep, "all", or "ID,ID"; oldest first. Logs what is pending, if the store answers."""
        try:
            self.log_pending()
            parents = self._parents()
        except StoreUnavailable as error:
            if not self._local(None):
                raise
            print(f"kernelscope: {error}; reading the sweeps in this folder alone", file=sys.stderr)
            parents = None
        local = self._local(parents)
        self._remote = {
            sweep_id: remote
            for sweep_id, remote in (parents or {}).items()
            if remote.parent.info.lifecycle_stage == "active"
            and (
                sweep_id not in local
                or local[sweep_id][1].writer != remote.parent.data.tags[layout.WRITER_TAG]
            )
        }
        started = {
            sweep_id: remote.parent.info.start_time / 1000 for sweep_id, remote in self._remote.items()
        }
        for sweep_id, (journal, _) in local.items():
            with _readable(journal):
                started[sweep_id] = journal.read_info().started_at
        chosen = _choose(spec, sorted(started, key=lambda sweep_id: (started[sweep_id], sweep_id)))
        return [sweep for sweep_id in chosen if (sweep := self._read(sweep_id))]

    def read_file(self, sweep_id: str, relative: str) -> bytes:
        path = Journal.of(sweep_id).folder / relative
        if path.exists() or not (remote := self._remote.get(sweep_id) or self._parents().get(sweep_id)):
            return path.read_bytes()
        with self.connection.reaching():
            return remote.read_file(relative)

    def attach(self, sweep_id: str, path: Path) -> None:
        """Add a file to the sweep's own run. If the store is down, it waits in the sweep's folder."""
        if remote := self._remote.get(sweep_id):
            with self.connection.reaching():
                self.connection.client.log_artifact(remote.parent.info.run_id, str(path))
            return
        journal = Journal.of(sweep_id)
        with replacing(journal.folder / "attachments" / path.name) as stream:
            stream.write(path.read_bytes())
        with suppress(StoreUnavailable):
            self._catch_up(journal)

    def folder_of(self, sweep: Sweep) -> Journal:
        """The folder of a selected sweep, or a temporary copy if only MLflow has it."""
        if not (remote := self._remote.get(sweep.info.id)):
            return Journal.of(sweep.info.id)
        journal = Journal(Path(tempfile.mkdtemp(dir=self._downloads.name)))
        with self.connection.reaching():
            remote.copy_to(journal, sweep)
        return journal

    @cached_property
    def _downloads(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory()

    def _write(
        self, journal: Journal, only: Collection[str] | None = None, ending: str | None = None
    ) -> None:
        from kernelscope.tracking.writer import Writer

        claim(journal, self.connection.key)
        with self.connection.reaching(), _readable(journal):
            writer = Writer(self.connection, journal)
            writer.log(only)
            if ending:
                writer.close(ending)

    def _catch_up(self, journal: Journal) -> None:
        with WRITING, suppress(Timeout), sweep_lock(journal).acquire(blocking=False), _readable(journal):
            ledger = Ledger.read(journal, self.connection.key)
            if not ledger.is_settled(journal):
                ending = ledger.ended_as if ledger.ended_as == "FINISHED" else None
                ending = ending or ("FINISHED" if journal.read_info().complete else "KILLED")
                self._write(journal, ending=None if journal in self._open else ending)

    def _parents(self) -> "dict[str, RemoteSweep]":
        if not self.connection.exists:
            return {}
        from kernelscope.tracking.remote import RemoteSweep

        with self.connection.reaching():
            runs = self.connection.search(self.connection.experiment_ids(), {layout.KIND_TAG: "sweep"}, True)
        runs.sort(key=lambda run: run.info.lifecycle_stage == "active")
        return {run.data.tags[layout.SWEEP_TAG]: RemoteSweep(self.connection, run) for run in runs}

    def _local(self, parents: "dict[str, RemoteSweep] | None") -> dict[str, tuple[Journal, Ledger]]:
        """This store's folders, less those whose run was deleted. `parents` is None while it is down."""
        found = {}
        for journal in Journal.all():
            sweep_id, key = journal.folder.name, self.connection.key
            with _readable(journal):
                if not is_meant_for(journal, key):
                    continue
                ledger = Ledger.read(journal, key)
            if parents is not None and ledger.parent and ledger.ended_as and sweep_id not in parents:
                ledger = Ledger(writer=ledger.writer)  # the database was lost, and is filled again
                ledger.write(journal, key)
            if (
                not parents
                or sweep_id not in parents
                or parents[sweep_id].parent.info.lifecycle_stage == "active"
            ):
                found[sweep_id] = journal, ledger
        return found

    def _read(self, sweep_id: str) -> Sweep | None:
        journal = Journal.of(sweep_id)
        with _readable(journal):
            if remote := self._remote.get(sweep_id):
                with self.connection.reaching():
                    sweep = remote.read()
            else:
                sweep = layout.read_folder(journal, Ledger.read(journal, self.connection.key).run_ids)
        if sweep and sweep.info.format_version > FORMAT_VERSION:
            raise UsageError(f"sweep {sweep_id} has format {sweep.info.format_version}: upgrade kernelscope")
        return sweep


@contextmanager
def _readable(journal: Journal) -> Iterator[None]:
    try:
        yield
    except msgspec.DecodeError as error:
        raise UsageError(f"a record in {journal.folder} is damaged: {error}") from error


def _choose(spec: str | None, ids: list[str]) -> list[str]:
    if spec in (None, "latest", "all"):
        return ids if spec == "all" else ids[-1:]
    wanted = [sweep_id.strip() for sweep_id in str(spec).strip("[]").split(",")]
    if unknown := [sweep_id for sweep_id in wanted if sweep_id not in ids]:
        raise UsageError(
            f"the store has no sweep {unknown[0]!r}; its latest are: {', '.join(ids[-5:]) or 'none'}"
        )
    return [sweep_id for sweep_id in ids if sweep_id in wanted]
