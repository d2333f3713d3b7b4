"""Configurations and launches for the CUDA kernels built on rows.cuh. `team` is the threads per row."""

import math
from itertools import starmap

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, next_power_of_2
from kernelscope.toolchain.cuda import CudaFunction, macros

from .pieces import FEW_PIECES, MAX_POLLS, empty_partials, most_pieces

LARGEST_PARTIAL = 3  # floats
STREAMING = 0  # as `packs`: the row is not held in registers, but read twice
# Packs per thread and threads per block, the best first.
IN_ONE_BLOCK = ((2, 128), (4, 256), (4, 512), (8, 128), (4, 128), (2, 256), (8, 256), (8, 512))
IN_PIECES = ((8, 128), (8, 256), (8, 512), (4, 256))
FEW_SMALL_PIECES = 12  # a block of 128 threads is soon done, so waiting costs it the most
FEWEST_PACKS = 4  # a shorter ragged row would be mostly ends, and takes narrow packs that divide it
MOST_STAGED = 32  # elements for each thread
WIDEST_WHOLE_ROW = 32768  # bytes; a wider one leaves an SM too few blocks to load and store at once


def candidates(problem: Problem, is_heavy: bool = False) -> list[Config]:
    """A kernel `is_heavy` if its reduction takes so many instructions that few threads should share a row."""
    width = problem.shape[-1]
    widest = VECTOR_BYTES // problem.itemsize
    pack = widest if width >= FEWEST_PACKS * widest else math.gcd(width, widest)

    def config(packs_wanted: int, threads: int) -> Config:
        needed = ceil_div(width // pack * pack, packs_wanted * max(pack, 4))
        if needed > threads:
            per_row = ceil_div(needed, threads) * threads
        else:  # below 8 lanes a row would read less than a cache line at a time
            per_row = max(next_power_of_2(needed), min(8, next_power_of_2(width // pack)))
        return {"team": per_row, "threads": threads, "pack": pack, "packs": ceil_div(width // pack, per_row)}

    whole = [c for c in starmap(config, IN_ONE_BLOCK) if c["team"] <= c["threads"]]
    if problem.itemsize == 2 and 128 < width < next_power_of_2(width):  # with more packs each, fewer idle
        whole.sort(key=lambda c: c != (config(8, 128) if is_heavy else config(4, 256)))
    if width > 8192:  # a block of 512 threads would leave its SM too few others
        whole.sort(key=lambda c: c != config(8, 256))
    cut = [c for c in starmap(config, IN_PIECES) if 1 < c["team"] // c["threads"] <= most_pieces(problem)]
    cut.sort(
        key=lambda c: c["team"] // c["threads"] > (FEW_PIECES if c["threads"] > 128 else FEW_SMALL_PIECES)
    )
    configs = cut + whole if width * problem.itemsize > WIDEST_WHOLE_ROW else _staged(width, widest) + whole
    streaming = [{"team": size, "threads": size, "pack": pack, "packs": STREAMING} for size in (1024, 512)]
    return [c for place, c in enumerate(configs) if c not in configs[:place]] or streaming


def _staged(width: int, widest_pack: int) -> list[Config]:
    """See staged_rows.cuh."""
    teams = [team for team in (1, 2, 4) if width % widest_pack and width <= team * MOST_STAGED]
    return [
        {"team": t, "threads": 128, "pack": 1, "packs": ceil_div(width, t), "staged": True} for t in teams
    ]


def _sure_packs(width: int, config: Config) -> int:
    pack, is_in_one_block = config["pack"], config["team"] <= config["threads"]
    shortest_body = (width - pack + 1) // pack if width % pack else width // pack
    return min(config.get("packs", STREAMING), max(0, shortest_body) // config["team"]) * is_in_one_block


def launch(function: CudaFunction, *tensors: Tensor, problem: Problem, config: Config) -> None:
    rows, width = math.prod(problem.shape[:-1]), problem.shape[-1]
    blocks = ceil_div(rows * config["team"], config["threads"])
    partials = (
        empty_partials(tensors[0], blocks, LARGEST_PARTIAL) if config["team"] > config["threads"] else 0
    )
    settings = {"packs": STREAMING, "staged": False, "ragged": width % config["pack"] != 0} | config
    settings |= {"threads_per_row": settings.pop("team"), "max_polls": settings.pop("patience", MAX_POLLS)}
    defines = macros(problem, settings | {"sure_packs": _sure_packs(width, config)})
    function(*tensors, rows, width, partials, grid=blocks, block=config["threads"], defines=defines)
