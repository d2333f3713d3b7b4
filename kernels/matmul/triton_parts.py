"""What Triton's matrix products share, in every precision."""

import triton
import triton.language as tl

BAND = tl.constexpr(8)  # rows of tiles that are walked together, so that they share B's columns in L2


@triton.jit
def locate(
    tile: tl.tensor, m: tl.tensor, n: tl.tensor, TILE_M: tl.constexpr, TILE_N: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """A tile's batch, first row and first column."""
    down, across = tl.cdiv(m, TILE_M), tl.cdiv(n, TILE_N)
    batch, in_batch = tile // (down * across), tile % (down * across)
    band_top, in_band = in_batch // (BAND * across) * BAND, in_batch % (BAND * across)
    band_height = tl.minimum(down - band_top, BAND)
    return batch, (band_top + in_band % band_height) * TILE_M, in_band // band_height * TILE_N


@triton.jit
def with_bias(total: tl.tensor, bias: tl.tensor, columns: tl.tensor, n: tl.tensor) -> tl.tensor:
    if bias is not None:
        total += tl.load(bias + columns, columns < n).to(tl.float32)
    return total


@triton.jit
def add_splits(
    sums: tl.tensor, c: tl.tensor, bias: tl.tensor, n: tl.tensor, SPLITS: tl.constexpr, BLOCK: tl.constexpr
) -> None:
    """In a fixed order, so that results repeat, which they would not with atomic additions."""
    program, across = tl.program_id(0).to(tl.int64), tl.cdiv(n, BLOCK)
    row, columns = program // across, program % across * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for split in tl.static_range(SPLITS):
        total += tl.load(sums + (row * SPLITS + split) * n + columns, columns < n)
    tl.store(c + row * n + columns, with_bias(total, bias, columns, n), columns < n)


@triton.jit
def halves(tile: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return tl.split(tile.reshape(tile.shape[0], 2, tile.shape[1] // 2).permute(0, 2, 1))
