"""Block sizes for the Triton and Helion kernels."""

from kernelscope.kernel import VECTOR_BYTES, Problem


def blocks(problem: Problem) -> list[tuple[int, int]]:
    """Pairs in a block, and warps. One 16-byte load from each half is two in flight for each thread."""
    per_warp = 32 * VECTOR_BYTES // problem.itemsize
    return [(warps * loads * per_warp, warps) for warps, loads in ((8, 1), (4, 1), (4, 2), (16, 1))]
