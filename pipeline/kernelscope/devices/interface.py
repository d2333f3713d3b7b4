"""What a port implements. Planning imports this package too, so torch is only named here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from kernelscope.errors import Unsupported
from kernelscope.records import Conditions, Device

if TYPE_CHECKING:
    import torch


class Stopwatch(ABC):
    times_us: list[float]  # one for each lap, once the stopwatch has been left
    wall_times_us: Sequence[float] = ()  # of the same laps, where it reads the wall clock too
    kernels: Sequence[Sequence[str]] = ()  # the names of each lap's, where the device tells them

    @abstractmethod
    def lap(self) -> AbstractContextManager[None]:
        """Times all that is started within, from a cold cache."""


class Backend(ABC):
    device: torch.device
    description: Device
    emulates: bool  # runs kernels without showing how fast they are

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for all streams. Once a kernel has broken the device's context, this raises for good."""

    @abstractmethod
    def free_bytes(self) -> int:
        """What is free once the allocator has given back its cache."""

    @abstractmethod
    def stopwatch(self) -> AbstractContextManager[Stopwatch]: ...

    def wall_stopwatch(self) -> AbstractContextManager[Stopwatch] | None:
        """Its laps last from the start of a call until all streams are idle, with no tracer attached."""
        return None

    def waiting_idly(self) -> AbstractContextManager[None]:
        """Within this, a wait for the device sleeps and does not spin, so it can be told from compiling."""
        return nullcontext()

    def captured(self, call: Callable[[], object]) -> Callable[[], object]:
        """A function that replays the call's work from a graph, and returns the same result each time."""
        raise Unsupported(f"{self.description.name} has no graphs")

    def conditions(self) -> Conditions | None:
        return None

    def joules_per_call(self, call: Callable[[], object]) -> float | None:
        return None

    def profiling(self, name: str) -> AbstractContextManager[None]:
        """Shows what is launched within to the vendor's profiler, under this name."""
        raise NotImplementedError(f"{self.description.name} has no profiler")
