"""For any GPU: launches streaming.cu, with tiles that give every SM about as many bytes to fetch."""

from functools import partial
from itertools import product

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, kernel, next_power_of_2
from kernelscope.toolchain.cuda import CudaFunction, macros

from .op import INT4_MM
from .packing import GROUP

multiply = CudaFunction(__file__, "streaming.cu", "int4_mm")

WARPS, MOST_TOKENS, MOST_STAGES = 8, 32, 6
COLUMN_BYTES, TOKEN_BYTES = GROUP // 2 + 4, 2 * GROUP + VECTOR_BYTES  # of a group in shared memory
# Estimates, and not fitted: the bytes that an SM could fetch in the time of these.
BLOCK_START, STEP = 64 << 10, 4 << 10


def columns(config: Config) -> int:
    return 16 * config["tiles"] * config["warps_n"]


def block_count(problem: Problem, config: Config) -> int:
    m, _, n = problem.shape
    return ceil_div(m, config["tokens"]) * ceil_div(n, columns(config))


def stage_bytes(config: Config, tokens: int) -> int:
    return config["warps_k"] * (columns(config) * COLUMN_BYTES + tokens * TOKEN_BYTES)


def cost(problem: Problem, config: Config) -> float:
    """Of the busiest SM. A narrow tile fetches x more often, and a wide one leaves SMs idle."""
    m, k, _ = problem.shape
    waves = ceil_div(block_count(problem, config), problem.target.sm_count)
    steps = ceil_div(k // GROUP, config["warps_k"])
    step = STEP + stage_bytes(config, min(m, config["tokens"]))
    return waves * (BLOCK_START + steps * step)


def candidates(problem: Problem) -> list[Config]:
    target, tokens, configs = problem.target, min(MOST_TOKENS, max(8, next_power_of_2(problem.shape[0]))), []
    for tiles, warps_n in product((4, 3, 2, 1), (8, 4, 2, 1)):
        config = {"tokens": tokens, "tiles": tiles, "warps_n": warps_n, "warps_k": WARPS // warps_n}
        stages = min(MOST_STAGES, target.shared_memory_bytes // stage_bytes(config, tokens))
        if stages >= 3:
            configs.append(config | {"stages": stages})
    return sorted(configs, key=partial(cost, problem))[:8]


@kernel(INT4_MM, candidates)
def int4_mm(
    x: Tensor, weights: Tensor, scales_and_zeros: Tensor, y: Tensor, problem: Problem, config: Config
) -> None:
    m, k, n = problem.shape
    multiply(
        *(x, weights, scales_and_zeros, y, m),
        grid=block_count(problem, config),
        block=32 * config["warps_n"] * config["warps_k"],
        shared_bytes=config["stages"] * stage_bytes(config, config["tokens"]),
        defines=macros(
            problem, config | {"groups": k // GROUP, "all_columns": n, "aligned": True, "has_bias": False}
        ),
    )
