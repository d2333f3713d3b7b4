"""Finds a built-in op and its best kernels by name, as conf/op/<name>.yaml declares them."""

from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from kernelscope.devices.target import target_of
from kernelscope.op import Op
from kernelscope.toolchain.loading import BUILT_IN, load_op

LANGUAGES = ("cuda", "triton", "helion")
LARGEST_CUDA_HEAD = 128


def built_in_op(name: str) -> Op:
    return load_op(BUILT_IN / _declaration(name)["folder"] / "op.py", name)


@cache
def has_backward_op(name: str) -> bool:
    """One named `<name>_backward`, which takes the result's gradient and then this op's inputs."""
    backward = f"{name}_backward"
    return (
        _file(backward).is_file() and built_in_op(backward).input_names[1:] == built_in_op(name).input_names
    )


def is_built_in(definition: object) -> bool:
    return definition.__module__.startswith("kernelscope.kernels.")


def import_kernels(module: str) -> ModuleType:
    return import_module(f"kernelscope.kernels.{module}")


@cache
def best_kernels(name: str) -> dict[str, str]:
    """The module of an op's default variant in each language that has one, such as `softmax.cuda_online`."""
    folder, variants = _declaration(name)["folder"], _declaration(name)["default_variants"]
    return {
        language: f"{folder}.{language}_{variant}"
        for language in LANGUAGES
        for variant in reversed(variants)  # so that the first one stays
        if (BUILT_IN / folder / f"{language}_{variant}.py").is_file()
    }


@lru_cache(maxsize=4096)
def fastest_language(name: str, dtype: torch.dtype, device: torch.device, tf32: bool, width: int = 0) -> str:
    """By the figures in the manual. `width` is the last dimension of the first input."""
    if device.type != "cuda":
        return "helion"  # its reference mode is the only one that runs on a CPU as it is
    if name.startswith("attention") and (dtype.itemsize != 2 or width > LARGEST_CUDA_HEAD):
        return "triton"
    is_ieee = dtype == torch.float32 and not tf32
    uses_wgmma = built_in_op(name).multiplies_matrices and not is_ieee and name != "int4_mm"
    if uses_wgmma and not target_of(device).is_hopper:
        return "triton"  # CUDA's fast products use Hopper's own instructions
    return next(iter(best_kernels(name)))


@cache
def _declaration(name: str) -> dict[str, Any]:
    import yaml  # only here, since a script of one case holds this module and never gets this far

    return yaml.safe_load(_file(name).read_bytes())


def _file(name: str) -> Path:
    return Path(__file__).parents[1] / "conf" / "op" / f"{name}.yaml"
