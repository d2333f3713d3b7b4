"""The parts of a search that run in a worker."""

import dataclasses
from typing import Any

import msgspec

from kernelscope.devices import Backend
from kernelscope.stages import correctness
from kernelscope.sweep.tasks import Task
from kernelscope.sweep.workers.loading import load, opened
from kernelscope.sweep.workers.messages import Tell

Config = dict[str, Any]


def list_candidates(backend: Backend, tell: Tell, task: Task, again: bool) -> list[Config]:
    """Of the task's one kernel; none if it is tuned already."""
    with opened(backend, tell, task) as trial:
        load(trial, task, needs_room=True)
        for contender in trial.contenders:
            with trial.turn(contender.result, "while listing its candidates"):
                inputs, _ = trial.empty_tensors(trial.timed_shape, backend.device)
                choice, candidates = contender.choice(*inputs), contender.candidates(*inputs)
                if not choice or (choice.origin == "tuned" and not again):
                    return []
                return candidates + [choice.config] * (choice.config not in candidates)
    return []


def search_with_helion(
    backend: Backend, tell: Tell, task: Task, candidates: list[Config], seconds: int
) -> Config | None:
    """Out of time, Helion's autotuner may return anything, so its answer is only one more candidate."""
    import helion

    from kernelscope.toolchain.helion import recording

    with opened(backend, tell, task) as trial:
        load(trial, task)
        bench = trial.bench()
        for contender in trial.contenders:
            with trial.turn(
                contender.result, "in Helion's autotuner", None, seconds + task.rules.compile_timeout_s
            ):
                with recording() as launches:
                    bench.prepare(contender.call)()
                if not (configured := [launch for launch in launches if launch.config in candidates]):
                    return None
                launch = configured[-1]
                settings = dataclasses.replace(
                    launch.kernel.settings,
                    autotune_effort="quick",
                    autotune_budget_seconds=seconds,
                    # The others may need another kernel, or other arguments.
                    autotune_seed_configs=[helion.Config(**launch.config)],
                    autotune_benchmark_subprocess=False,  # this worker is one already
                    autotune_progress_bar=False,
                )
                found = helion.kernel(launch.kernel.fn, settings=settings).autotune(launch.args, force=True)
                return msgspec.json.decode(msgspec.json.encode(dict(found)))
    return None


def check(backend: Backend, tell: Tell, task: Task) -> bool:
    with opened(backend, tell, task) as trial:
        load(trial, task)
        correctness.check(trial, trial.bench())
    return all(result.status == "ok" for result in trial.results)
