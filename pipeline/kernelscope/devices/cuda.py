"""An NVIDIA GPU: CUPTI for times, NVML for clocks and energy, NVTX for the profiler."""

import gc
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any

import pynvml
import torch

from kernelscope.devices import discovery
from kernelscope.devices.interface import Backend, Stopwatch
from kernelscope.errors import first_line
from kernelscope.records import Conditions, Device

FLUSH_IN_L2S = 4  # replacement is not strictly by age, so one cache's worth would leave lines behind
ENERGY_WINDOW_S = 1.0
THROTTLES = {0x4: "power_cap", 0x8: "hardware_slowdown", 0x20: "software_thermal"}
THROTTLES |= {0x40: "hardware_thermal", 0x80: "power_brake"}


class Cuda(Backend):
    """What only timing needs is imported late, so that a check alone starts quickly."""

    emulates = False

    def __init__(self, index: int = 0) -> None:
        self.device = torch.device("cuda", index)
        try:
            torch.ones(1, device=self.device).add_(1).item()
        except (RuntimeError, AssertionError) as error:
            raise discovery.unusable(f"torch {torch.__version__} says: {first_line(error)}") from error

    @cached_property
    def _gpu(self) -> discovery.Gpu:
        identity, gpus = (
            str(torch.cuda.get_device_properties(self.device).uuid),
            discovery.visible_gpus(with_turing=True),
        )
        return next((gpu for gpu in gpus if gpu.uuid and gpu.uuid.endswith(identity)), gpus[0])

    @cached_property
    def description(self) -> Device:  # type: ignore[override]
        return self._gpu.device

    @cached_property
    def _nvml(self) -> object:
        return pynvml.nvmlDeviceGetHandleByUUID(self._gpu.uuid)

    def synchronize(self) -> None:
        torch.cuda.synchronize(self.device)

    def free_bytes(self) -> int:
        if torch.cuda.memory_allocated() > 1 << 28:
            gc.collect()  # slow, so only when a traceback seems to be holding tensors
        torch.cuda.empty_cache()
        with suppress(RuntimeError):  # a GPU too full for this must still say what is free
            torch.cuda.current_blas_handle()  # made later, its workspace would pin a freed block of gigabytes
        return torch.cuda.mem_get_info()[0]

    def stopwatch(self) -> AbstractContextManager[Stopwatch]:
        from kernelscope.devices.stopwatches import tracing

        return tracing(self._cache_of_zeros())

    def wall_stopwatch(self) -> AbstractContextManager[Stopwatch]:
        from kernelscope.devices.stopwatches import WallStopwatch

        return nullcontext(WallStopwatch(self._cache_of_zeros()))

    def _cache_of_zeros(self) -> torch.Tensor:
        count = FLUSH_IN_L2S * (self.description.l2_bytes or 0) // 4
        return torch.zeros(count, dtype=torch.int32, device=self.device)

    @contextmanager
    def waiting_idly(self) -> Iterator[None]:
        from cuda.bindings import driver

        flags = driver.CUctx_flags
        _, before = driver.cuCtxGetFlags()
        others = (before or 0) & ~flags.CU_CTX_SCHED_MASK
        driver.cuCtxSetFlags(others | flags.CU_CTX_SCHED_BLOCKING_SYNC)
        try:
            yield
        finally:
            driver.cuCtxSetFlags(before or 0)

    def captured(self, call: Callable[[], object]) -> Callable[[], object]:
        from kernelscope.devices.graphs import captured

        return captured(call)

    def conditions(self) -> Conditions:
        sm, memory = (
            self._ask("ClockInfo", clock) for clock in (pynvml.NVML_CLOCK_SM, pynvml.NVML_CLOCK_MEM)
        )
        milliwatts, reasons = self._ask("PowerUsage"), self._ask("CurrentClocksEventReasons") or 0
        processes, limit = self._ask("ComputeRunningProcesses"), self._ask("EnforcedPowerLimit")
        return Conditions(
            sm_clock_mhz=(sm, sm) if sm else None,
            memory_clock_mhz=(memory, memory) if memory else None,
            max_power_w=milliwatts / 1e3 if milliwatts else None,
            throttle_reasons=tuple(name for bit, name in THROTTLES.items() if reasons & bit),
            other_processes=len(processes) - 1 if processes else None,
            power_limit_w=limit / 1e3 if limit else None,
        )

    def joules_per_call(self, call: Callable[[], object]) -> float | None:
        with ThreadPoolExecutor(1) as pool:
            start, calls, watts = time.perf_counter(), 0, pool.submit(self._mean_watts)
            while not watts.done():
                call()
                calls += 1
            torch.cuda.synchronize()
            seconds = time.perf_counter() - start
        return (power := watts.result()) and power * seconds / calls

    def _mean_watts(self) -> float | None:
        """The energy counter moves about ten times a second, so it is read from one step to another."""
        steps, last = [], self._ask("TotalEnergyConsumption")
        end = time.perf_counter() + ENERGY_WINDOW_S
        while time.perf_counter() < end:
            time.sleep(0.002)
            if (millijoules := self._ask("TotalEnergyConsumption")) != last:
                steps.append((time.perf_counter(), last := millijoules))
        return (steps[-1][1] - steps[0][1]) / (steps[-1][0] - steps[0][0]) / 1e3 if len(steps) > 2 else None

    def _ask(self, quantity: str, *arguments: object) -> Any:
        with suppress(pynvml.NVMLError):  # laptops and MIG slices lack some sensors
            return getattr(pynvml, f"nvmlDeviceGet{quantity}")(self._nvml, *arguments)

    @contextmanager
    def profiling(self, name: str) -> Iterator[None]:
        """A start/end range, since push/pop ranges miss kernels that other threads launch."""
        torch.cuda.synchronize()
        with torch.cuda.profiler.profile():
            marked = torch.cuda.nvtx.range_start(name)
            try:
                yield
                torch.cuda.synchronize()
            finally:
                torch.cuda.nvtx.range_end(marked)


backend = Cuda
