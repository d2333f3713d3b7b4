"""The tensors that a callable holds on to: a module's parameters and buffers, and those in a closure."""

import functools
import inspect
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType, MethodType
from typing import Any

import torch
from torch import Tensor, nn

from kernelscope.gate.buffers import distinct, overwrite
from kernelscope.signature import children

LIBRARIES = {"torch", "triton", "helion", "kernelscope", "numpy", "builtins"}  # hold nothing of the caller's
MOST_OBJECTS = 50_000


def reachable(root: object) -> Iterator[tuple[str, object]]:
    """Nearest first, each with a dotted name such as `layers.0.weight`."""
    waiting, seen = deque([("", root)]), {id(root): root}
    while waiting and len(seen) < MOST_OBJECTS:
        name, value = waiting.popleft()
        yield name, value
        for key, part in _parts(value):
            if id(part) not in seen:
                seen[id(part)] = part
                waiting.append((".".join(filter(None, [name, key])), part))


def held_tensors(root: object) -> dict[str, Tensor]:
    return {name: x for name, x in reachable(root) if isinstance(x, Tensor) and is_plain(x)}


def is_plain(x: Tensor) -> bool:
    is_special = x.is_meta or x.is_nested or x.is_quantized
    return type(x) in (Tensor, nn.Parameter) and x.layout == torch.strided and not is_special


def _parts(value: Any) -> Iterable[tuple[str, object]]:
    if (inner := children(value)) is not None:
        return [(str(key), part) for key, part in inner.items()]
    if isinstance(value, nn.Module):
        own = {key: part for key, part in vars(value).items() if not key.endswith("_hooks")}
        registered = {
            k: v for kind in ("_parameters", "_buffers", "_modules") for k, v in own.pop(kind).items()
        }
        parts = [*registered.items(), *own.items(), ("", inspect.getattr_static(type(value), "forward"))]
        return [("" if key == "_orig_mod" else key, part) for key, part in parts]  # torch.compile's wrapper
    if isinstance(value, functools.partial):
        return [("", value.func), ("", value.args), ("", value.keywords)]
    if isinstance(value, MethodType):
        return [("", value.__self__), ("", value.__func__)]
    if isinstance(value, FunctionType):
        return _variables(value)
    is_users = type(value).__module__.partition(".")[0] not in LIBRARIES and not isinstance(value, type)
    return getattr(value, "__dict__", {}).items() if is_users and not isinstance(value, Tensor) else ()


def _variables(function: FunctionType) -> Iterator[tuple[str, object]]:
    yield "", vars(function).get("__wrapped__")
    if function.__globals__.get("__name__", "").partition(".")[0] in LIBRARIES:
        return
    yield "", [function.__defaults__, function.__kwdefaults__]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            yield name, cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        yield from ((name, function.__globals__.get(name)) for name in code.co_names)


@contextmanager
def contents_restored(tensors: Iterable[Tensor]) -> Iterator[None]:
    """Such as a batch norm's running mean. The copies wait in the host's memory."""
    kept = [(x, distinct(x.detach()).to("cpu", copy=True)) for x in tensors]
    try:
        yield
    finally:
        for tensor, before in kept:
            now = distinct(tensor.detach())
            if now.shape == before.shape and not is_identical(now, before := before.to(now.device)):
                with torch.inference_mode(tensor.is_inference()):
                    overwrite(tensor.data, before)


@contextmanager
def attributes_restored(root: object) -> Iterator[None]:
    """So that no module keeps a tensor from its fp64 run."""
    modules = [module for _, module in reachable(root) if isinstance(module, nn.Module)]
    kept = [(table, dict(table)) for module in modules for table in (vars(module), module._buffers)]
    try:
        yield
    finally:
        for table, before in kept:
            table.clear()
            table.update(before)


def is_identical(one: Tensor, other: Tensor) -> bool:
    """Bit for bit, so that a NaN equals itself."""
    if (one.shape, one.dtype, one.device) != (other.shape, other.dtype, other.device):
        return False
    return torch.equal(as_integers(one), as_integers(other))


def as_integers(x: Tensor) -> Tensor:
    """The same bits."""
    by_itemsize = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return x.detach().view(by_itemsize.get(x.itemsize, x.dtype))
