"""What the wgmma kernels need from the host: when they can run, and tensor maps of A and B."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import VECTOR_BYTES, Problem, ceil_div
from kernelscope.toolchain.cuda import CudaFunction, TensorMap, macros

from .op import is_transposed
from .operands import aligned_operands
from .sm90_tiling import BOX_COLUMNS, Tiling
from .tiling import can_use_tma, is_aligned

pad_rows = CudaFunction(__file__, "copies.cu", "pad_rows")
transpose = CudaFunction(__file__, "copies.cu", "transpose")

PTX_TYPES = {"fp16": "f16", "bf16": "bf16", "tf32": "tf32"}


class Operands(NamedTuple):
    maps: list[TensorMap]
    macros: dict[str, object]
    tiling: Tiling


def can_run(problem: Problem) -> bool:
    return problem.target.is_hopper and can_use_tma(problem) and problem.precision.name in PTX_TYPES


def require_hopper(problem: Problem) -> None:
    if not can_run(problem):
        raise Unsupported(
            "wgmma needs Hopper, fp16, bf16 or tf32, and rows that are aligned or worth padding"
        )


def operands(a: Tensor, b: Tensor, tiling: Tiling) -> Operands:
    """The boxes are those that sm90_stage.cuh fetches."""
    problem, tf32 = tiling.problem, tiling.problem.precision.name == "tf32"
    left, right = aligned_operands(a, b, problem, partial(copy, problem))
    # The tiling follows the tensors, since with a size of 1 a layout can be read either way.
    letters = "nt"[left.transposed] + "nt"[right.transposed]
    tiling = replace(tiling, problem=replace(problem, params=(("layout", letters),)))
    tensors = (right.rows, left.rows) if tiling.swapped else (left.rows, right.rows)
    heights, sharers = (tiling.tile_m, tiling.rows_of_b), (tiling.cluster_n, tiling.cluster)
    maps, boxes = [], []
    for x, height, blocks, has_k in zip(tensors, heights, sharers, tiling.has_k_contiguous, strict=True):
        has_shares = x.shape[1] >= height and height % (8 * blocks) == 0
        boxes.append(height // BOX_COLUMNS if not has_k else blocks if has_shares else 1)
        maps.append(TensorMap(x, min(x.shape[1], height // boxes[-1]) if has_k else tiling.tile_k, tf32))
    defines = tile_macros(tiling.tile_m, tiling.tile_n, tiling.consumers, tiling.swapped)
    defines |= {"a_transposed": not tiling.has_k_contiguous[0], "b_transposed": tiling.has_k_contiguous[1]}
    defines |= {"a_boxes": boxes[0], "b_boxes": boxes[1], "aligned": is_aligned(problem, problem.shape[3])}
    defines |= {"tile_k": tiling.tile_k, "cluster_m": tiling.cluster, "cluster_n": tiling.cluster_n}
    return Operands(maps, defines | {"ptx_type": PTX_TYPES[problem.precision.name], "tf32": tf32}, tiling)


def tile_macros(height: int, width: int, consumers: int, swapped: bool) -> dict[str, object]:
    """What sm90_tile.cuh asks for."""
    return {"tile_m": height, "tile_n": width, "consumers": consumers, "swapped": swapped}


def copy(problem: Problem, source: Tensor, to: Tensor) -> None:
    defines = macros(problem, {"warps": 4, "has_bias": False, "aligned": True})
    (batch, rows, columns), pitch = source.shape, to.stride(1)
    if is_transposed(source):
        grid, strides = batch * ceil_div(rows, 32) * ceil_div(columns, 32), (*source.stride()[::2], pitch)
        transpose(source, to, columns, rows, *strides, grid=grid, block=(32, 4), defines=defines)
    else:
        count = batch * rows * pitch
        grid = ceil_div(count * problem.itemsize, 256 * VECTOR_BYTES)
        pad_rows(
            source, to, count, rows, columns, *source.stride(), pitch, grid=grid, block=256, defines=defines
        )
