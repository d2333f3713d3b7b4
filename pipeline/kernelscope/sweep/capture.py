"""Stage 3: Nsight Compute on exactly the timed call. One ncu process captures many cases."""

import re
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from msgspec.structs import replace

from kernelscope.devices.discovery import Gpu
from kernelscope.errors import UsageError
from kernelscope.ncu.command import NO_PERMISSION, PERMISSION_FIX, capture_command
from kernelscope.ncu.config import NcuConfig
from kernelscope.ncu.tools import INSTALL, find_tool
from kernelscope.records import Profile, Result, Workload
from kernelscope.stages.extract import extract
from kernelscope.storage.journal import Journal
from kernelscope.sweep.tasks import Task
from kernelscope.sweep.workers.supervisor import Worker, WorkerLost

Measured = tuple[Any, Workload]  # with what a worker needs to make its calls again: a task, in a sweep


def _replay_task(task: Task, results: dict[str, Result]) -> tuple[str, Task]:
    """Those cases, each held to the configuration that it was timed with."""
    builds = [(each, results[key].build) for each in task.planned_cases if (key := each.case.key) in results]
    as_timed = task.only(*(replace(planned, config=build.config) for planned, build in builds if build))
    return "kernelscope.sweep.workers.jobs:replay", as_timed


class NcuProcess:
    """A worker under ncu, and the report that it writes."""

    def __init__(
        self, ncu: str, config: NcuConfig, gpu: Gpu, stop: threading.Event, early_imports: Sequence[str] = ()
    ) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.report = Path(self._folder.name, "capture.ncu-rep")
        self.worker = Worker(
            gpu, stop, capture_command(ncu, config, self.report), early_imports=early_imports
        )

    def close(self) -> None:
        self.worker.close()
        self._folder.cleanup()


@dataclass
class Profiler:
    """Shared by a sweep's GPUs, so that an obstacle is met only once."""

    config: NcuConfig
    journal: Journal
    stop: threading.Event
    job: Callable[[Any, dict[str, Result]], tuple[Any, ...]] = _replay_task  # a function, and its arguments
    obstacle: str | None = None

    def __post_init__(self) -> None:
        self.ncu = find_tool("ncu")
        self._standing_by: dict[str | None, NcuProcess] = {}  # by the GPU's uuid
        if not self.ncu:
            self.obstacle = f"ncu was not found; {INSTALL['ncu']}"

    def wants(self, gpu: Gpu, workload: Workload) -> bool:
        """Whether anything is left to capture. The cases that will not be captured are told why."""
        for result in _waiting(workload):
            assert result.timing
            if not self.config.enabled:
                result.profile_note = "ncu=none"
            elif gpu.uuid is None:
                result.profile_note = "no GPU"
            elif self.obstacle:
                result.profile_note = self.obstacle
            elif self.config.labels is not None and not {*self.config.labels} & {*result.case.labels}:
                result.profile_note = "its label is not among ncu.labels"
            elif median(result.timing.samples_us) > 1e3 * self.config.longest_call_ms:
                result.profile_note = (
                    f"a call takes over {self.config.longest_call_ms:g} ms (ncu.longest_call_ms)"
                )
        return bool(_waiting(workload))

    def stand_by(self, gpu: Gpu, modules: Sequence[str]) -> None:
        """Starts the process for this GPU's next capture, if there can be one, and has it import these."""
        if self.ncu and self.config.enabled and not self.obstacle:
            self._standing_by[gpu.uuid] = NcuProcess(self.ncu, self.config, gpu, self.stop, modules)

    def stand_down(self, gpu: Gpu) -> None:
        if process := self._standing_by.pop(gpu.uuid, None):
            process.close()

    def capture(self, gpu: Gpu, batch: list[Measured]) -> None:
        """Gives each timed result a profile or a note. After a failure, a new process takes the rest."""
        while batch := [(task, workload) for task, workload in batch if self.wants(gpu, workload)]:
            with closing(self._process(gpu)) as process:
                self._keep(process.report, self._replay(process.worker, batch, process.report))

    def _process(self, gpu: Gpu) -> NcuProcess:
        assert self.ncu
        if (process := self._standing_by.get(gpu.uuid)) and process.worker.is_alive:
            return self._standing_by.pop(gpu.uuid)
        return NcuProcess(self.ncu, self.config, gpu, self.stop)

    def _replay(self, worker: Worker, batch: list[Measured], report: Path) -> list[Result]:
        limit = self.config.max_mb * 1e6
        replayed: list[Result] = []

        def size() -> int:
            return report.stat().st_size if report.exists() else 0

        def watch() -> str | None:
            if NO_PERMISSION in worker.whole_output():
                return NO_PERMISSION
            return f"its report grew past {self.config.max_mb:g} MB (ncu.max_mb)" if size() > limit else None

        try:
            for task, workload in batch:
                waiting = {result.case.key: result for result in _waiting(workload)}
                function, *arguments = self.job(task, waiting)
                worker.run(function, *arguments, self.config.timeout_s, watch=watch)
                for key, dropped in worker.settled.items():
                    waiting.pop(key).profile_note = dropped.reason
                replayed += waiting.values()
                if size() > limit / 2:
                    break
            worker.finish(self.config.timeout_s)
        except WorkerLost as lost:
            complaint = re.search(r"==ERROR== (.*)", worker.whole_output())
            note = f"ncu failed: {complaint[1] if complaint else lost}"
            if not worker.has_started:
                self.obstacle = note
            for key, result in waiting.items():
                if lost.doing.case_key in (key, None):
                    result.profile_note = note
        finally:
            worker.close()
        if NO_PERMISSION in worker.whole_output():
            self.obstacle = f"{NO_PERMISSION}: this user may not read the GPU's counters; {PERMISSION_FIX}"
            for result in (result for _, workload in batch for result in workload.results if result.timing):
                result.profile_note = None if result.profile else self.obstacle
            return []
        return replayed

    def _keep(self, report: Path, replayed: list[Result]) -> None:
        """Stage 4 follows at once."""
        filtered = f" that matches ncu.kernels={self.config.kernels}" if self.config.kernels else ""
        note, kernels, kept = f"ncu saw no kernel{filtered}", {}, None
        keep = partial(self.journal.add_file, report.name, report)
        if replayed and report.exists():
            try:
                kernels = extract(report, self.config.metrics)
            except UsageError as error:
                note = f"ncu failed: {error.__cause__}; the report is in the sweep's folder, as {keep()}"
            if kernels and report.stat().st_size <= self.config.max_mb * 1e6:
                kept = keep()
        for result in replayed:
            if (name := result.case.nvtx_range) in kernels:
                result.profile = Profile(kernels=kernels[name], report=kept, nvtx_range=name)
            else:
                result.profile_note = note


def _waiting(workload: Workload) -> list[Result]:
    return [
        result for result in workload.results if result.timing and not (result.profile or result.profile_note)
    ]
