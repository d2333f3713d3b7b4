from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from ..common.triton_rows import configs, launch, locate
from .op import SOFTMAX

# Not -inf, so that a piece which is wholly masked gives exp(-inf) = 0, and not exp(NaN).
LOWEST = tl.constexpr(-3.402823466e38)


@triton.jit
def softmax_resident(
    x: tl.tensor, y: tl.tensor, rows: tl.tensor, width: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> None:
    """Whole rows stay in registers: memory sees one read and one write."""
    offsets, inside = locate(rows, width, 0, ROWS, COLUMNS)
    values = tl.load(x + offsets, inside, other=-float("inf")).to(tl.float32)
    weights = tl.exp(values - tl.max(values, axis=1, keep_dims=True))
    tl.store(y + offsets, weights * (1 / tl.sum(weights, axis=1, keep_dims=True)), inside)


@triton.jit
def softmax_streaming(
    x: tl.tensor, y: tl.tensor, rows: tl.tensor, width: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> None:
    """One pass finds the maximum and the sum together. The second runs backwards, to hit L2."""
    peak = tl.full((ROWS, 1), LOWEST, tl.float32)
    total = tl.zeros((ROWS, 1), tl.float32)
    for column in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, column, ROWS, COLUMNS)
        values = tl.load(x + offsets, inside, -float("inf"), eviction_policy="evict_last").to(tl.float32)
        new_peak = tl.maximum(peak, tl.max(values, axis=1, keep_dims=True))
        total = total * tl.exp(peak - new_peak) + tl.sum(tl.exp(values - new_peak), axis=1, keep_dims=True)
        peak = new_peak

    last_column = (width - 1) // COLUMNS * COLUMNS
    for back in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, last_column - back, ROWS, COLUMNS)
        values = tl.load(x + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        tl.store(y + offsets, tl.exp(values - peak) * (1 / total), inside, eviction_policy="evict_first")


@kernel(SOFTMAX, partial(configs, inputs=1))
def softmax(x: Tensor, y: Tensor, problem: Problem, config: Config) -> None:
    launch(softmax_resident, softmax_streaming, x, y, config=config)
