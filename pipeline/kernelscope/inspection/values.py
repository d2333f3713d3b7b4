"""Writes a launch's arguments as the Python that makes them again."""

import ast
import inspect
import math
import re
from typing import Any

import torch
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from kernelscope.errors import Unsupported
from kernelscope.inspection.excerpt import Excerpt
from kernelscope.toolchain.cuda import TensorMap


class Values:
    def __init__(self, excerpt: Excerpt, device: str) -> None:
        self.excerpt, self.device = excerpt, device
        self._tensors: dict[int, tuple[Tensor, str]] = {}  # kept alive, so that no other gets their id

    def name(self, tensor: Tensor, text: str) -> None:
        self._tensors[id(tensor)] = tensor, text

    def knows(self, tensor: Tensor) -> bool:
        return id(tensor) in self._tensors

    def arguments(self, args: Any, kwargs: dict[str, Any]) -> list[str]:
        return [*map(self.text, args), *(f"{name}={self.text(value)}" for name, value in kwargs.items())]

    def text(self, value: Any) -> str:
        match value:
            case Tensor() if self.knows(value):
                return self._tensors[id(value)][1]
            case float() if not math.isfinite(value):
                return f'float("{value}")'
            case str() if re.fullmatch(r"[\w ,;=.-]*", value):
                return f'"{value}"'
            case None | int() | float() | str() | torch.dtype() | torch.memory_format() | torch.layout():
                return repr(value)
            case torch.device():
                return self.device if value.type == "meta" else f'"{value}"'
            case tuple() if hasattr(value, "_fields"):
                return self._call(self.excerpt.definition(type(value)), *value)
            case tuple():
                return f"({', '.join(map(self.text, value))}{',' * (len(value) == 1)})"
            case list():
                return f"[{', '.join(map(self.text, value))}]"
            case dict():
                return "{" + ", ".join(f"{self.text(k)}: {self.text(v)}" for k, v in value.items()) + "}"
            case slice():
                return self._call("slice", value.start, value.stop, value.step)
            case TensorDescriptor():
                kind = self.excerpt.library("from triton.tools.tensor_descriptor import TensorDescriptor")
                layout = map(list, (value.shape, value.strides, value.block_shape))
                return self._call(kind, value.base, *layout, *[value.padding] * (value.padding != "zero"))
            case TensorMap():
                settings = {name: setting for name, setting in vars(value).items() if name != "tensor"}
                return self._call(self.excerpt.definition(TensorMap), value.tensor, **settings) + ".encode()"
            case tl.constexpr():
                return self._call(f"{self._tl()}.constexpr", value.value)
            case tl.dtype():
                return self._call(f"{self._tl()}.dtype", value.name)
        if value is ...:
            return "..."
        if getattr(value, "__name__", "") == "<lambda>":
            return self._lambda(value)
        if inspect.isbuiltin(value) and (name := torch.overrides.resolve_name(value)):
            return name
        if inspect.isfunction(value) or hasattr(value, "fn"):
            return self.excerpt.definition(value)
        raise Unsupported(f"a script cannot make its argument of type {type(value).__name__}")

    def _call(self, function: str, *args: Any, **kwargs: Any) -> str:
        return f"{function}({', '.join(self.arguments(args, kwargs))})"

    def _tl(self) -> str:
        return self.excerpt.library("import triton.language as tl")

    def _lambda(self, function: Any) -> str:
        """Such as a grid. What it closes over is written out."""
        module, code = self.excerpt.module(function.__globals__), function.__code__
        nodes = [
            n for n in ast.walk(module.tree) if isinstance(n, ast.Lambda) and n.lineno == code.co_firstlineno
        ]
        if len(nodes) != 1:
            raise Unsupported(
                f"{module.file.name}:{code.co_firstlineno}: a script needs one lambda to a line"
            )
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        closed = {name: f"({self.text(cell.cell_contents)})" for name, cell in cells}
        return self.excerpt.expression(module, nodes[0], closed)
