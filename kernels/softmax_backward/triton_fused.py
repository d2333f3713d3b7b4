from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from ..common.triton_rows import configs, launch, locate
from .op import SOFTMAX_BACKWARD


@triton.jit
def backward_resident(
    dy: tl.tensor,
    y: tl.tensor,
    dx: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Whole rows stay in registers: memory sees each byte once."""
    offsets, inside = locate(rows, width, 0, ROWS, COLUMNS)
    gradient = tl.load(dy + offsets, inside, other=0).to(tl.float32)
    weight = tl.load(y + offsets, inside, other=0).to(tl.float32)
    dot = tl.sum(weight * gradient, axis=1, keep_dims=True)
    tl.store(dx + offsets, weight * (gradient - dot), inside)


@triton.jit
def backward_streaming(
    dy: tl.tensor,
    y: tl.tensor,
    dx: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """One pass finds the dot product. The second runs backwards, to hit L2."""
    products = tl.zeros((ROWS, COLUMNS), tl.float32)
    for column in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, column, ROWS, COLUMNS)
        gradient = tl.load(dy + offsets, inside, other=0, eviction_policy="evict_last").to(tl.float32)
        products += gradient * tl.load(y + offsets, inside, other=0, eviction_policy="evict_last").to(
            tl.float32
        )
    dot = tl.sum(products, axis=1, keep_dims=True)

    last_column = (width - 1) // COLUMNS * COLUMNS
    for back in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, last_column - back, ROWS, COLUMNS)
        gradient = tl.load(dy + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        weight = tl.load(y + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        tl.store(dx + offsets, weight * (gradient - dot), inside, eviction_policy="evict_first")


@kernel(SOFTMAX_BACKWARD, partial(configs, inputs=2))
def softmax_backward(dy: Tensor, y: Tensor, dx: Tensor, problem: Problem, config: Config) -> None:
    launch(backward_resident, backward_streaming, dy, y, dx, config=config)
