"""Team sizes and launches for the CUDA kernels built on rows.cuh."""

import math

from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, next_power_of_2
from kernelscope.toolchain.cuda import CudaFunction, macros

LARGEST_CLUSTER = 8  # the most that every card with clusters supports
STREAMING = 0  # as `packs`: the row is not held in registers, but read twice


def candidates(problem: Problem) -> list[Config]:
    width = problem.shape[-1]
    pack = math.gcd(width, VECTOR_BYTES // problem.itemsize)  # so that every row starts aligned
    configs = []
    for packs_wanted, threads in (
        (4, 256),
        (4, 128),
        (2, 256),
        (2, 128),
        (8, 256),
        (8, 128),
        (4, 512),
        (8, 512),
    ):
        per_thread = packs_wanted * max(pack, 4)
        # Below 8 lanes a team would read less than a cache line at a time.
        team = max(next_power_of_2(ceil_div(width, per_thread)), min(8, next_power_of_2(width // pack)))
        if team <= threads * (LARGEST_CLUSTER if problem.target.has_clusters else 1):
            config = {"team": team, "threads": threads, "pack": pack, "packs": ceil_div(width, team * pack)}
            configs += [config] * (config not in configs)
    configs.sort(key=lambda config: config["team"] > config["threads"])  # a cluster's barriers cost more
    return configs or [
        {"team": size, "threads": size, "pack": pack, "packs": STREAMING} for size in (1024, 512)
    ]


def launch(function: CudaFunction, *tensors: Tensor, problem: Problem, config: Config) -> None:
    rows, width = math.prod(problem.shape[:-1]), problem.shape[-1]
    blocks = ceil_div(rows * config["team"], config["threads"])
    function(*tensors, rows, width, grid=blocks, block=config["threads"], defines=macros(problem, config))
