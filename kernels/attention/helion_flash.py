"""The FlashAttention-2 algorithm (Dao, 2023): scores exist one tile at a time, and only in registers."""

import math
from collections.abc import Sequence

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.helion import BY_TMA, run

from .op import ATTENTION_FORWARD, without_logsumexp
from .padding import padded_heads
from .tiles import arranged, smallest_sizes, tiles, uses_descriptors


def absorb(
    scores: Tensor, values: Tensor, peak: Tensor, total: Tensor, mixed: Tensor, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Online softmax: when a tile raises the peak, all that was summed before shrinks to match."""
    new_peak = torch.maximum(peak, scores.amax(1) * scale)
    weights = torch.exp2(scores * scale - new_peak.unsqueeze(1))
    shrink = torch.exp2(peak - new_peak)
    total = total * shrink + weights.sum(1)
    return new_peak, total, hl.dot(weights.to(values.dtype), values, acc=mixed * shrink.unsqueeze(1))


def flash_attention(
    q: Tensor, k: Tensor, v: Tensor, out: Tensor, logsumexp: Tensor | None,
    scale: float, causal: hl.constexpr, tokens: hl.constexpr,
) -> None:  # fmt: skip
    heads, length, width = q.size()
    group = hl.specialize(heads // k.size(0))
    ln_2 = math.log(2)
    height, step = hl.register_block_size(length), hl.register_block_size(length)
    for head, rows in hl.tile([heads, length], block_size=[1, height]):
        queries, kv_head = q[head.begin, rows, :], head.begin // group
        peak = hl.full([rows], -math.inf, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        # ptxas serialises all wgmmas if constant zeros can bypass a loop, as the first queries' would.
        mixed = queries.float() * 0 if causal else hl.zeros([rows, width], dtype=torch.float32)

        # Most tiles are wholly visible. They are indexed by hand, or Helion would mask each of them.
        unmasked = (rows.begin if causal else tokens) // step * step
        for first in hl.grid(0, unmasked, step):
            whole = first + hl.arange(step)
            scores = hl.dot(queries, k[kv_head, whole, :].T, out_dtype=torch.float32)
            peak, total, mixed = absorb(scores, v[kv_head, whole, :], peak, total, mixed, scale)

        # The rest cross the diagonal, or the end of the sequence.
        for keys in hl.tile(unmasked, rows.end if causal else tokens, block_size=step):
            last_scores = hl.dot(queries, k[kv_head, keys, :].T, out_dtype=torch.float32)
            if causal:
                last_scores = torch.where(keys.index[None, :] <= rows.index[:, None], last_scores, -math.inf)
            peak, total, mixed = absorb(last_scores, v[kv_head, keys, :], peak, total, mixed, scale)
        out[head.begin, rows, :] = (mixed * (1 / total)[:, None]).to(out.dtype)
        if logsumexp is not None:
            logsumexp[head.begin, rows] = (peak + torch.log2(total)) * ln_2


# Left to itself, Helion multiplies fp32 in TF32.
attention_ieee = helion.kernel(flash_attention, dot_precision="ieee")
attention_tf32 = helion.kernel(flash_attention, dot_precision="tf32")


def configured(problem: Problem, own: int, step: int, warps: int, stages: int) -> Config:
    config: Config = {"block_sizes": [own, step], "num_warps": warps, "num_stages": stages}
    config["loop_orders"] = [[1, 0]]  # a head at a time, so that its keys and values stay in L2
    return config | (BY_TMA if uses_descriptors(problem) else {})


def candidates(problem: Problem) -> list[Config]:
    return [configured(problem, *tile) for tile in tiles(problem)]


@kernel(ATTENTION_FORWARD, candidates)
def attention_forward(
    q: Tensor, k: Tensor, v: Tensor, outputs: Sequence[Tensor], problem: Problem, config: Config
) -> None:
    tokens, head_size = problem.shape[2:]
    function = attention_tf32 if problem.precision.name == "tf32" else attention_ieee
    options = (math.log2(math.e) / math.sqrt(head_size), problem.param("causal"), tokens)
    with padded_heads((q, arranged(k, problem), v), outputs, *smallest_sizes(problem)) as tensors:
        run(function, config, *tensors[:4], tensors[4] if len(outputs) > 1 else None, *options)


attention = without_logsumexp(attention_forward)
