from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction, TensorMap, macros

from .op import ADDMM, BMM, unbatched
from .sm90_operands import BARRIER_BYTES, TILE_M, operand_macros, operand_maps, require_hopper, stage_bytes
from .tiling import tile_count, waves

multiply = CudaFunction(__file__, "sm90_wgmma_persistent.cu", "matmul_wgmma_persistent")

THREADS, RESULT_BYTES = 384, 32 << 10
# By the tile's width: the stages that fit, and its time, in which a narrow one loads more for each product.
STAGES, TILE_TIME = {256: 4, 192: 4, 128: 6}, {256: 2.0, 192: 1.55, 128: 1.07}


def candidates(problem: Problem) -> list[Config]:
    require_hopper(problem)
    first, *others = sorted(STAGES, key=lambda width: waves(problem, TILE_M, width) * TILE_TIME[width])
    cluster, overlap = 2 if problem.shape[1] > TILE_M else 1, problem.itemsize == 2
    choices = [(first, cluster, 16, overlap), (first, cluster, 8, overlap), (first, cluster, 16, False)]
    choices += [(first, 1, 16, overlap), *((width, cluster, 16, overlap) for width in others)]
    return [
        {"tile_n": width, "stages": STAGES[width], "cluster": cluster, "band": band, "overlap": overlap}
        for width, cluster, band, overlap in dict.fromkeys(choices)
    ]


@kernel(BMM, candidates)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    tile_n, cluster = config["tile_n"], config["cluster"]
    clusters = min(tile_count(problem, cluster * TILE_M, tile_n), problem.target.sm_count // cluster)
    multiply(
        *operand_maps(a, b, problem),
        TensorMap(c, box_rows=16),
        0 if bias is None else bias,
        *problem.shape,
        grid=clusters * cluster,
        block=THREADS,
        shared_bytes=config["stages"] * (stage_bytes(tile_n) + 2 * BARRIER_BYTES) + RESULT_BYTES,
        defines=macros(problem, config | operand_macros(problem) | {"has_bias": bias is not None}),
    )


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
