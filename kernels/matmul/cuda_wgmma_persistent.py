import torch
from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import Config, Problem, ceil_div, kernel
from kernelscope.toolchain.cuda import CudaFunction, TensorMap, macros

from .op import BMM, unbatched
from .tiling import can_use_tma, fills_card, tile_count

multiply = CudaFunction(__file__, "sm90_wgmma_persistent.cu", "matmul_wgmma_persistent")
transpose = CudaFunction(__file__, "transpose.cu", "transpose")

TILE_M, THREADS, ROW_BYTES = 128, 384, 128
RESULT_BYTES, BARRIER_BYTES = 32 << 10, 16
PTX_TYPES = {"fp16": "f16", "bf16": "bf16", "tf32": "tf32"}


def can_run(problem: Problem) -> bool:
    return problem.target.is_hopper and can_use_tma(problem) and problem.precision.name in PTX_TYPES


def candidates(problem: Problem) -> list[Config]:
    if not can_run(problem):
        raise Unsupported(
            "wgmma needs a Hopper GPU, fp16, bf16 or tf32, and rows that are multiples of 16 bytes"
        )
    widths = [(256, 4), (128, 6)] if fills_card(problem, TILE_M, 256) else [(128, 6)]
    clusters = (2, 1) if problem.shape[1] > TILE_M else (1,)
    return [
        {"tile_n": tile_n, "stages": stages, "cluster": cluster, "band": band}
        for tile_n, stages in widths
        for cluster, band in [(cluster, 16) for cluster in clusters] + [(clusters[0], 4)]
    ]


def transposed(b: Tensor, problem: Problem) -> Tensor:
    batch, k, n = b.shape
    result, warps = torch.empty_like(b).view(batch, n, k), 4
    squares = batch * ceil_div(k, 32) * ceil_div(n, 32)
    transpose(b, result, k, n, grid=squares, block=(32, warps), defines=macros(problem, {"warps": warps}))
    return result


@kernel(BMM, candidates)
def bmm(a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config) -> None:
    tile_n, cluster, tf32 = config["tile_n"], config["cluster"], problem.precision.name == "tf32"
    clusters = min(tile_count(problem, cluster * TILE_M, tile_n), problem.target.sm_count // cluster)
    multiply(
        TensorMap(a, box_rows=TILE_M, round_to_tf32=tf32),
        TensorMap(transposed(b, problem) if tf32 else b, box_rows=64, round_to_tf32=tf32),
        TensorMap(c, box_rows=16),
        *problem.shape,
        grid=clusters * cluster,
        block=THREADS,
        shared_bytes=config["stages"] * ((TILE_M + tile_n) * ROW_BYTES + BARRIER_BYTES) + RESULT_BYTES,
        defines=macros(
            problem, config | {"ptx_type": PTX_TYPES[problem.precision.name], "b_transposed": tf32}
        ),
    )


mm = unbatched(bmm)
