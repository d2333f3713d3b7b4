"""A matrix product of patches [pixels, R*S*C] and filters [K, R*S*C], gathering patches on the fly."""

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel

from .op import CONV2D
from .tiles import filter_matrix, tiles


@triton.jit
def implicit_gemm(
    x: tl.tensor, w: tl.tensor, out: tl.tensor, pixels: tl.tensor,
    H: tl.constexpr, W: tl.constexpr, C: tl.constexpr, K: tl.constexpr, R: tl.constexpr, S: tl.constexpr,
    P: tl.constexpr, Q: tl.constexpr, STRIDE: tl.constexpr, PADDING: tl.constexpr, PRECISION: tl.constexpr,
    PIXELS: tl.constexpr, FILTERS: tl.constexpr, DEPTH: tl.constexpr, INDEX: tl.constexpr,
    W_STRIDES: tl.constexpr,
) -> None:  # fmt: skip
    """The layer's sizes are constants, which turns every division into a product."""
    tile, across = tl.program_id(0).to(INDEX), tl.cdiv(K, FILTERS)
    pixel = tile // across * PIXELS + tl.arange(0, PIXELS)[:, None]
    filter_ = tile % across * FILTERS + tl.arange(0, FILTERS)[None, :]

    # Pixels past the end repeat the last one, which spares the loop a mask. Filters must stay contiguous.
    source = tl.minimum(pixel, pixels - 1)
    top = (source // Q % P * STRIDE - PADDING).to(tl.int32)
    left = (source % Q * STRIDE - PADDING).to(tl.int32)
    patches = x + ((source // (P * Q) * H + top) * W + left) * C
    filters, is_filter = w + filter_ * W_STRIDES[1], (filter_ < K) | (K % FILTERS == 0)

    total = tl.zeros((PIXELS, FILTERS), tl.float32)
    for done in range(0, R * S * C, DEPTH):
        depth = done + tl.arange(0, DEPTH)
        exists = (depth < R * S * C) | (R * S * C % DEPTH == 0)
        down, along = depth[None, :] // (S * C), depth[None, :] % (S * C)  # a patch is R runs of S*C values
        row, column = top + down, left + along // C
        inside = (row.to(tl.uint32) < H) & (column.to(tl.uint32) < W)  # unsigned, so negatives fail too
        patch_tile = tl.load(patches + (down.to(INDEX) * (W * C) + along), inside & exists[None, :], other=0)
        filter_tile = tl.load(
            filters + depth[:, None].to(INDEX) * W_STRIDES[0], exists[:, None] & is_filter, other=0
        )
        total = tl.dot(patch_tile, filter_tile, total, input_precision=PRECISION)
    tl.store(out + pixel * K + filter_, total, (pixel < pixels) & (filter_ < K))


def candidates(problem: Problem) -> list[Config]:
    return [
        {
            "PIXELS": tile.m,
            "FILTERS": tile.n,
            "DEPTH": tile.k_bytes // problem.itemsize,
            "num_warps": tile.warps,
            "num_stages": tile.stages,
        }
        for tile in tiles(problem)
    ]


@kernel(CONV2D, candidates)
def conv2d(x: Tensor, w: Tensor, out: Tensor, problem: Problem, config: Config) -> None:
    images, out_height, out_width, filters = out.shape
    pixels = images * out_height * out_width
    w = filter_matrix(w, problem)
    implicit_gemm[(ceil_div(pixels, config["PIXELS"]) * ceil_div(filters, config["FILTERS"]),)](
        *(x, w, out, pixels, *problem.shape[1:], out_height, out_width),
        STRIDE=problem.param("stride"),
        PADDING=problem.param("padding"),
        PRECISION="tf32" if problem.precision.name == "tf32" else "ieee",
        INDEX=tl.int32 if max(x.numel(), w.numel(), out.numel()) < 2**30 else tl.int64,
        W_STRIDES=w.stride(),
        **config,
    )
