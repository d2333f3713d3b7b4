"""One card's share of a sweep: measure a workload, commit it, and capture in batches."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from kernelscope.cache import cache_folder
from kernelscope.errors import UsageError
from kernelscope.hardware import Card
from kernelscope.journal import Journal
from kernelscope.records import FAILURES, Result, Workload
from kernelscope.running import compiled
from kernelscope.running.supervisor import Stopped, Worker, WorkerLost
from kernelscope.stages.capture import Measured, Profiler
from kernelscope.stages.sanitize import sanitize
from kernelscope.tasks import Task

Todo = tuple[Task, Workload | None]  # with its workload, if only the capture is missing


@dataclass
class Runner:
    """A worker that is replaced whenever a case takes it down."""

    card: Card
    stop: threading.Event
    _worker: Worker | None = field(default=None, init=False)

    @property
    def worker(self) -> Worker:
        if not (self._worker and self._worker.is_alive):
            self.close()
            self._worker = Worker(self.card, self.stop)
        return self._worker

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def measure(self, task: Task, keep_log: Callable[[bytes], str | None] = lambda log: None) -> Workload:
        """After a loss the other contenders start over, so that all their samples come from one run."""
        results: dict[str, Result] = {}
        workload = Workload(results=[], measured_at=time.time())
        while left := [entrant for entrant in task.entrants if entrant.case.key not in results]:
            worker = self.worker
            try:
                workload = worker.run("kernelscope.stages.jobs:measure", task.only(*left))
                ended = {result.case.key: result for result in workload.results}
            except WorkerLost as lost:
                if not worker.has_started:
                    raise UsageError(f"{lost}:\n{worker.whole_output()}") from lost
                blamed = [entrant for entrant in left if lost.doing.case_key in (entrant.case.key, None)]
                ended = {entrant.case.key: entrant.ended(lost.status, str(lost)) for entrant in blamed}
                ended |= worker.settled
            for key, result in ended.items():
                if (log := worker.output(key) or worker.output(None) * (result.status in FAILURES)).strip():
                    result.log = keep_log(log)
            results |= ended
        workload.results = [results[entrant.case.key] for entrant in task.entrants]
        return workload


@dataclass
class Lane:
    runner: Runner
    journal: Journal
    profiler: Profiler
    sanitizer: str | None
    committed: Callable[[Workload], None] = lambda workload: None

    def run(self, todo: Iterable[Todo]) -> None:
        card, batch = self.runner.card, []
        for task, workload in todo:
            if workload is None:
                with own_card(card, self.runner.stop):
                    workload = self._measure(task)
            workload.final = not self.profiler.wants(card, workload)
            self._commit(workload)
            if not workload.final:
                batch.append((task, workload))
            if sum(len(task.entrants) for task, _ in batch) >= self.profiler.config.cases_per_report:
                self._capture(batch)
        self.runner.close()
        self._capture(batch)

    def _measure(self, task: Task) -> Workload:
        runner = self.runner
        workload = runner.measure(task, lambda log: self.journal.add_file("log.txt", log))
        for entrant, result in zip(task.entrants, workload.results, strict=True):
            if result.build:
                result.build.compile_s = compiled.seconds(task.only(entrant))
        if self.sanitizer and runner.card.uuid:
            runner.close()
            for entrant, result in zip(task.entrants, workload.results, strict=True):
                if entrant.file and result.status in ("ok", "wrong", "error"):
                    sanitize(
                        self.sanitizer, runner.card, runner.stop, self.journal, task.only(entrant), result
                    )
        return workload

    def _capture(self, batch: list[Measured]) -> None:
        if batch:
            with own_card(self.runner.card, self.runner.stop):
                self.profiler.capture(self.runner.card, batch)
        for _, workload in batch:
            workload.final = True
            self._commit(workload)
        batch.clear()

    def _commit(self, workload: Workload) -> None:
        self.journal.commit(workload)
        self.committed(workload)


@contextmanager
def own_card(card: Card, stop: threading.Event) -> Iterator[None]:
    """Keeps this user's other sweeps off the card meanwhile."""
    lock = FileLock(cache_folder() / "cards" / f"{card.uuid}.lock")
    while card.uuid and not lock.is_locked:
        if stop.is_set():
            raise Stopped
        with suppress(Timeout):
            lock.acquire(timeout=0.5)
    try:
        yield
    finally:
        lock.release()
