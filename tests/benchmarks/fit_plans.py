"""Fits the constants of the two estimates in kernels/matmul/ to plan_races.jsonl, and scores their choices.

python tests/benchmarks/fit_plans.py cuda|triton [--fit]

Each line of that file has the microseconds of one bf16 product on one GPU, under cuBLAS and under the
likelier of CUDA's tilings and Triton's plans, which are named by their fields. docs/kernels.md says how a
race is timed. The products are those that model_shapes.py draws with each seed, those of experiment=llm, and
those of experiment=peak with smaller batches. On the H100, Triton's kernels had no batches and no bias.
"""

import json
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean
from types import ModuleType
from typing import NamedTuple
from unittest.mock import patch

from kernelscope.devices.chips import CHIPS
from kernelscope.kernel import Problem
from kernelscope.kernels.common.product_tile import Tile
from kernelscope.kernels.matmul import hopper_costs, sm90_costs
from kernelscope.kernels.matmul.hopper_plans import Plan
from kernelscope.kernels.matmul.sm90_tiling import Tiling
from kernelscope.precision import PRECISIONS

FITTED, HELD_OUT = ("1", "2", "3", "llm", "peak"), ("4",)
STIFFNESS = 0.1  # races hold only what earlier constants liked, and say little about constants far from those


def tiling_ns(problem, fields):
    return partial(sm90_costs.estimated_ns, Tiling(problem, *map(int, fields)))


def plan_ns(problem, fields):
    schedule, *tile, splits = fields
    return partial(hopper_costs.estimated_ns, problem, Plan(schedule, Tile(*map(int, tile)), int(splits)))


class Estimate(NamedTuple):
    costs: ModuleType
    prepared: Callable

    @property
    def constants(self):
        return {name: value for name, value in vars(self.costs).items() if isinstance(value, float)}


ESTIMATES = {"cuda": Estimate(sm90_costs, tiling_ns), "triton": Estimate(hopper_costs, plan_ns)}


class Race(NamedTuple):
    cublas_us: float
    entries: list[tuple[Callable[[], float], float]]  # what estimates each, and its microseconds

    def estimated_and_measured_us(self):
        return [(estimate_ns() / 1e3, time) for estimate_ns, time in self.entries]


def races(language, seeds):
    for line in map(json.loads, Path(__file__).with_name("plan_races.jsonl").read_text().splitlines()):
        if line["seed"] in seeds and language in line:
            shape, params = (line.get("batch", 1), *line["shape"]), (("layout", line["layout"]),)
            problem, prepared = (
                Problem(shape, PRECISIONS["bf16"], CHIPS["h100"], params),
                ESTIMATES[language].prepared,
            )
            yield Race(
                line["cublas"], [(prepared(problem, name.split()), us) for name, us in line[language].items()]
            )


def shares_of_best(language, seeds):
    """For each race, the speed of the entry that the estimate prefers, over that of the winner."""
    found = [race.estimated_and_measured_us() for race in races(language, seeds)]
    return [min(time for _, time in pairs) / min(pairs, key=lambda pair: pair[0])[1] for pairs in found]


def loss(race):
    """What a choice that errs by 2% would lose, and a little of the faster entries' errors of estimate."""
    pairs = race.estimated_and_measured_us()
    lowest, best = map(min, zip(*pairs, strict=True))
    chances = [(lowest / estimate) ** 50 for estimate, _ in pairs]
    regret = fmean([(time / best) ** 2 - 1 for _, time in pairs], chances)
    return regret + 0.1 * sum((best / time) ** 4 * math.log(estimate / time) ** 2 for estimate, time in pairs)


def fit(language):
    from scipy.optimize import minimize

    estimate, fitted = ESTIMATES[language], list(races(language, FITTED))
    start = estimate.constants

    def scaled(logs):
        return {name: value * math.exp(log) for (name, value), log in zip(start.items(), logs, strict=True)}

    def total(logs):
        with patch.multiple(estimate.costs, **scaled(logs)):
            return sum(map(loss, fitted)) + STIFFNESS * sum(logs**2)

    found = minimize(total, [0] * len(start), method="L-BFGS-B", options={"maxiter": 50})
    return {name: float(f"{value:.3g}") for name, value in scaled(found.x).items()}


def main(language, *options):
    constants = fit(language) if "--fit" in options else ESTIMATES[language].constants
    print(constants)
    with patch.multiple(ESTIMATES[language].costs, **constants):
        for seeds in (FITTED, HELD_OUT):
            shares = shares_of_best(language, seeds)
            figures = f"{geometric_mean(shares):.3f} of the winner's speed, lowest {min(shares):.2f}"
            print(f"seeds {', '.join(seeds)}: {figures}, in {len(shares)} races")


if __name__ == "__main__":
    main(*sys.argv[1:])
