"""Triton's product by the TMA. hopper_plans.py describes its schedules."""

import triton
import triton.language as tl

from .triton_parts import halves, locate, with_bias


@triton.jit
def store_in_pieces(
    c: tl.tensor_descriptor, batch: tl.tensor, top: tl.tensor, left: tl.tensor, tile: tl.tensor
) -> None:
    """Pieces as narrow as the descriptor's block leave shared memory for another stage of loads."""
    if tile.shape[1] == c.block_shape[2]:
        c.store([batch, top, left], tile.reshape(c.block_shape))
    else:
        first, second = halves(tile)
        store_in_pieces(c, batch, top, left, first)
        store_in_pieces(c, batch, top, left + first.shape[1], second)


@triton.jit
def store_by_pointers(
    starts: tl.tensor, exist: tl.tensor, left: tl.tensor, n: tl.tensor, tile: tl.tensor
) -> None:
    """Into the rows with these starts. The addresses of over 32 columns would spill from the registers."""
    if tile.shape[1] <= 32:
        columns = left + tl.arange(0, tile.shape[1])[None, :]
        tl.store(starts + columns, tile, exist & (columns < n))
    else:
        first, second = halves(tile)
        store_by_pointers(starts, exist, left, n, first)
        store_by_pointers(starts, exist, left + first.shape[1], n, second)


@triton.jit
def load_tile(
    x: tl.tensor_descriptor, batch: tl.tensor, top: tl.tensor, left: tl.tensor, TRANSPOSED: tl.constexpr
) -> tl.tensor:
    if TRANSPOSED:
        tile = x.load([batch, left, top]).reshape(x.block_shape[1], x.block_shape[2]).T
    else:
        tile = x.load([batch, top, left]).reshape(x.block_shape[1], x.block_shape[2])
    return tile


@triton.jit
def store_tile(
    c: tl.tensor_descriptor, bias: tl.tensor, corner: tl.tuple, split: tl.tensor, m: tl.tensor, n: tl.tensor,
    total: tl.tensor, SPLITS: tl.constexpr,
) -> None:  # fmt: skip
    """C is a pointer if it is ragged, or takes a sum from each split."""
    batch, top, left = corner
    total = with_bias(total, bias, left + tl.arange(0, total.shape[1])[None, :], n)
    if isinstance(c, tl.tensor):
        rows = top + tl.arange(0, total.shape[0])[:, None]
        starts = c + ((batch.to(tl.int64) * m + rows) * SPLITS + split) * n
        store_by_pointers(starts, rows < m, left, n, total.to(c.dtype.element_ty))
    else:
        store_in_pieces(c, batch, top, left, total.to(c.dtype))


@triton.jit
def multiply_tile(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, narrow_b: tl.tensor_descriptor, c: tl.tensor_descriptor,
    bias: tl.tensor, corner: tl.tuple, split: tl.tensor, m: tl.tensor, k: tl.tensor, n: tl.tensor,
    TILE: tl.constexpr, SPLITS: tl.constexpr, TRANSPOSED: tl.constexpr,
) -> None:  # fmt: skip
    """SPLITS programs take turns along K. A tile whose width is no power of two ends in a narrow strip."""
    TILE_M: tl.constexpr = TILE[0]
    TILE_K: tl.constexpr = TILE[2]
    STRIP: tl.constexpr = (TILE[1] & -TILE[1]) % TILE[1]
    WIDE: tl.constexpr = TILE[1] - STRIP
    batch, top, left = corner
    if not TRANSPOSED[0]:  # the TMA is slow to fill rows beyond A with zeros, so the last tile moves up
        top = tl.maximum(0, tl.minimum(top, m - TILE_M))
    total = tl.zeros((TILE_M, WIDE), tl.float32)
    if STRIP:  # such a width seldom divides N, so the last tile moves left as well
        left = tl.maximum(0, tl.minimum(left, n - TILE[1]))
        strip = tl.zeros((TILE_M, STRIP), tl.float32)
    for step in range(tl.maximum(1, tl.cdiv(k, SPLITS * TILE_K))):  # so no code is made for an empty loop
        depth = (step * SPLITS + split) * TILE_K
        a_tile = load_tile(a, batch, top, depth, TRANSPOSED[0])
        b_tile = load_tile(b, batch, depth, left, TRANSPOSED[1])
        if STRIP:  # first, so that the long products are the ones still running while the next loads start
            b_strip = load_tile(narrow_b, batch, depth, left + WIDE, TRANSPOSED[1])
            strip = tl.dot(a_tile, b_strip, strip, input_precision="tf32")
        total = tl.dot(a_tile, b_tile, total, input_precision="tf32")

    store_tile(c, bias, (batch, top, left), split, m, n, total, SPLITS)
    if STRIP:
        store_tile(c, bias, (batch, top, left + WIDE), split, m, n, strip, SPLITS)


@triton.jit(do_not_specialize=["m", "k", "count"])  # so that one build serves any number of tokens
def matmul_tma(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, narrow_b: tl.tensor_descriptor,
    c: tl.tensor_descriptor, bias: tl.tensor, m: tl.tensor, k: tl.tensor, n: tl.tensor, count: tl.tensor,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr, SPLITS: tl.constexpr,
    TRANSPOSED: tl.constexpr, SCHEDULE: tl.constexpr,
) -> None:  # fmt: skip
    """`count` is that of the tiles times their splits. `narrow_b` loads a strip, or half a tile."""
    TILE: tl.constexpr = TILE_M, TILE_N, TILE_K
    HALF: tl.constexpr = TILE_M, TILE_N // 2, TILE_K
    program, programs = tl.program_id(0), tl.num_programs(0)
    if SCHEDULE == "tiles":
        corner, split = locate(program // SPLITS, m, n, TILE_M, TILE_N), program % SPLITS
        multiply_tile(a, b, narrow_b, c, bias, corner, split, m, k, n, TILE, SPLITS, TRANSPOSED)
    else:
        whole = count // programs * programs if SCHEDULE == "halved" else count
        # Flattening lets the next tile's loads overlap this tile's stores.
        for work in tl.range(program, whole, programs, flatten=True):
            corner, split = locate(work // SPLITS, m, n, TILE_M, TILE_N), work % SPLITS
            multiply_tile(a, b, narrow_b, c, bias, corner, split, m, k, n, TILE, SPLITS, TRANSPOSED)
        if SCHEDULE == "halved" and program < 2 * (count - whole):
            batch, top, left = locate(whole + program // 2, m, n, TILE_M, TILE_N)
            half = batch, top, left + program % 2 * (TILE_N // 2)
            multiply_tile(a, narrow_b, None, c, bias, half, 0, m, k, n, HALF, 1, TRANSPOSED)
