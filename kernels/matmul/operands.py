"""Brings an operand into a form that the TMA can read, in place wherever its strides allow."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Problem, ceil_div

from .op import is_transposed
from .tiling import is_aligned

CACHE_LINE_BYTES = 128
# (source, to), in the kernel's own language. The rows of `to` are padded, so that every store can be wide.
Copy = Callable[[Tensor, Tensor], None]


class Operand(NamedTuple):
    rows: Tensor  # row-major, with aligned rows
    transposed: bool  # whether `rows` is the operand's transpose


def aligned_operands(a: Tensor, b: Tensor, problem: Problem, copy: Copy) -> tuple[Operand, Operand]:
    """Hopper's tensor cores read 16-bit operands either way, but 32-bit ones only with K contiguous."""
    transposed = (False, True) if problem.precision.name == "tf32" else (is_transposed(a), is_transposed(b))
    return aligned(a, transposed[0], problem, copy), aligned(b, transposed[1], problem, copy)


def aligned(x: Tensor, transposed: bool, problem: Problem, copy: Copy) -> Operand:
    rows = x.mT if transposed else x
    batch, height, width = rows.shape
    batch_stride, pitch, step = rows.stride()
    batch_stride = batch_stride if batch > 1 else height * pitch
    if step == 1 and pitch >= width and all(s > 0 and is_aligned(problem, s) for s in (batch_stride, pitch)):
        return Operand(rows.as_strided(rows.shape, (batch_stride, pitch, 1)), transposed)
    unit = (CACHE_LINE_BYTES if width * x.itemsize > 8 * CACHE_LINE_BYTES else VECTOR_BYTES) // x.itemsize
    padded = x.new_empty(batch, height, ceil_div(width, unit) * unit)
    copy(rows, padded)
    return Operand(padded[..., :width], transposed)
