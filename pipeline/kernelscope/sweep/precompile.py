"""Fills the compilers' caches on all cores, before anything is timed."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from kernelscope.devices.discovery import Gpu
from kernelscope.errors import UsageError
from kernelscope.records import BASELINE
from kernelscope.sweep import compiled
from kernelscope.sweep.lane import Runner, own_gpu
from kernelscope.sweep.tasks import Task
from kernelscope.sweep.workers.supervisor import WorkerLost

MOST_WORKERS = 14
BYTES_PER_WORKER = 5 << 30  # of the GPU's memory: a context, and tensors that are never touched
CASES_PER_WORKER = 2  # starting a worker takes about as long as compiling so many


def precompile(
    gpu: Gpu, tasks: list[Task], stop: threading.Event, meanwhile: Callable[[], None] = lambda: None
) -> None:
    """Where too few kernels are new, it does nothing, and does not call `meanwhile`."""
    singles = [
        task.only(planned)
        for task in tasks
        for planned in task.planned_cases
        if planned.case.framework != BASELINE
    ]
    cold = [task for task in singles if not compiled.is_noted(task)]
    cores = len(os.sched_getaffinity(0))
    count = min(
        MOST_WORKERS, cores - 1, gpu.device.memory_bytes // BYTES_PER_WORKER, len(cold) // CASES_PER_WORKER
    )
    if gpu.uuid is None or count < 2:
        return
    # The slowest first: a user's C++ can take minutes, and Helion seconds.
    cold.sort(key=lambda task: (task.case.framework != "user", task.case.framework != "helion"))
    queue = iter(cold)
    with own_gpu(gpu, stop), ThreadPoolExecutor(count) as pool:
        works = [pool.submit(_work, Runner(gpu, stop), queue) for _ in range(count)]
        meanwhile()
        for work in works:
            work.result()


def _work(runner: Runner, queue: Iterator[Task]) -> None:
    """A GPU that is too full for one more worker can still time. Any other obstacle is met again there."""
    with closing(runner), suppress(UsageError):
        for task in queue:
            with suppress(WorkerLost):
                compiled.note(task, runner.worker.run("kernelscope.sweep.workers.jobs:precompile", task))
