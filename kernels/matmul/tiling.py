"""What the matmul kernels of all languages ask about a problem."""

import math

from kernelscope.kernel import VECTOR_BYTES, Problem, ceil_div

WORTH_PADDING = 1 << 24  # products; with fewer, launching the copies takes longer than the narrow loads


def layout(problem: Problem) -> str:
    return dict(problem.params).get("layout", "nn")


def is_aligned(problem: Problem, length: int) -> bool:
    """Wide loads and the tensor memory accelerator (TMA) need every row to start on a 16-byte boundary."""
    return length * problem.itemsize % VECTOR_BYTES == 0


def rows_are_aligned(problem: Problem) -> bool:
    """Those of a row-major A, B and C."""
    return all(is_aligned(problem, length) for length in problem.shape[2:])


def contiguous_lengths(problem: Problem) -> tuple[int, int]:
    """Those of A's rows and of B's, or of the columns where it is transposed."""
    _, m, k, n = problem.shape
    return m if layout(problem)[0] == "t" else k, k if layout(problem)[1] == "t" else n


def has_wide_pointer_loads(problem: Problem) -> bool:
    """Of a variable, Triton knows only whether 16 divides it."""
    return all(length % 16 == 0 for length in contiguous_lengths(problem))


def can_use_tma(problem: Problem) -> bool:
    """A ragged operand is first copied into padded rows, unless one tile is all that reads it."""
    _, m, k, n = problem.shape
    if not problem.target.has_clusters or max(problem.shape) >= 2**31:  # its coordinates are 32 bits wide
        return False
    if layout(problem) != "nn" or rows_are_aligned(problem):
        return True
    is_read_once = (n <= 64 and not is_aligned(problem, k)) or (m <= 64 and not is_aligned(problem, n))
    return math.prod(problem.shape) >= WORTH_PADDING and not is_read_once


def tile_count(problem: Problem, tile_m: int, tile_n: int) -> int:
    batch, m, _, n = problem.shape
    return batch * ceil_div(m, tile_m) * ceil_div(n, tile_n)


def waves(problem: Problem, tile_m: int, tile_n: int) -> int:
    """How many tiles the busiest SM gets."""
    return ceil_div(tile_count(problem, tile_m, tile_n), problem.target.sm_count)


def fills_gpu(problem: Problem, tile_m: int, tile_n: int) -> bool:
    """With fewer tiles than this, so many SMs idle that smaller tiles win."""
    return tile_count(problem, tile_m, tile_n) >= 0.6 * problem.target.sm_count


def soft_max(*times: float, sharpness: int) -> float:
    """Waits of about the same length do not overlap perfectly. The sharper, the nearer to the longest."""
    return sum(time**sharpness for time in times) ** (1 / sharpness)
