"""Attention's gradients in two kernels, which compute each tile of weights again from the log-sum-exp.

The first sums dq over the keys, and the second dk and dv over the queries, so neither needs atomic additions.
"""

import math

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel
from kernelscope.toolchain.helion import run

from ..attention.helion_flash import configured
from ..attention.padding import padded_heads
from ..attention.tiles import smallest_sizes
from .op import ATTENTION_BACKWARD, Gradients
from .tiles import tiles


def query_gradients(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, logsumexp: Tensor,
    shift: Tensor, delta: Tensor, dq: Tensor, scale: float, causal: hl.constexpr, tokens: hl.constexpr,
) -> None:  # fmt: skip
    """Also writes shift and delta, for the other kernel."""
    heads, length, width = q.size()
    group = hl.specialize(heads // k.size(0))
    log2_e = math.log2(math.e)
    for head, rows in hl.tile([heads, length], block_size=[1, None]):
        queries, grads = q[head.begin, rows, :], grad[head.begin, rows, :]
        deltas = (grads.float() * out[head.begin, rows, :].float()).sum(1)
        shifts = logsumexp[head.begin, rows] * log2_e
        shift[head.begin, rows] = shifts
        delta[head.begin, rows] = deltas
        total = hl.zeros([rows, width], dtype=torch.float32)
        for columns in hl.tile(rows.end if causal else length):
            keys, values = k[head.begin // group, columns, :], v[head.begin // group, columns, :]
            scores = hl.dot(queries, keys.T, out_dtype=torch.float32)
            d_weights = hl.dot(grads, values.T, out_dtype=torch.float32)
            if causal:
                scores = torch.where(columns.index[None, :] <= rows.index[:, None], scores, -math.inf)
            elif tokens % columns.block_size != 0:  # a key of zeros can have an infinite weight
                scores = torch.where(columns.index[None, :] < tokens, scores, -math.inf)
            weights = torch.exp2(scores * (scale * log2_e) - shifts[:, None])
            total = hl.dot((weights * (d_weights - deltas[:, None])).to(k.dtype), keys, acc=total)
        dq[head.begin, rows, :] = (total * scale).to(dq.dtype)


def key_gradients(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, shift: Tensor, delta: Tensor, dk: Tensor, dv: Tensor,
    scale: float, causal: hl.constexpr,
) -> None:  # fmt: skip
    """The scores are transposed, a row for each key, so that they enter the next products as they are."""
    kv_heads, length, width = k.size()
    group = hl.specialize(q.size(0) // kv_heads)
    log2_e = math.log2(math.e)
    for kv_head, rows in hl.tile([kv_heads, length], block_size=[1, None]):
        keys, values = k[kv_head.begin, rows, :], v[kv_head.begin, rows, :]
        key_total = hl.zeros([rows, width], dtype=torch.float32)
        value_total = hl.zeros([rows, width], dtype=torch.float32)
        for member in hl.grid(group):
            head = kv_head.begin * group + member
            for columns in hl.tile(rows.begin if causal else 0, length):
                queries, grads = q[head, columns, :], grad[head, columns, :]
                scores = hl.dot(keys, queries.T, out_dtype=torch.float32)
                d_weights = hl.dot(values, grads.T, out_dtype=torch.float32)
                if causal:
                    scores = torch.where(columns.index[None, :] >= rows.index[:, None], scores, -math.inf)
                weights = torch.exp2(scores * (scale * log2_e) - shift[head, columns][None, :])
                d_scores = weights * (d_weights - delta[head, columns][None, :])
                value_total = hl.dot(weights.to(grad.dtype), grads, acc=value_total)
                key_total = hl.dot(d_scores.to(q.dtype), queries, acc=key_total)
        dk[kv_head.begin, rows, :] = (key_total * scale).to(dk.dtype)
        dv[kv_head.begin, rows, :] = value_total.to(dv.dtype)


# Left to itself, Helion multiplies fp32 in TF32.
query_gradients_ieee = helion.kernel(query_gradients, dot_precision="ieee")
query_gradients_tf32 = helion.kernel(query_gradients, dot_precision="tf32")
key_gradients_ieee = helion.kernel(key_gradients, dot_precision="ieee")
key_gradients_tf32 = helion.kernel(key_gradients, dot_precision="tf32")


def with_aligned_rows(like: Tensor) -> Tensor:
    """Empty, and padded so that the TMA can load it whatever the number of tokens."""
    heads, tokens = like.shape
    return like.new_empty(heads, ceil_div(tokens, 16) * 16)[:, :tokens]


def candidates(problem: Problem) -> list[Config]:
    return [configured(problem, *tile) for tile in tiles(problem)]


@kernel(ATTENTION_BACKWARD, candidates)
def attention_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, logsumexp: Tensor,
    gradients: Gradients, problem: Problem, config: Config,
) -> None:  # fmt: skip
    (tokens, head_size), is_tf32 = problem.shape[2:], problem.precision.name == "tf32"
    options = (head_size**-0.5, problem.param("causal"))
    with padded_heads((grad, q, k, v, out, logsumexp), gradients, *smallest_sizes(problem)) as tensors:
        *inputs, out, logsumexp, dq, dk, dv = tensors
        shift, delta = with_aligned_rows(logsumexp), with_aligned_rows(logsumexp)
        first = query_gradients_tf32 if is_tf32 else query_gradients_ieee
        run(first, config, *inputs, out, logsumexp, shift, delta, dq, *options, tokens)
        second = key_gradients_tf32 if is_tf32 else key_gradients_ieee
        run(second, config, *inputs, shift, delta, dk, dv, *options)
