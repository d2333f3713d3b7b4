"""Run a Helion kernel with a given configuration, so that it never starts a search unasked."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import helion
import torch
from torch import Tensor

from kernelscope.devices.target import target_of
from kernelscope.storage.files import cache_key, cached
from kernelscope.storage.sources import source_digest
from kernelscope.toolchain.observed import observing
from kernelscope.toolchain.versions import compiler_versions

# Without the second key, new in Helion 1.5, every program spends microseconds making its own descriptors.
BY_TMA: dict[str, Any] = {"indexing": "tensor_descriptor"}
BY_TMA |= {"host_tensor_descriptors": True} if hasattr(helion.Config, "host_tensor_descriptors") else {}
# For a product. Flattening lets the next tile's loads overlap this tile's stores.
PERSISTENT: dict[str, Any] = {"pid_type": "persistent_interleaved", "range_flattens": [True, None]}

_generated: dict[tuple[object, ...], Callable[..., object]] = {}
_recordings: list[list["Launch"]] = []


@dataclass(frozen=True)
class Launch:
    kernel: helion.Kernel
    config: dict[str, Any]
    args: tuple[Any, ...]


def run(kernel: helion.Kernel, config: dict[str, Any], *args: Any) -> None:
    """The first argument is a tensor. On the CPU it goes through Helion's reference mode."""
    for launches in _recordings:
        launches.append(Launch(kernel, config, args))
    if args[0].is_cpu:
        _in_reference_mode(kernel)(*args)
        return
    chip = replace(target_of(args[0].device), gpu="")  # an H100 and an H200 get the same code
    key = (kernel, repr(config), args[0].device, chip, *map(_signature, args))
    if args[0].is_meta:  # only compiling, which Helion does for CPU tensors; untouched, they take no memory
        args = tuple(_on_cpu(x) if isinstance(x, Tensor) else x for x in args)
    if key not in _generated:
        _generated[key] = _generate(kernel, config, args, repr(key[1:]))
    _generated[key](*args)


@contextmanager
def recording() -> Iterator[list[Launch]]:
    _recordings.append([])
    try:
        with observing():  # so that no call is replayed
            yield _recordings[-1]
    finally:
        _recordings.pop()


def _triton_code(kernel: helion.Kernel, config: dict[str, Any], args: tuple[Any, ...]) -> bytes:
    """From a fresh copy. A kernel that was bound before leaves out the TMA if that was for a GPU without one,
    or for tensors that have since been freed.
    """
    fresh = helion.kernel(kernel.fn, settings=kernel.settings)
    return fresh.bind(args).to_triton_code(helion.Config(**config)).encode()


def _generate(kernel: helion.Kernel, config: dict[str, Any], args: tuple[Any, ...], case: str) -> Any:
    """Helion caches only what Triton makes of its output. Its own compiler takes seconds as well."""
    source = source_digest(Path(inspect.getfile(kernel.fn)))
    settings = (kernel.settings.dot_precision, kernel.settings.fast_math, kernel.settings.static_shapes)
    name = f"{kernel.name}_{cache_key(kernel.fn.__module__, source, settings, case, compiler_versions())}"
    path = cached(f"helion/{name}.py", lambda: _triton_code(kernel, config, args))
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, kernel.name)


def _signature(argument: Any) -> object:
    if isinstance(argument, Tensor):
        return argument.shape, argument.stride(), argument.dtype
    if inspect.isfunction(argument):  # such as the formula of an elementwise op
        return argument.__module__, argument.__qualname__, argument.__code__.co_firstlineno
    return argument


def _on_cpu(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)


@cache
def _in_reference_mode(kernel: helion.Kernel) -> Callable[..., object]:
    return helion.kernel(kernel.fn, ref_mode=helion.RefMode.EAGER)


@torch.library.impl("aten::mm.dtype", "CPU")
def _mm_in_wider_dtype(a: Tensor, b: Tensor, out_dtype: torch.dtype) -> Tensor:
    """The reference mode's `hl.dot` calls this overload, which PyTorch has for GPUs only."""
    return a.to(out_dtype) @ b.to(out_dtype)
