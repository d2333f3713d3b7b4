from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction, macros

from .op import BMM, unbatched
from .sm90_operands import BARRIER_BYTES, TILE_M, operand_macros, operand_maps, require_hopper, stage_bytes
from .tiling import fills_card, tile_count

multiply = CudaFunction(__file__, "sm90_wgmma.cu", "matmul_wgmma")


def candidates(problem: Problem) -> list[Config]:
    require_hopper(problem)
    return [{"tile_n": 256, "stages": 4}] * fills_card(problem, TILE_M, 256) + [{"tile_n": 128, "stages": 3}]


@kernel(BMM, candidates)
def bmm(a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config) -> None:
    multiply(
        *operand_maps(a, b, problem),
        c,
        *problem.shape[1:],
        grid=tile_count(problem, TILE_M, config["tile_n"]),
        block=256,
        shared_bytes=config["stages"] * (stage_bytes(config["tile_n"]) + BARRIER_BYTES),
        defines=macros(problem, config | operand_macros(problem) | {"has_bias": False}),
    )


mm = unbatched(bmm)
