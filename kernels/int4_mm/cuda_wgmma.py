"""For Hopper: launches sm90_streaming.cu, with tiles that give every SM about as many weights."""

from functools import partial
from itertools import product

from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import Config, Problem, ceil_div, kernel
from kernelscope.toolchain.cuda import CudaFunction, TensorMap, macros

from ..matmul.sm90_operands import tile_macros
from ..matmul.sm90_tiling import CLUSTER_OCCUPANCY, SLAB_ROWS, WARPGROUP, inbox_bytes, ring_bytes
from .op import INT4_MM
from .packing import GROUP

multiply = CudaFunction(__file__, "sm90_streaming.cu", "int4_mm_wgmma")

MOST_TOKENS, MOST_STAGES = 128, 12
OTHER_REGISTERS = 56  # of a thread, beside its accumulators
# Rough, and good only for ordering: a block's start in steps, and a step's own cost in slabs.
BLOCK_START, STEP = 4, 0.5
LARGE_CLUSTER = 1.2  # times as long, for one of over two blocks


def tile_count(problem: Problem, config: Config) -> int:
    m, _, n = problem.shape
    return ceil_div(m, config["tokens"]) * ceil_div(n, SLAB_ROWS * config["consumers"])


def stage_bytes(config: Config) -> int:
    size = SLAB_ROWS * config["consumers"] * (GROUP // 2 + 4) + config["tokens"] * 2 * GROUP
    return ceil_div(size, 1024) * 1024


def cost(problem: Problem, config: Config) -> float:
    """Of the busiest SM."""
    splits, consumers = config["splits"], config["consumers"]
    sms, steps = int(problem.target.sm_count * CLUSTER_OCCUPANCY[splits]), problem.shape[1] // GROUP
    waves = ceil_div(tile_count(problem, config) * splits, sms)
    block = (BLOCK_START + ceil_div(steps, splits)) * (STEP + consumers)
    return waves * block * (LARGE_CLUSTER if splits > 2 else 1)


def candidates(problem: Problem) -> list[Config]:
    if not problem.target.is_hopper or max(problem.shape) >= 2**31:
        raise Unsupported("wgmma needs Hopper, and sizes below 2^31")
    (m, k, _), configs = problem.shape, []
    tokens = ceil_div(m, 8 * ceil_div(m, MOST_TOKENS)) * 8
    for consumers, splits in product(range(1, 8), CLUSTER_OCCUPANCY):
        config = {"tokens": tokens, "consumers": consumers, "splits": splits}
        warps_per_scheduler = consumers + 1
        if splits <= k // GROUP and warps_per_scheduler * (OTHER_REGISTERS + tokens // 2) <= 512:
            room = problem.target.shared_memory_bytes - 1024
            configs.append(config | {"stages": min(MOST_STAGES, room // stage_bytes(config))})
    return sorted(configs, key=partial(cost, problem))[:8]


@kernel(INT4_MM, candidates)
def int4_mm(
    x: Tensor, weights: Tensor, scales_and_zeros: Tensor, y: Tensor, problem: Problem, config: Config
) -> None:
    m, k, n = problem.shape
    tokens, consumers, splits = config["tokens"], config["consumers"], config["splits"]
    buffers = max(config["stages"] * stage_bytes(config), inbox_bytes(consumers, tokens // 2, splits))
    shared_bytes = ceil_div(buffers + ring_bytes(config["stages"]), 1024) * 1024
    defines = tile_macros(SLAB_ROWS * consumers, tokens, consumers, swapped=True)
    defines |= {"a_transposed": False, "b_transposed": True, "ptx_type": "bf16", "tf32": False}
    defines |= {"cluster_m": 1, "cluster_n": 1, "aligned": True, "has_bias": False}
    multiply(
        TensorMap(x[None], min(m, tokens)),
        TensorMap(weights.view(1, n // 8, k), 8 * consumers, row_bytes=4 * GROUP),
        *(scales_and_zeros, y, m, k // GROUP, n),
        grid=tile_count(problem, config) * splits,
        block=consumers * WARPGROUP + 32,
        shared_bytes=shared_bytes,
        defines=macros(problem, config | defines | {"shared_bytes": shared_bytes}),
    )
