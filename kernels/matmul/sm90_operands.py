"""What the wgmma kernels need from the host: when they can run, and tensor maps of A and B."""

import torch
from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import Problem, ceil_div, next_power_of_2
from kernelscope.toolchain.cuda import CudaFunction, TensorMap, macros

from .tiling import can_use_tma

transpose = CudaFunction(__file__, "transpose.cu", "transpose")

TILE_M, ROW_BYTES, BARRIER_BYTES = 128, 128, 8
PTX_TYPES = {"fp16": "f16", "bf16": "bf16", "tf32": "tf32"}


def can_run(problem: Problem) -> bool:
    return problem.target.is_hopper and can_use_tma(problem) and problem.precision.name in PTX_TYPES


def require_hopper(problem: Problem) -> None:
    if not can_run(problem):
        raise Unsupported("wgmma needs Hopper, fp16, bf16 or tf32, and rows that are multiples of 16 bytes")


def operand_maps(a: Tensor, b: Tensor, problem: Problem) -> tuple[TensorMap, TensorMap]:
    if tf32 := problem.precision.name == "tf32":  # its tensor cores read both operands along K
        batch, k, n = b.shape
        source, b = b, torch.empty_like(b).view(batch, n, k)
        defines = macros(problem, {"warps": 4, "has_bias": False, "aligned": True})
        transpose(
            source, b, k, n, grid=batch * ceil_div(k, 32) * ceil_div(n, 32), block=(32, 4), defines=defines
        )
    return TensorMap(a, a_rows(problem), round_to_tf32=tf32), TensorMap(b, box_rows=64, round_to_tf32=tf32)


def a_rows(problem: Problem) -> int:
    """The TMA is slow to fill rows beyond a matrix with zeros, so a short A gets a short box."""
    return min(TILE_M, next_power_of_2(problem.shape[1]))


def operand_macros(problem: Problem) -> dict[str, object]:
    name = problem.precision.name
    return {
        "ptx_type": PTX_TYPES[name],
        "b_transposed": name == "tf32",
        "aligned": True,
        "a_rows": a_rows(problem),
    }


def stage_bytes(tile_n: int) -> int:
    return (TILE_M + tile_n) * ROW_BYTES
