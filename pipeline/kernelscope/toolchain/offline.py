"""Compile for a GPU that is not there. Launches on meta tensors build their code and run nothing."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from kernelscope.devices.chips import Chip
from kernelscope.devices.target import assuming
from kernelscope.toolchain.observed import Binary, observing
from kernelscope.toolchain.substitution import substituted


@dataclass
class AbsentGpu:
    """As much of a Triton driver as compiling needs."""

    target: Chip

    def get_current_device(self) -> str:
        return self.target.arch  # Triton keeps compiled kernels apart by this

    def get_current_stream(self, device: str) -> None:
        return None

    def get_current_target(self) -> GPUTarget:
        major, minor = self.target.capability
        return GPUTarget("cuda", 10 * major + minor, warp_size=32)


@contextmanager
def _telling_helion(target: Chip) -> Iterator[None]:
    """Only if a kernel has imported it, so that a broken Helion costs no other case."""
    answers: dict[tuple[str, str], object] = {
        ("helion._compat", "_supports_tensor_descriptor"): lambda: target.has_clusters,
        ("helion.runtime", "get_num_sm"): lambda *args, **kwargs: target.sm_count,
    }
    with ExitStack() as stack:
        for (module, name), answer in answers.items():
            if hasattr(sys.modules.get(module), name):
                stack.enter_context(substituted(sys.modules[module], name, answer))
        if specs := sys.modules.get("helion.autotuner.config_spec"):
            supports = specs.ConfigSpec.supports_config_key

            def supports_there(spec: object, key: str) -> bool:
                return target.has_clusters if key == "host_tensor_descriptors" else supports(spec, key)

            stack.enter_context(substituted(specs.ConfigSpec, "supports_config_key", supports_there))
        yield


@contextmanager
def compiling_for(target: Chip) -> Iterator[list[Binary]]:
    with (
        assuming(target),
        substituted(driver, "_active", AbsentGpu(target)),
        _telling_helion(target),
        observing(compile_only=True) as binaries,
    ):
        yield binaries
    for binary in binaries:  # a real launch would be refused
        if (needed := binary.dynamic_shared_bytes) > target.shared_memory_bytes:
            has = f"{target.arch} has {target.shared_memory_bytes:,}"
            raise ValueError(f"{binary.name} needs {needed:,} bytes of shared memory, and {has}")
