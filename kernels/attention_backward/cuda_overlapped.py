"""For Hopper: launches sm90_overlapped.cu, with a block for each tile of keys, and then finish.cu for dq."""

from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel
from kernelscope.toolchain.cuda import CudaFunction, TensorMap

from ..attention.launching import (
    BARRIER_BYTES,
    WARP_ROWS,
    WARPGROUP,
    WARPGROUP_ROWS,
    aligned,
    defines,
    head_columns,
    require_hopper,
)
from .op import ATTENTION_BACKWARD, Gradients
from .statistics import shifts_and_deltas, statistics_bytes

differentiate = CudaFunction(__file__, "sm90_overlapped.cu", "attention_backward_overlapped")
finish = CudaFunction(__file__, "finish.cu", "attention_finish")

CONSUMERS = 2
KEYS = CONSUMERS * WARPGROUP_ROWS
DQ_TILE = CONSUMERS * WARPGROUP_ROWS**2  # elements: a square for each consumer


def shared_bytes(problem: Problem, stages: int) -> int:
    queries = DQ_TILE // head_columns(problem)
    elements = 2 * KEYS * (head_columns(problem) + queries) + 2 * stages * DQ_TILE
    return elements * problem.itemsize + 4 * DQ_TILE + statistics_bytes(stages * queries) + BARRIER_BYTES


def candidates(problem: Problem) -> list[Config]:
    require_hopper(problem)
    return [{"stages": n} for n in (3, 2) if shared_bytes(problem, n) <= problem.target.shared_memory_bytes]


@kernel(ATTENTION_BACKWARD, candidates)
def attention_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, logsumexp: Tensor,
    gradients: Gradients, problem: Problem, config: Config,
) -> None:  # fmt: skip
    tokens, queries = problem.shape[2], DQ_TILE // head_columns(problem)
    tiles, size = ceil_div(tokens, queries), shared_bytes(problem, config["stages"])
    lengths, sizes = (tokens, tiles * queries), {"queries": queries}
    with aligned((grad, q, k, v, out, logsumexp), gradients, problem) as tensors:
        grad, q, k, v, out, logsumexp, dq, dk, dv = tensors
        dq_sums = logsumexp.new_empty(len(q) * tiles, DQ_TILE)
        differentiate(
            *map(TensorMap, (grad, q, k, v, dk, dv), (queries, queries, KEYS, KEYS, WARP_ROWS, WARP_ROWS)),
            *shifts_and_deltas(grad, out, logsumexp, problem, tiles * queries, dq_sums),
            *(dq_sums, len(k), *lengths),
            grid=len(k) * ceil_div(tokens, KEYS),
            block=(CONSUMERS + 1) * WARPGROUP,
            shared_bytes=size,
            defines=defines(problem, config | sizes | {"consumers": CONSUMERS, "tile_n": queries}, size),
        )
        threads = CONSUMERS * WARPGROUP
        finish(dq_sums, dq, *lengths, grid=len(dq_sums), block=threads, defines=defines(problem, sizes))
