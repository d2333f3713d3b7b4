"""Starts a worker, gives it jobs, and knows whom to blame when it dies or hangs."""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from kernelscope.devices.discovery import Gpu
from kernelscope.errors import UsageError
from kernelscope.records import Result, Status
from kernelscope.stages.watcher import Doing
from kernelscope.sweep.workers.activity import Activity
from kernelscope.sweep.workers.guardian import guardian
from kernelscope.sweep.workers.messages import Abort, Done, Settled, Spoiled, Untraced

POLL_S = 0.05
STARTING = Doing(None, "while starting a worker", 600)
LONGEST_LOG = 64 << 10


class Stopped(Exception):
    """The sweep is being stopped. What was in progress is dropped, and is nobody's failure."""


class WorkerLost(Exception):
    def __init__(self, doing: Doing, status: Status, cause: str) -> None:
        super().__init__(doing.explain(cause))
        self.doing, self.status = doing, status


class Worker:
    """Starts at once, and is ready some seconds later. Once lost or closed, it stays so.

    Given `early_imports`, it imports those modules, and then stays off the GPU until its first job.
    """

    def __init__(
        self,
        gpu: Gpu,
        stop: threading.Event,
        wrapper: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        early_imports: Sequence[str] = (),
    ) -> None:
        self.settled: dict[str, Result] = {}
        self._stop, self._doing, self._pid = stop, STARTING, None
        self._connection: Connection | None = None
        self._spans: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
        self._log_position = 0
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - it is read after the worker has gone
        self._folder = tempfile.mkdtemp(prefix="kernelscope-")
        # The worker and all that it starts share the guardian's process group.
        self._guardian = guardian('rm -rf "$1"; kill -9 0', self._folder)
        self._listener = socket.create_server(f"{self._folder}/socket", family=socket.AF_UNIX)
        arguments = [f"{self._folder}/socket", gpu.device.config_name, *early_imports]
        self._waits_for_a_job = bool(early_imports)
        self._process = subprocess.Popen(
            [*wrapper, sys.executable, "-uP", "-m", "kernelscope.sweep.workers.worker", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env={**os.environ, **worker_environment(gpu), **(env or {})},
            process_group=self._guardian.pid,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def has_started(self) -> bool:
        return self._pid is not None

    def run(self, function: str, *arguments: object, watch: Callable[[], str | None] = lambda: None) -> Any:
        """Call "module:function" there. `watch` may name a reason to give up."""
        if self._pid is None:
            self._pid = self._wait(watch)
        assert self._connection
        self._doing = Doing(None, "while starting a job", STARTING.limit_s)
        self._spans.clear()
        self.settled = {}
        with suppress(OSError):  # its death is found and explained below
            self._connection.send((function, arguments))
        return self._wait(watch)

    def _wait(self, watch: Callable[[], str | None]) -> Any:
        deadline, activity = time.monotonic() + self._doing.limit_s, None
        while not self._stop.is_set():
            was_alive = self.is_alive
            if not select.select([self._connection or self._listener], [], [], POLL_S)[0]:
                if not was_alive:
                    raise self._lost("error", self._cause_of_death())
                if time.monotonic() > deadline:
                    self._dump_stack()
                    raise self._lost("timeout", f"no answer within {self._doing.limit_s:g} s")
                if activity and activity.has_stalled():
                    self._dump_stack()
                    raise self._lost("timeout", f"it slept or waited for {self._doing.idle_limit_s:g} s")
                if reason := watch():
                    raise self._lost("error", reason)
            elif self._connection is None:
                self._connection = Connection(self._listener.accept()[0].detach())
                if self._waits_for_a_job:
                    with suppress(OSError):  # its death is found and explained next
                        self._connection.send(None)
            else:
                match message := self._receive():
                    case Doing():
                        self._doing, deadline = message, time.monotonic() + message.limit_s
                        idle_s = message.idle_limit_s
                        activity = Activity(self._process.pid, idle_s) if idle_s else None
                    case Settled(result):
                        self.settled[result.case.key] = result
                    case Done(value):
                        return value
                    case Spoiled(reason):
                        raise self._lost("error", reason)
                    case Untraced(error):
                        self.close()
                        raise error
                    case Abort(reason):
                        self.close()
                        raise UsageError(reason)
        self.close()
        raise Stopped

    def _receive(self) -> object:
        assert self._connection
        try:
            message, log_size = self._connection.recv()
        except (EOFError, OSError):
            return Spoiled(self._cause_of_death())
        self._note_output(log_size)
        return message

    def _note_output(self, log_size: int) -> None:
        if log_size > self._log_position:
            self._spans[self._doing.case_key].append((self._log_position, log_size))
            self._log_position = log_size

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        code = self._process.returncode
        if code is not None and code < 0:
            return f"the process was killed by {signal.Signals(-code).name}"
        return f"the process ended with status {code}"

    def _dump_stack(self) -> None:
        """So that the log shows where it hung."""
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGUSR1)
            time.sleep(4 * POLL_S)

    def _lost(self, status: Status, cause: str) -> WorkerLost:
        self.close()
        return WorkerLost(self._doing, status, cause)

    def output(self, case_key: str | None) -> bytes:
        """The end of what the last job printed during one case's turns."""
        spans = [(max(start, end - LONGEST_LOG), end) for start, end in self._spans[case_key][-100:]]
        return b"".join(os.pread(self._log.fileno(), end - start, start) for start, end in spans)[
            -LONGEST_LOG:
        ]

    def whole_output(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), LONGEST_LOG, max(0, size - LONGEST_LOG)).decode(errors="replace")

    def finish(self, limit_s: float) -> int | None:
        """Let it exit by itself, as a profiler must, and return its status."""
        assert self._connection
        with suppress(OSError, subprocess.TimeoutExpired):
            self._connection.send(None)
            self._process.wait(limit_s)
        status = self._process.returncode
        self.close()
        return status

    def close(self) -> None:
        if self._guardian.returncode is None:
            self._guardian.communicate()
            self._process.kill()
            self._process.wait()
            self._note_output(os.fstat(self._log.fileno()).st_size)
            self._listener.close()
            if self._connection:
                self._connection.close()


def worker_environment(gpu: Gpu) -> dict[str, str]:
    tritons_cache = Path(os.environ.get("TRITON_HOME", Path.home()), ".triton", "cache")
    return {
        # Unset, Inductor and Helion each move it in mid-process, and what was compiled ahead is not found.
        "TRITON_CACHE_DIR": os.environ.get("TRITON_CACHE_DIR", str(tritons_cache)),
        "CUDA_VISIBLE_DEVICES": gpu.uuid or "",
        "TRITON_INTERPRET": "0" if gpu.uuid else "1",
        **({} if gpu.uuid else {"HELION_AUTOTUNE_EFFORT": "none"}),  # an emulator has no times to choose by
        "TRITON_CACHE_AUTOTUNING": "1",  # so that the profiler's process makes the timed choice
        "PATH": os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)]),  # for ninja
    }
