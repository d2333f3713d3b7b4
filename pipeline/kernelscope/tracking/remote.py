"""Reading a sweep from MLflow alone, when its folder is on another machine or under another path."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import msgspec
from mlflow.entities import Run

from kernelscope.journal import Journal
from kernelscope.records import Sweep
from kernelscope.tracking import layout
from kernelscope.tracking.connection import Connection
from kernelscope.tracking.runs import artifact_name


@dataclass(frozen=True)
class RemoteSweep:
    connection: Connection
    parent: Run

    def read(self) -> Sweep | None:
        """None in the moment between the creation of its run and its first upload."""
        names = self._listing()
        if self.parent.info.status != "RUNNING" and layout.SNAPSHOT in names:
            return msgspec.json.decode(self.read_file(layout.SNAPSHOT), type=Sweep)
        if "sweep.json" not in names:
            return None
        run = self.parent.info
        children = self.connection.search([run.experiment_id], {layout.PARENT_TAG: run.run_id})
        tags = {child.info.run_id: child.data.tags for child in children}
        run_ids = {
            tags[run_id][layout.CASE_TAG]: run_id for run_id in tags if layout.CASE_TAG in tags[run_id]
        }
        with tempfile.TemporaryDirectory() as folder:
            for name in {"sweep.json", "workloads"} & names.keys():
                self.connection.client.download_artifacts(run.run_id, name, folder)
            sweep = layout.read_folder(Journal(Path(folder)), run_ids)
        sweep.imported = self.parent.data.tags.get(layout.IMPORTED_TAG) == "True"
        return sweep

    def read_file(self, relative: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            return self._download(relative, folder).read_bytes()

    def copy_to(self, journal: Journal, sweep: Sweep) -> None:
        """Rebuilds its folder."""
        journal.write_info(sweep.info)
        for workload in sweep.workloads:
            journal.commit(workload)
        targets = {relative: relative for relative in layout.files_of_sweep(sweep)}
        for name, is_folder in self._listing().items():
            if not is_folder and name not in layout.RECORDS:
                targets[name] = f"attachments/{name}"
        with tempfile.TemporaryDirectory() as folder:
            for artifact, relative in targets.items():
                (journal.folder / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self._download(artifact, folder), journal.folder / relative)

    def _listing(self) -> dict[str, bool]:
        files = self.connection.client.list_artifacts(self.parent.info.run_id)
        return {file.path: file.is_dir for file in files}

    def _download(self, relative: str, folder: str) -> Path:
        run_id = self.parent.info.run_id
        return Path(self.connection.client.download_artifacts(run_id, artifact_name(relative), folder))
