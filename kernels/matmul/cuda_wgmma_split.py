from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction, macros

from .op import ADDMM, BMM, unbatched
from .sm90_operands import BARRIER_BYTES, TILE_M, operand_macros, operand_maps, require_hopper, stage_bytes
from .tiling import tile_count

multiply = CudaFunction(__file__, "sm90_wgmma_split.cu", "matmul_wgmma_split")

STAGES = {64: 8, 128: 6, 192: 5}  # by the tile's width
LARGEST_CLUSTER, SHORTEST_SHARE = 8, 256


def candidates(problem: Problem) -> list[Config]:
    require_hopper(problem)
    return [
        {"tile_n": width, "stages": stages, "splits": splits(problem, tile_count(problem, TILE_M, width))}
        for width, stages in STAGES.items()
    ]


def splits(problem: Problem, tiles: int) -> int:
    """As many as run at once. A cluster lies within one group of SMs, so larger ones leave some SMs out."""
    sms = problem.target.sm_count
    at_once = max(min(2, sms // tiles), int(0.9 * sms) // tiles)
    return max(1, min(at_once, LARGEST_CLUSTER, problem.shape[2] // SHORTEST_SHARE))


@kernel(BMM, candidates)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    multiply(
        *operand_maps(a, b, problem),
        c,
        0 if bias is None else bias,
        *problem.shape[1:],
        grid=tile_count(problem, TILE_M, config["tile_n"]) * config["splits"],
        block=256,
        shared_bytes=config["stages"] * (stage_bytes(config["tile_n"]) + BARRIER_BYTES),
        defines=macros(problem, config | operand_macros(problem) | {"has_bias": bias is not None}),
    )


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
