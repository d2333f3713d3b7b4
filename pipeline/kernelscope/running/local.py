"""launcher=local: a lane for each visible card. Each takes whole workloads from its model's queue."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from kernelscope.hardware import Card
from kernelscope.journal import Journal
from kernelscope.records import Workload
from kernelscope.running.lane import Lane, Runner, Todo
from kernelscope.running.precompile import precompile
from kernelscope.running.supervisor import Stopped
from kernelscope.settings import Settings
from kernelscope.stages.capture import Profiler


def run_on_cards(
    cards: list[Card],
    todo: list[Todo],
    settings: Settings,
    journal: Journal,
    stop: threading.Event,
    committed: Callable[[Workload], None],
) -> None:
    profiler = Profiler(settings.ncu, journal, stop)
    models = {card.device.config_name for card in cards}
    shares = {model: [item for item in todo if item[0].case.gpu == model] for model in models}
    queues = {
        model: iter(share) for model, share in shares.items()
    }  # taking from a list's iterator is atomic
    compiled = {model: threading.Lock() for model in models}

    def run_lane(card: Card) -> None:
        model = card.device.config_name
        unmeasured = [task for task, workload in shares[model] if workload is None]
        try:
            with closing(Runner(card, stop)) as runner:
                if unmeasured:
                    runner.worker  # noqa: B018 - it starts up while the others compile
                with compiled[model]:
                    precompile(card, unmeasured, stop)
                Lane(runner, journal, profiler, settings.sanitizer, committed).run(queues[model])
        except Stopped:
            return
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(len(cards)) as pool:
        for lane in [pool.submit(run_lane, card) for card in cards]:
            lane.result()
