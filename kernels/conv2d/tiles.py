"""Tile sizes for the Triton and Helion convolutions, as products: M counts pixels, and N filters."""

from torch import Tensor

from kernelscope.kernel import Problem

from ..common.product_tile import Tile

# A convolution's sums are short, so a block spends long on filling its pipeline and storing its tile.
# The first choices leave room for a second block on the SM, which multiplies meanwhile.
FOR_TENSOR_CORES = [
    Tile(128, 128, 128, warps=4, stages=3),
    Tile(128, 256, 128, warps=8, stages=4),
    Tile(256, 128, 128, warps=8, stages=3),
    Tile(128, 64, 128, warps=4, stages=3),
    Tile(256, 64, 64, warps=4, stages=4),
]
FOR_FMA_PIPE = [
    Tile(64, 128, 128, warps=4, stages=3),
    Tile(64, 64, 64, warps=4, stages=3),
    Tile(128, 128, 64, warps=8, stages=3),
    Tile(128, 64, 64, warps=4, stages=3),
]
NARROWEST = 64


def filter_matrix(w: Tensor, problem: Problem) -> Tensor:
    """[R*S*C, K]. In the FMA pipe's products, neighbouring threads read neighbouring filters.

    Stored filter by filter, as the tensor cores want them, those would lie in one bank of shared memory.
    """
    matrix = w.flatten(1).T
    return matrix.contiguous() if problem.precision.name == "fp32" else matrix


def tiles(problem: Problem) -> list[Tile]:
    filters = problem.shape[4]

    def suits(tile: Tile) -> bool:
        staged = tile.stages * tile.stage_bytes
        return staged < problem.target.shared_memory_bytes and tile.n <= max(filters, NARROWEST)

    return list(filter(suits, FOR_FMA_PIPE if problem.precision.name == "fp32" else FOR_TENSOR_CORES))
