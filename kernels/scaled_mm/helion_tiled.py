"""The fp8 product in the tiles of plan.py. Persistent programs, fed by the TMA, walk the large ones."""

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel
from kernelscope.toolchain.helion import BY_TMA, PERSISTENT, run

from ..common.helion_shares import in_shares, repeated_if_single
from ..matmul.op import has_contiguous_lines
from . import plan
from .op import SCALED_MM, SLICE
from .plan import Factor, factors, is_swapped

STYLES: dict[str, Config] = {"pointers": {}, "tma": BY_TMA, "persistent": BY_TMA | PERSISTENT}


@helion.kernel
def multiply_tiles(
    a: Tensor, scale_a: Tensor, b: Tensor, scale_b: Tensor, sums: Tensor, length: hl.constexpr
) -> None:
    """Each share of K adds `length` products of a @ b.T.

    A slice's sum is scaled as it is promoted. That costs nothing, and on Ada Triton would fold a plain
    addition into the dot.
    """
    for rows, columns, share in hl.tile([a.size(0), b.size(0), a.size(1)], block_size=[None, None, length]):
        total, row_scales = hl.zeros([rows, columns], dtype=torch.float32), scale_a[rows]
        begin, end = 0, a.size(1)  # only loops of a fixed length are flattened
        if length < a.size(1):
            begin, end = share.begin, share.end
        for depth in hl.tile(begin, end):
            of_slice = hl.dot(a[rows, depth], b[columns, depth].T, out_dtype=torch.float32)
            total += of_slice * row_scales[:, None]
        sums[share.id, rows, columns] = (total * scale_b[columns][None, :]).to(sums.dtype)


def candidates(problem: Problem) -> list[Config]:
    """Promoted by hand, a tile in two parts spills, and Helion cannot ask Triton to promote."""
    whole = [config for config in plan.candidates(problem) if config["parts"] == 1]
    return sorted(whole, key=lambda config: config["style"] == "tma")


@kernel(SCALED_MM, candidates, has_contiguous_lines)
def scaled_mm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, c: Tensor, problem: Problem, config: Config
) -> None:
    (left, right), k = factors(a, b, scale_a, scale_b), problem.shape[1]
    left, length = Factor(*map(repeated_if_single, left)), ceil_div(k, config["splits"] * SLICE) * SLICE
    settings: Config = {"block_sizes": [config["rows"], config["columns"], SLICE], "l2_groupings": [8]}
    settings |= {"num_warps": config["warps"], "num_stages": config["stages"]}
    settings |= STYLES[config["style"]]

    def multiply(sums: Tensor) -> None:
        sides = (*right, *left, sums.mT) if is_swapped(problem) else (*left, *right, sums)
        run(multiply_tiles, settings, *sides, length)

    in_shares(c, ceil_div(k, length), multiply)
