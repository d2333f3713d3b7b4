"""Step 9 of the ladder: launches sm90_wgmma.cu, with a block for each tile."""

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction, macros

from .op import BMM, has_contiguous_lines, unbatched
from .sm90_operands import operands, require_hopper
from .sm90_tiling import Tiling, ring_bytes
from .tiling import fills_gpu

multiply = CudaFunction(__file__, "sm90_wgmma.cu", "matmul_wgmma")


def candidates(problem: Problem) -> list[Config]:
    require_hopper(problem)
    return [{"tile_n": 256, "stages": 4}] * fills_gpu(problem, 128, 256) + [{"tile_n": 128, "stages": 3}]


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config) -> None:
    maps, defines, tiling = operands(a, b, Tiling(problem, config["tile_n"]))
    stages = config["stages"]
    multiply(
        *maps,
        c,
        *problem.shape[1:],
        grid=tiling.clusters,
        block=256,
        shared_bytes=stages * tiling.stage_bytes + ring_bytes(stages),
        defines=macros(problem, config | defines | {"has_bias": False}),
    )


mm = unbatched(bmm)
