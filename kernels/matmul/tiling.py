"""What the matmul kernels of all languages ask about a problem."""

from kernelscope.kernel import VECTOR_BYTES, Problem, ceil_div


def rows_are_aligned(problem: Problem) -> bool:
    """Wide loads and the tensor memory accelerator need every row to start on a 16-byte boundary."""
    _, _, k, n = problem.shape
    return all(length * problem.itemsize % VECTOR_BYTES == 0 for length in (k, n))


def can_use_tma(problem: Problem) -> bool:
    within_reach = max(problem.shape) < 2**31  # its coordinates are 32 bits wide
    return problem.target.has_clusters and rows_are_aligned(problem) and within_reach


def tile_count(problem: Problem, tile_m: int, tile_n: int) -> int:
    batch, m, _, n = problem.shape
    return batch * ceil_div(m, tile_m) * ceil_div(n, tile_n)


def waves(problem: Problem, tile_m: int, tile_n: int) -> int:
    """How many tiles the busiest SM gets."""
    return ceil_div(tile_count(problem, tile_m, tile_n), problem.target.sm_count)


def fills_card(problem: Problem, tile_m: int, tile_n: int) -> bool:
    """With fewer tiles than this, so many SMs idle that smaller tiles win."""
    return tile_count(problem, tile_m, tile_n) >= 0.6 * problem.target.sm_count
