"""The two clocks of an NVIDIA GPU: CUPTI's trace for the device's time, and the host's for the wall's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter_ns

import torch
import triton
import triton.language as tl
from cuda.bindings import driver

from kernelscope.devices.interface import Stopwatch
from kernelscope.devices.intervals import Interval, busy_between, names_between
from kernelscope.errors import NoRecords, RecordsLost

FLUSH_BLOCK = 4096
# Looked up once, here: laps run among a user's own replacements for PyTorch's functions.
synchronize = getattr(torch._C, "_cuda_synchronize", torch.cuda.synchronize)


@triton.jit
def kernelscope_flush(zeros: tl.tensor, BLOCK: tl.constexpr) -> None:
    """Only reads. A flush that writes leaves dirty lines, whose write-back the next kernel would pay for."""
    place = zeros + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(place)
    tl.store(place, 0, values != 0)  # never, but it keeps the compiler from dropping the load


@triton.jit
def kernelscope_lap_end(zeros: tl.tensor) -> None:
    tl.store(zeros, 0)


def flush_l2(zeros: torch.Tensor) -> None:
    synchronize()
    driver.cuCtxResetPersistingL2Cache()  # lines that a kernel pinned would outlast the flush
    kernelscope_flush[(zeros.numel() // FLUSH_BLOCK,)](zeros, FLUSH_BLOCK)
    synchronize()


class WallStopwatch(Stopwatch):
    def __init__(self, zeros: torch.Tensor) -> None:
        self.zeros, self.times_us = zeros, []

    @contextmanager
    def lap(self) -> Iterator[None]:
        flush_l2(self.zeros)
        start = perf_counter_ns()
        try:
            yield
        finally:
            synchronize()
            self.times_us.append((perf_counter_ns() - start) / 1e3)


class CuptiStopwatch(Stopwatch):
    """Two kernels of ours enclose each lap, and all that the GPU does between them counts."""

    def __init__(self, zeros: torch.Tensor) -> None:
        self.zeros, self.times_us = zeros, []
        self.wall_times_us: list[float] = []

    @contextmanager
    def lap(self) -> Iterator[None]:
        flush_l2(self.zeros)
        start = perf_counter_ns()
        try:
            yield
        finally:
            synchronize()
            self.wall_times_us.append((perf_counter_ns() - start) / 1e3)
            kernelscope_lap_end[(1,)](self.zeros)


@contextmanager
def tracing(zeros: torch.Tensor) -> Iterator[Stopwatch]:
    watch = CuptiStopwatch(zeros)
    with torch.autograd.profiler.profile(use_cpu=False, use_device="cuda", use_kineto=True) as recording:
        time.sleep(0.002)  # the recorder drops what seems, by the GPU's clock, to lie outside its window
        yield watch
        torch.cuda.synchronize()
        time.sleep(0.002)
    assert recording.kineto_results
    intervals = [
        Interval(event.start_ns(), event.end_ns(), event.name())
        for event in recording.kineto_results.events()
        if event.device_type() == torch.autograd.DeviceType.CUDA
    ]
    markers = ("kernelscope_flush", "kernelscope_lap_end")
    watch.times_us = [ns / 1e3 for ns in busy_between(intervals, *markers)]
    watch.kernels = names_between(intervals, *markers)
    if len(watch.times_us) != (laps := len(watch.wall_times_us)):
        lost = RecordsLost if intervals else NoRecords
        raise lost(f"CUPTI saw {len(watch.times_us)} of {laps} calls; is another profiler on?")
