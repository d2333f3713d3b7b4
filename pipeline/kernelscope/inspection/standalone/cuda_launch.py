"""Compiles and launches the CUDA source that a script holds."""

import ctypes
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver, nvrtc
from cuda.pathfinder import find_nvidia_header_directory
from torch import Tensor

from kernelscope.toolchain.cuda import checked

Extent = tuple[int, int, int]


class CudaKernel:
    """It takes tensors as pointers, and integers as `long long`."""

    def __init__(self, source: str, name: str, options: list[str]) -> None:
        self.name, self.cubin = name, compile_cuda(source, options)
        self.function: Any = None

    def __call__(self, *args: Any, grid: Extent, block: Extent, shared_bytes: int = 0) -> None:
        stream = torch.cuda.current_stream()
        if self.function is None:
            stream.query()  # makes PyTorch's context current
            module = checked(driver.cuModuleLoadData(self.cubin))
            self.function = checked(driver.cuModuleGetFunction(module, self.name.encode()))
            limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            checked(driver.cuFuncSetAttribute(self.function, limit, shared_bytes))
        plain = [x.data_ptr() if isinstance(x, Tensor) else x for x in args]
        values = [ctypes.c_int64(x) if isinstance(x, int) else x for x in plain]
        addresses = [ctypes.addressof(v) if isinstance(v, ctypes.c_int64) else v.getPtr() for v in values]
        table = (ctypes.c_void_p * len(args))(*addresses)
        geometry = (*grid, *block, shared_bytes)
        checked(
            driver.cuLaunchKernel(self.function, *geometry, stream.cuda_stream, ctypes.addressof(table), 0)
        )


def compile_cuda(source: str, options: list[str]) -> bytes:
    # Errors, ncu's source page and cuda-gdb then count in the lines of this file.
    script = Path(__file__).resolve()
    before, found, _ = script.read_text(encoding="utf-8").partition(source)
    padded = "\n" * before.count("\n") + source if found else source
    folders = filter(None, map(find_nvidia_header_directory, ("cudart", "cccl", "nvcc")))
    flags = [flag.encode() for flag in options + [f"--include-path={folder}" for folder in folders]]
    _, program = nvrtc.nvrtcCreateProgram(padded.encode(), bytes(script), 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
        nvrtc.nvrtcGetProgramLog(program, log)
        raise SystemExit(log.rstrip(b"\0").decode(errors="replace"))
    cubin = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
    nvrtc.nvrtcGetCUBIN(program, cubin)
    return cubin


def architecture(without_gpu: str) -> str:
    if not torch.cuda.is_available():
        return without_gpu
    major, minor = torch.cuda.get_device_capability()
    return f"sm_{major}{minor}{'a' if major == 9 else ''}"
