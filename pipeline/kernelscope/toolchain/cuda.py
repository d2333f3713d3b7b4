"""Launch a function of a .cu file on PyTorch's tensors and current stream."""

import ctypes
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver
from torch import Tensor

from kernelscope.devices.target import target_of
from kernelscope.kernel import VECTOR_BYTES, Problem
from kernelscope.toolchain.nvrtc import DEBUG_VARIABLE, Compiled, compile_file
from kernelscope.toolchain.observed import Binary, announce, is_compiling_only, is_observed

C_TYPES = {
    torch.float32: "float",
    torch.float16: "__half",
    torch.bfloat16: "__nv_bfloat16",
    torch.int32: "int",
}
SWIZZLED_BYTES = 128
Defines = tuple[tuple[str, object], ...]


class CudaError(RuntimeError):
    pass


def checked(returned: tuple[Any, ...]) -> Any:
    if status := returned[0]:  # success is 0
        raise CudaError(status.name)
    return returned[1] if len(returned) > 1 else None


def macros(problem: Problem, config: dict[str, Any]) -> dict[str, object]:
    """How .cu files see a case: SCALAR is the element type, and the config's keys are in capitals."""
    return {"SCALAR": C_TYPES[problem.precision.storage], **{key.upper(): config[key] for key in config}}


class TensorMap:
    """Tells the tensor memory accelerator (TMA) how to move boxes of a tensor.

    They are swizzled if they have the default width, which is that of the tensor cores' operands.
    """

    def __init__(
        self, tensor: Tensor, box_rows: int, round_to_tf32: bool = False, row_bytes: int = SWIZZLED_BYTES
    ) -> None:
        self.tensor, self.box_rows, self.round_to_tf32 = tensor, box_rows, round_to_tf32
        self.row_bytes = row_bytes

    def encode(self) -> Any:
        tensor, size = self.tensor, self.tensor.itemsize
        kind = "UINT16" if size == 2 else "TFLOAT32" if self.round_to_tf32 else "FLOAT32"
        swizzle = "128B" if self.row_bytes == SWIZZLED_BYTES else "NONE"
        box = [self.row_bytes // size, self.box_rows] + [1] * (tensor.ndim - 2)
        extents = list(reversed(tensor.shape))
        strides = [size * stride for stride in reversed(tensor.stride()[:-1])]
        if (
            tensor.is_contiguous() and extents[0] * size % VECTOR_BYTES == 0
        ):  # a size of 1 may have any stride
            strides = [size * tensor.shape[-inner:].numel() for inner in range(1, tensor.ndim)]
        return checked(
            driver.cuTensorMapEncodeTiled(
                getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{kind}"),
                tensor.ndim,
                tensor.data_ptr(),
                [driver.cuuint64_t(extent) for extent in extents],
                [driver.cuuint64_t(stride) for stride in strides],
                [driver.cuuint32_t(extent) for extent in box],
                [driver.cuuint32_t(1)] * tensor.ndim,
                driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
                getattr(driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
                driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        )


Argument = Tensor | TensorMap | int


class CudaFunction:
    """An `extern "C" __global__` function. It takes tensors as pointers, and integers as `long long`."""

    def __init__(self, beside: str | Path, file: str, name: str) -> None:
        self.source, self.name = (Path(beside).parent / file).resolve(), name

    def ptx(self, arch: str, defines: Mapping[str, object]) -> str:
        return _compiled(self.source, arch, _settings(defines)).ptx

    def __call__(
        self,
        *args: Argument,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        defines: Mapping[str, object] | None = None,
        shared_bytes: int = 0,
    ) -> None:
        """On meta tensors, which hold no data, this only compiles."""
        first = next(arg for arg in args if not isinstance(arg, int))  # says which device to run on
        first = first.tensor if isinstance(first, TensorMap) else first
        device, settings = first.device, _settings(defines or {})
        if device.type == "cpu":
            raise ValueError(f"{self.name} is a CUDA kernel, and its tensors are on the CPU")
        arch = target_of(device).arch
        if is_observed():
            announce(Binary(self.name, arch, *_compiled(self.source, arch, settings), shared_bytes))
        if device.type == "meta" or is_compiling_only():
            return
        _make_context_current(device)
        function = _loaded(self.source, self.name, settings, shared_bytes, device)
        launch = PackedLaunch(function, (*xyz(grid), *xyz(block), shared_bytes), args)
        launch(args, torch._C._cuda_getCurrentRawStream(device.index))


class PackedLaunch:
    """A launch with its arguments as the driver takes them. It holds no tensor."""

    def __init__(self, function: Any, geometry: tuple[int, ...], args: Sequence[Argument]) -> None:
        self._values = [_as_argument(arg) for arg in args]
        addresses = [
            ctypes.addressof(v) if isinstance(v, ctypes.c_int64) else v.getPtr() for v in self._values
        ]
        self._table = (ctypes.c_void_p * len(args))(*addresses)
        self._launch = partial(driver.cuLaunchKernel, function, *geometry)

    def __call__(self, args: Sequence[Argument], stream: int) -> None:
        """The first launch, where a recording can see the arguments."""
        self.start(stream)

    def start(self, stream: int) -> None:
        checked(self._launch(stream, ctypes.addressof(self._table), 0))

    def setter(self, place: int) -> Callable[[int], object]:
        """Points that argument at another address."""
        value = self._values[place]
        if isinstance(value, ctypes.c_int64):
            return partial(setattr, value, "value")
        return lambda address: checked(driver.cuTensorMapReplaceAddress(value, address))


def _make_context_current(device: torch.device) -> None:
    """A new thread, such as autograd's, has none until it first calls the runtime."""
    if not int(checked(driver.cuCtxGetCurrent())):
        checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(device.index))))


def _settings(defines: Mapping[str, object]) -> Defines:
    """A debug build has a macro of its own, which keeps it apart in the caches below."""
    return (*defines.items(), *[(DEBUG_VARIABLE, 1)] * bool(os.environ.get(DEBUG_VARIABLE)))


def _as_argument(arg: Argument) -> Any:
    if isinstance(arg, TensorMap):
        return arg.encode()
    return ctypes.c_int64(arg.data_ptr() if isinstance(arg, Tensor) else arg)


def xyz(extent: int | Sequence[int]) -> tuple[int, ...]:
    return (extent, 1, 1) if isinstance(extent, int) else (*extent, 1, 1)[:3]


@cache
def _compiled(source: Path, arch: str, defines: Defines) -> Compiled:
    return compile_file(source, arch, dict(defines))


@cache
def _loaded(source: Path, name: str, defines: Defines, shared_bytes: int, device: torch.device) -> Any:
    module = checked(driver.cuModuleLoadData(_compiled(source, target_of(device).arch, defines).cubin))
    function = checked(driver.cuModuleGetFunction(module, name.encode()))
    limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    checked(driver.cuFuncSetAttribute(function, limit, shared_bytes))
    return function
