"""Launches the kernels of persistent.cu, as plan.py describes."""

import math
from functools import partial

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, kernel
from kernelscope.toolchain.cuda import CudaFunction, macros

from ..common.cuda_floats import float_literal
from .op import RMS_NORM_BACKWARD
from .plan import candidates, empty_floats, grid, rows_and_width

sum_rows, walk_down, add_shares = map(
    partial(CudaFunction, __file__, "persistent.cu"), ("sum_rows", "rms_norm_backward", "add_shares")
)


@kernel(RMS_NORM_BACKWARD, candidates)
def rms_norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor, out: tuple[Tensor, Tensor], problem: Problem, config: Config
) -> None:
    (rows, width), (blocks, slabs), (dx, d_weight) = rows_and_width(problem), grid(problem, config), out
    columns, threads = config["columns"], 32 * config["warps"]
    pack = math.gcd(width, VECTOR_BYTES // problem.itemsize)  # so that every row starts aligned
    threads_per_row = max(1, threads // config["rows"])
    at_once = threads // threads_per_row
    settings = {"threads": threads, "threads_per_row": threads_per_row, "max_polls": 0, "ragged": False}
    settings |= {"pack": pack, "packs": columns // (threads_per_row * pack), "sure_packs": 0, "staged": False}
    settings |= {key: config[key] for key in ("columns", "stages", "blocks_per_sm")}
    defines = macros(problem, settings | {"width": width, "eps": float_literal(problem.param("eps"))})

    row_sums: Tensor | int = 0
    if slabs > 1:
        row_sums = empty_floats(x, rows, 2)
        sum_rows(dy, x, weight, row_sums, rows, grid=ceil_div(rows, at_once), block=threads, defines=defines)
    shares = empty_floats(x, blocks * at_once, width)
    walk_down(
        *(dy, x, weight, row_sums, dx, shares, rows),
        grid=(blocks, slabs),
        block=threads,
        shared_bytes=config["stages"] * 2 * at_once * columns * problem.itemsize,
        defines=defines,
    )
    add_shares(shares, d_weight, len(shares), grid=ceil_div(width, 8), block=(8, 32), defines=defines)
