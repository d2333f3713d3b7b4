"""Compile for a card that is not there. Launches on meta tensors build their code and run nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from kernelscope.target import Target, assuming
from kernelscope.toolchain.observed import Binary, observing


@dataclass
class AbsentCard:
    """As much of a Triton driver as compiling needs."""

    target: Target

    def get_current_device(self) -> str:
        return self.target.arch  # Triton keeps compiled kernels apart by this

    def get_current_stream(self, device: str) -> None:
        return None

    def get_current_target(self) -> GPUTarget:
        major, minor = self.target.capability
        return GPUTarget("cuda", 10 * major + minor, warp_size=32)


@contextmanager
def compiling_for(target: Target) -> Iterator[list[Binary]]:
    with (
        assuming(target),
        patch.object(driver, "_active", AbsentCard(target)),
        patch("helion._compat._supports_tensor_descriptor", lambda: target.has_clusters),
        patch("helion.runtime.get_num_sm", lambda *args, **kwargs: target.sm_count),
        observing(compile_only=True) as binaries,
    ):
        yield binaries
    for binary in binaries:  # a real launch would be refused
        if (needed := binary.dynamic_shared_bytes) > target.shared_memory_bytes:
            has = f"{target.arch} has {target.shared_memory_bytes:,}"
            raise ValueError(f"{binary.name} needs {needed:,} bytes of shared memory, and {has}")
