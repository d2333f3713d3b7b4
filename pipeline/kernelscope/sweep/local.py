"""launcher=local: a lane for each visible GPU. Each takes whole workloads from the queue for its name."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

from kernelscope.devices.discovery import Gpu
from kernelscope.records import Workload
from kernelscope.storage.journal import Journal
from kernelscope.sweep.capture import Profiler
from kernelscope.sweep.lane import Lane, Runner, Todo
from kernelscope.sweep.precompile import precompile
from kernelscope.sweep.settings import Settings
from kernelscope.sweep.tasks import Task
from kernelscope.sweep.workers.supervisor import Stopped, WorkerLost


def run_on_gpus(
    gpus: list[Gpu],
    todo: list[Todo],
    settings: Settings,
    journal: Journal,
    stop: threading.Event,
    committed: Callable[[Workload], None],
) -> None:
    profiler = Profiler(settings.ncu, journal, stop)
    names = {gpu.device.config_name for gpu in gpus}
    # A capture that was left to do under another GPU or timing mode starts from its timing again.
    todo = [(task, workload if workload and workload.key == task.key else None) for task, workload in todo]
    shares = {name: [item for item in todo if item[0].case.gpu == name] for name in names}
    queues = {name: iter(share) for name, share in shares.items()}  # taking from a list's iterator is atomic
    compiled = {name: threading.Lock() for name in names}

    def run_lane(gpu: Gpu) -> None:
        name = gpu.device.config_name
        unmeasured = [task for task, workload in shares[name] if workload is None]
        try:
            with closing(Runner(gpu, stop)) as runner:
                if unmeasured:
                    runner.worker  # noqa: B018 - it starts up while the others compile
                with compiled[name]:
                    precompile(gpu, unmeasured, stop, partial(_get_ready, runner, profiler, unmeasured))
                Lane(runner, journal, profiler, settings.sanitizer, committed).run(queues[name])
        except Stopped:
            return
        except BaseException:
            stop.set()
            raise
        finally:
            profiler.stand_down(gpu)

    with ThreadPoolExecutor(len(gpus)) as pool:
        for lane in [pool.submit(run_lane, gpu) for gpu in gpus]:
            lane.result()


def _get_ready(runner: Runner, profiler: Profiler, tasks: list[Task]) -> None:
    """The timing worker and the profiler's would each spend seconds on these imports."""
    frameworks = {planned.case.framework for task in tasks for planned in task.planned_cases}
    modules = ["torch", *sorted(frameworks & {"triton", "helion"})]
    profiler.stand_by(runner.gpu, modules)
    with suppress(WorkerLost):  # its successor meets the same fault, and explains it
        runner.worker.run("kernelscope.sweep.workers.jobs:import_modules", modules)
