"""What the launchers share: the operands as the tensor cores read them, and Triton's and Helion's tiles."""

from typing import NamedTuple

from torch import Tensor

from kernelscope.errors import Unsupported
from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, next_power_of_2

from .op import ADA, SLICE, padded

FEW_ROWS = 64  # up to here the product only streams B from DRAM
FEWEST_SLICES = 8  # in a share of K; with fewer, adding the shares costs more than it gains
RESULT_BYTES = 32 << 10  # of shared memory, through which a finished tile passes while the next is fetched


class Factor(NamedTuple):
    rows: Tensor  # of A, or of B's transpose: contiguous, and each a multiple of 16 bytes long
    scales: Tensor  # one for each row


def factors(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor) -> tuple[Factor, Factor]:
    """Tensor cores read fp8 only with K contiguous. Any other operand is copied."""
    left, right = (padded(x, 1, VECTOR_BYTES) for x in (a, b.mT))
    left, right = (x.view(-1).view(x.shape) for x in (left, right))  # a single row may have any stride
    return Factor(left, scale_a.contiguous().view(-1)), Factor(right, scale_b.contiguous().view(-1))


def is_swapped(problem: Problem) -> bool:
    """Hopper multiplies 64 rows at a time, but as few as 8 columns. So few tokens become the columns."""
    return problem.shape[0] <= FEW_ROWS


def tile_count(problem: Problem, config: Config) -> int:
    m, _, n = problem.shape[:: -1 if is_swapped(problem) else 1]
    return ceil_div(m, config["parts"] * config["rows"]) * ceil_div(n, config["columns"])


def candidates(problem: Problem) -> list[Config]:
    """A tile has `parts` of `rows` by `columns`. They are multiplied in turn, so that the registers need
    room for only one part's unpromoted sum. `splits` programs share the tile's K.

    A program's tensor cores idle while it promotes, so an SM wants several programs: `per_sm`.
    Their `style` is to load by "pointers" or by the "tma", or to do the latter and be "persistent".
    """
    if problem.target.capability < ADA:
        raise Unsupported("fp8 tensor cores need sm_89 or newer")
    (m, k, n), target = problem.shape, problem.target

    def config(
        parts: int, rows: int, columns: int, warps: int, per_sm: int, style: str = "pointers"
    ) -> Config:
        tile = {"parts": parts, "rows": rows, "columns": columns, "warps": warps}
        room = (target.shared_memory_bytes - (style == "persistent") * RESULT_BYTES) // per_sm
        splits = min(per_sm * target.sm_count // tile_count(problem, tile), k // (FEWEST_SLICES * SLICE))
        splits = max(1, splits) if per_sm > 1 and style == "pointers" else 1
        stages = min(6, room // ((parts * rows + columns) * SLICE))
        return tile | {"per_sm": per_sm, "style": style, "stages": stages, "splits": splits}

    def fills(tile: Config, waves: float) -> bool:
        return tile_count(problem, tile) >= waves * tile["per_sm"] * target.sm_count

    if is_swapped(problem):
        columns = max(16, next_power_of_2(m))
        small = [config(1, rows, columns, 4, per_sm) for rows, per_sm in ((64, 3), (64, 2), (128, 2))]
        return [tile for tile in small if tile["stages"] > 1]
    for_any_size = config(1, 64, 128 if target.is_hopper else 64, 4, per_sm=2)
    if not target.has_clusters or target.shared_memory_bytes < 200 << 10:
        large = config(1, 128, 128, 8, per_sm=1)
        return [large, for_any_size] if fills(large, 0.6) else [for_any_size]
    large = config(1, 128, 128, 8, per_sm=1, style="persistent")
    if n % 16:  # the narrow stores of a ragged C are slow, and would make a tile of two parts spill
        return [large, for_any_size] if fills(large, 0.6) else [for_any_size, large]
    by_tma = config(2, 64, 128, 4, per_sm=2, style="persistent"), config(1, 64, 128, 4, per_sm=3, style="tma")
    return [*(tile for tile in by_tma if fills(tile, 1.2)), for_any_size, large]
