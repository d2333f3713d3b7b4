"""Step 8 of the ladder: launches tensor_core.cu, which multiplies with mma instructions."""

from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import VECTOR_BYTES, Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction

from .op import ADDMM, BMM, unbatched
from .tile_launch import launch
from .tiling import fills_gpu

multiply = CudaFunction(__file__, "tensor_core.cu", "matmul_tensor_core")


def candidates(problem: Problem) -> list[Config]:
    if problem.precision.name == "fp32":
        raise Unsupported("tensor cores have no IEEE fp32 mode")
    side = 128 if fills_gpu(problem, 128, 128) else 64
    return [
        {
            "tile_m": side,
            "tile_n": side,
            "tile_k": k_bytes // problem.itemsize,
            "stages": stages,
            "threads": 128,
        }
        for k_bytes, stages in ((64, 4), (128, 2))
    ]


def ring_bytes(problem: Problem, config: Config) -> int:
    """Of the stages, with their padding."""
    tile_m, tile_n, tile_k, size = config["tile_m"], config["tile_n"], config["tile_k"], problem.itemsize
    return config["stages"] * (tile_m * (tile_k * size + VECTOR_BYTES) + tile_k * (tile_n + 8) * size)


@kernel(BMM, candidates)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    launch(multiply, (a, b, c), bias, problem, config, ring_bytes(problem, config))


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
