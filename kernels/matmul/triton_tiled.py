import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from kernelscope.kernel import Config, Problem, kernel

from .block_tiles import Tile, fits, split_tiles, tiles, uses_descriptors, wants_b_transposed
from .op import ADDMM, BMM, unbatched
from .tiling import tile_count

BAND = tl.constexpr(8)  # rows of tiles that are walked together, so that they share B's columns in L2
STORE_PIECES = (2, 4)  # the fewer, the faster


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
def matmul_pointers(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, bias: tl.tensor, m: tl.tensor, k: tl.tensor, n: tl.tensor,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr, SPLITS: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    """For any shape, on any card. SPLITS programs take turns along a tile's K, and each stores its sum."""
    batch, top, left = locate(tl.program_id(0).to(tl.int64), m, n, TILE_M, TILE_N)
    rows, columns = top + tl.arange(0, TILE_M)[:, None], left + tl.arange(0, TILE_N)[None, :]
    split = tl.program_id(1) if SPLITS > 1 else 0
    depth = split * TILE_K + tl.arange(0, TILE_K)
    a += (batch * m + rows) * k + depth[None, :]
    b += (batch * k + depth[:, None]) * n + columns
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for done in range(0, k, SPLITS * TILE_K):
        a_tile = tl.load(a, (rows < m) & (depth[None, :] < k - done), other=0)
        b_tile = tl.load(b, (depth[:, None] < k - done) & (columns < n), other=0)
        total = tl.dot(a_tile, b_tile, total, input_precision=PRECISION)
        a += SPLITS * TILE_K
        b += SPLITS * TILE_K * tl.cast(n, tl.int64)
    c += ((batch * m + rows) * SPLITS + split) * n + columns
    tl.store(c, with_bias(total, bias, columns, n), (rows < m) & (columns < n))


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
def store_in_pieces(
    c: tl.tensor_descriptor, batch: tl.tensor, top: tl.tensor, left: tl.tensor, tile: tl.tensor
) -> None:
    """Pieces as narrow as the descriptor's block leave shared memory for another stage of loads."""
    if tile.shape[1] == c.block_shape[2]:
        c.store([batch, top, left], tile.reshape(c.block_shape))
    else:
        first, second = tl.split(tile.reshape(tile.shape[0], 2, tile.shape[1] // 2).permute(0, 2, 1))
        store_in_pieces(c, batch, top, left, first)
        store_in_pieces(c, batch, top, left + first.shape[1], second)


@triton.jit
def matmul_persistent(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tl.tensor_descriptor, bias: tl.tensor,
    m: tl.tensor, k: tl.tensor, n: tl.tensor, count: tl.tensor,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr, B_TRANSPOSED: tl.constexpr,
) -> None:  # fmt: skip
    """A program per SM, fed by the TMA. Flattening lets the next tile's loads overlap this tile's stores."""
    for tile in tl.range(tl.program_id(0), count, tl.num_programs(0), flatten=True):
        batch, top, left = locate(tile, m, n, TILE_M, TILE_N)
        total = tl.zeros((TILE_M, TILE_N), tl.float32)
        for done in range(0, k, TILE_K):
            a_tile = a.load([batch, top, done]).reshape(TILE_M, TILE_K)
            if B_TRANSPOSED:
                b_tile = b.load([batch, left, done]).reshape(TILE_N, TILE_K).T
            else:
                b_tile = b.load([batch, done, left]).reshape(TILE_K, TILE_N)
            total = tl.dot(a_tile, b_tile, total, input_precision="tf32")

        total = with_bias(total, bias, left + tl.arange(0, TILE_N)[None, :], n)
        store_in_pieces(c, batch, top, left, total.to(c.dtype))


@triton.jit
def transpose(source: tl.tensor, to: tl.tensor, k: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    batch, top, left = locate(tl.program_id(0).to(tl.int64), k, n, TILE, TILE)
    rows, columns = top + tl.arange(0, TILE)[:, None], left + tl.arange(0, TILE)[None, :]
    inside = (rows < k) & (columns < n)
    tl.store(
        to + (batch * n + columns) * k + rows,
        tl.load(source + (batch * k + rows) * n + columns, inside),
        inside,
    )


def candidates(problem: Problem) -> list[Config]:
    def config(tile: Tile) -> Config:
        sizes = {"TILE_M": tile.m, "TILE_N": tile.n, "TILE_K": tile.k_bytes // problem.itemsize}
        return sizes | {"num_warps": tile.warps, "num_stages": tile.stages}

    whole = tiles(problem, max(STORE_PIECES))
    return [config(tile) | {"SPLITS": splits} for tile, splits in split_tiles(problem)] + list(
        map(config, whole)
    )


def with_pointers(
    a: Tensor, b: Tensor, c: Tensor, bias: Tensor | None, problem: Problem, config: Config
) -> None:
    batch, m, k, n = problem.shape
    config = {"SPLITS": 1, "PRECISION": "tf32" if problem.precision.name == "tf32" else "ieee"} | config
    splits = config["SPLITS"]
    multiply = matmul_pointers[tile_count(problem, config["TILE_M"], config["TILE_N"]), splits]
    if splits == 1:
        multiply(a, b, c, bias, m, k, n, **config)
    else:
        sums = c.new_empty((batch, m, splits, n), dtype=torch.float32)
        multiply(a, b, sums, None, m, k, n, **config)
        add_splits[(batch * m * triton.cdiv(n, 512),)](sums, c, bias, n, splits, BLOCK=512)


@kernel(BMM, candidates)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    if "SPLITS" in config or not uses_descriptors(problem):
        with_pointers(a, b, c, bias, problem, config)
        return

    batch, m, k, n = problem.shape
    tile_m, tile_n, tile_k = config["TILE_M"], config["TILE_N"], config["TILE_K"]
    tile = Tile(tile_m, tile_n, tile_k * problem.itemsize, config["num_warps"], config["num_stages"])
    pieces = next((pieces for pieces in STORE_PIECES if fits(problem, tile, pieces)), max(STORE_PIECES))
    count = tile_count(problem, tile_m, tile_n)
    if transposed := wants_b_transposed(problem):
        source, b = b, torch.empty_like(b).view(batch, n, k)
        transpose[(batch * triton.cdiv(k, 64) * triton.cdiv(n, 64),)](source, b, k, n, TILE=64)
    descriptors = (
        TensorDescriptor.from_tensor(a, [1, tile_m, tile_k]),
        TensorDescriptor.from_tensor(b, [1, tile_n, tile_k] if transposed else [1, tile_k, tile_n]),
        TensorDescriptor.from_tensor(c, [1, tile_m, tile_n // pieces]),
    )
    programs = min(count, problem.target.sm_count)
    matmul_persistent[(programs,)](*descriptors, bias, m, k, n, count, B_TRANSPOSED=transposed, **config)


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)
