"""Attention's gradients in two kernels, which compute each tile of weights again from the log-sum-exp.

The first gives each program a tile of queries and sums dq over the keys. The second gives it a tile of keys
and sums dk and dv over the queries. That takes seven products where five would do, but no atomic additions.
"""

import math

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from kernelscope.kernel import Config, Problem, ceil_div, kernel

from ..attention.tiles import padded_head, uses_descriptors
from ..attention.triton_flash import address, load_rows, locate, per_query, source_of
from .op import ATTENTION_BACKWARD, Gradients
from .tiles import tiles

LOG2_E = tl.constexpr(math.log2(math.e))
FEWEST_BY_TMA = 32  # floats: each stage in shared memory must start on 128 bytes


@triton.jit
def load_statistic(
    source: tl.tensor, head: tl.tensor, first: tl.tensor, pitch: tl.tensor, STEP: tl.constexpr
) -> tl.tensor:
    """A number for each of STEP queries, in a row."""
    if isinstance(source, tl.tensor):
        return tl.load(source + per_query(head, first, pitch, STEP)[0])[None, :]
    else:
        return source.load([head, first])


@triton.jit
def query_gradients(
    grad: tl.tensor, q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, logsumexp: tl.tensor,
    shift: tl.tensor, delta: tl.tensor, dq: tl.tensor,
    heads: tl.tensor, tokens: tl.tensor, pitch: tl.tensor, scale: float,
    SIZE: tl.constexpr, WIDTH: tl.constexpr, OWN: tl.constexpr, STEP: tl.constexpr, GROUP: tl.constexpr,
    CAUSAL: tl.constexpr, RAGGED: tl.constexpr, TMA: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    """Also writes shift and delta for the other kernel, with zeros up to the end of its tile."""
    head, top = locate(heads, tokens, OWN)
    queries = load_rows(q, head, top, tokens, SIZE, OWN, WIDTH, TMA, False)
    grads = load_rows(grad, head, top, tokens, SIZE, OWN, WIDTH, TMA, False)
    outs = load_rows(out, head, top, tokens, SIZE, OWN, WIDTH, False, False)
    rows, exist = per_query(head, top, tokens, OWN)
    deltas = tl.sum(grads.to(tl.float32) * outs.to(tl.float32), axis=1)
    shifts = tl.load(logsumexp + rows, exist, other=0) * LOG2_E
    padded_rows, _ = per_query(head, top, pitch, OWN)
    tl.store(shift + padded_rows, shifts)
    tl.store(delta + padded_rows, deltas)

    total = tl.zeros((OWN, WIDTH), tl.float32)
    last_seen = top + tl.arange(0, OWN)[:, None] if CAUSAL else tokens - 1
    for first in range(0, tl.minimum(top + OWN, tokens) if CAUSAL else tokens, STEP):
        keys = load_rows(k, head // GROUP, first, tokens, SIZE, STEP, WIDTH, TMA, False)
        values = load_rows(v, head // GROUP, first, tokens, SIZE, STEP, WIDTH, TMA, False)
        scores = tl.dot(queries, keys.T, input_precision=PRECISION)
        d_weights = tl.dot(grads, values.T, input_precision=PRECISION)
        if (CAUSAL or RAGGED) and first + STEP > (top if CAUSAL else tokens):  # most tiles need no mask
            scores = tl.where(tl.arange(0, STEP)[None, :] <= last_seen - first, scores, -float("inf"))
        weights = tl.exp2(scores * (scale * LOG2_E) - shifts[:, None])
        d_scores = weights * (d_weights - deltas[:, None])
        total = tl.dot(d_scores.to(keys.dtype), keys, total, input_precision=PRECISION)

    offsets, inside = address(head, top, tokens, SIZE, OWN, WIDTH, False)
    tl.store(dq + offsets, total * scale, inside)


@triton.jit
def key_gradients(
    grad: tl.tensor, q: tl.tensor, k: tl.tensor, v: tl.tensor, shift: tl.tensor, delta: tl.tensor,
    dk: tl.tensor, dv: tl.tensor, kv_heads: tl.tensor, tokens: tl.tensor, pitch: tl.tensor, scale: float,
    SIZE: tl.constexpr, WIDTH: tl.constexpr, OWN: tl.constexpr, STEP: tl.constexpr, GROUP: tl.constexpr,
    CAUSAL: tl.constexpr, TMA: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    """The scores are transposed, a row for each key, so that they enter the next products as they are."""
    kv_head, mirrored = locate(kv_heads, tokens, OWN)
    top = (tokens - 1) // OWN * OWN - mirrored  # early keys are seen by the most queries, so they start first
    keys = load_rows(k, kv_head, top, tokens, SIZE, OWN, WIDTH, TMA, False)
    values = load_rows(v, kv_head, top, tokens, SIZE, OWN, WIDTH, TMA, False)

    key_total, value_total = tl.zeros((OWN, WIDTH), tl.float32), tl.zeros((OWN, WIDTH), tl.float32)
    start = top if CAUSAL else 0
    steps = tl.cdiv(tokens - start, STEP)
    # One loop takes all the group's heads, since nested ones spill. It is shown to run at least once, since
    # ptxas serialises all wgmmas if constant zeros can bypass a loop.
    for step in range(tl.maximum(1, GROUP * steps)):
        head = kv_head * GROUP + (step // steps if GROUP > 1 else 0)
        first = start + (step % steps if GROUP > 1 else step) * STEP
        queries = load_rows(q, head, first, tokens, SIZE, STEP, WIDTH, TMA, False)
        grads = load_rows(grad, head, first, tokens, SIZE, STEP, WIDTH, TMA, False)  # its zeros add nothing
        scores = tl.dot(keys, queries.T, input_precision=PRECISION)
        d_weights = tl.dot(values, grads.T, input_precision=PRECISION)
        if CAUSAL and first < top + OWN:
            visible = tl.arange(0, STEP)[None, :] >= top - first + tl.arange(0, OWN)[:, None]
            scores = tl.where(visible, scores, -float("inf"))
        weights = tl.exp2(scores * (scale * LOG2_E) - load_statistic(shift, head, first, pitch, STEP))
        d_scores = weights * (d_weights - load_statistic(delta, head, first, pitch, STEP))
        value_total = tl.dot(weights.to(grads.dtype), grads, value_total, input_precision=PRECISION)
        key_total = tl.dot(d_scores.to(queries.dtype), queries, key_total, input_precision=PRECISION)

    offsets, inside = address(kv_head, top, tokens, SIZE, OWN, WIDTH, False)
    tl.store(dk + offsets, key_total * scale, inside)
    tl.store(dv + offsets, value_total, inside)


def candidates(problem: Problem) -> list[Config]:
    return [
        {"OWN": tile.own, "STEP": tile.step, "num_warps": tile.warps, "num_stages": tile.stages}
        for tile in tiles(problem)
    ]


@kernel(ATTENTION_BACKWARD, candidates)
def attention_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, logsumexp: Tensor,
    gradients: Gradients, problem: Problem, config: Config,
) -> None:  # fmt: skip
    batch, heads, tokens, head_size = problem.shape
    own, step, group = config["OWN"], config["STEP"], problem.param("group")
    (dq, dk, dv), pitch = gradients, ceil_div(tokens, own) * own
    statistics = [logsumexp.new_empty(batch * heads, pitch) for _ in ("shift", "delta")]
    settings = config | {
        "tokens": tokens,
        "pitch": pitch,
        "scale": head_size**-0.5,
        "SIZE": head_size,
        "WIDTH": padded_head(problem),
        "GROUP": group,
        "CAUSAL": problem.param("causal"),
        "TMA": uses_descriptors(problem),
        "PRECISION": "tf32" if problem.precision.name == "tf32" else "ieee",
    }

    def sources(queries: int, keys: int) -> list[object]:
        return [source_of(*x, problem) for x in ((grad, queries), (q, queries), (k, keys), (v, keys))]

    query_gradients[(batch * heads * ceil_div(tokens, own),)](
        *(*sources(own, step), out, logsumexp, *statistics, dq, batch * heads),
        RAGGED=tokens % step != 0,
        **settings,
    )
    if uses_descriptors(problem) and step >= FEWEST_BY_TMA:
        statistics = [TensorDescriptor.from_tensor(x, [1, step]) for x in statistics]
    key_gradients[(batch * heads // group * ceil_div(tokens, own),)](
        *sources(step, own), *statistics, dk, dv, batch * heads // group, **settings
    )
