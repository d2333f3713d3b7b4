"""Fits the constants of kernels/matmul/hopper_costs.py to plan_races.jsonl, and scores the plans chosen.

python tests/benchmarks/fit_plans.py [--fit]

Each line of that file has the microseconds of one bf16 product on an H100 80GB HBM3, under cuBLAS and under
the likelier plans: the median of three calls with a cold L2 cache, or the fastest where that was 10% less.
The kernels were a copy of Triton's without batches and bias. The products are the aligned ones that
model_shapes.py draws with each seed, and the shapes of experiment=llm.
"""

import json
import math
import sys
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple
from unittest.mock import patch

from kernelscope.devices.chips import CHIPS
from kernelscope.kernel import Problem
from kernelscope.kernels.common.product_tile import Tile
from kernelscope.kernels.matmul import hopper_costs
from kernelscope.kernels.matmul.hopper_costs import estimated_ns, fastest_plans
from kernelscope.kernels.matmul.hopper_plans import Plan
from kernelscope.precision import PRECISIONS

FITTED, HELD_OUT = ("1", "2", "3", "llm"), ("0", "4")
CONSTANTS = {name: value for name, value in vars(hopper_costs).items() if isinstance(value, float)}


class Race(NamedTuple):
    problem: Problem
    cublas_us: float
    times_us: dict[Plan, float]


def races(seeds):
    def plan(name):
        schedule, *tile, splits = name.split()
        return Plan(schedule, Tile(*map(int, tile)), int(splits))

    for line in map(json.loads, Path(__file__).with_name("plan_races.jsonl").read_text().splitlines()):
        if line["seed"] in seeds:
            shape, params = (1, *line["shape"]), (("layout", line["layout"]),)
            times = {plan(name): time for name, time in line["plans"].items()}
            yield Race(Problem(shape, PRECISIONS["bf16"], CHIPS["h100"], params), line["cublas"], times)


def speedups(seeds):
    """Of the default plan over cuBLAS, for each product on which that plan was raced."""
    chosen = [(race, fastest_plans(race.problem)[0]) for race in races(seeds)]
    return [race.cublas_us / race.times_us[plan] for race, plan in chosen if plan in race.times_us]


def loss(race):
    """What a choice that errs by 2% would lose, and a little of the error in the faster plans' estimates."""
    best = min(race.times_us.values())
    pairs = [(estimated_ns(race.problem, plan) / 1e3, time) for plan, time in race.times_us.items()]
    chances = [(min(pairs)[0] / estimate) ** 50 for estimate, _ in pairs]
    regret = fmean([(time / best) ** 2 - 1 for _, time in pairs], chances)
    return regret + 0.1 * sum((best / time) ** 4 * math.log(estimate / time) ** 2 for estimate, time in pairs)


def fit():
    from scipy.optimize import minimize

    fitted = list(races(FITTED))

    def scaled(logs):
        return {
            name: value * math.exp(log) for (name, value), log in zip(CONSTANTS.items(), logs, strict=True)
        }

    def total(logs):
        with patch.multiple(hopper_costs, **scaled(logs)):
            return sum(map(loss, fitted))

    found = minimize(total, [0] * len(CONSTANTS), method="L-BFGS-B", options={"maxiter": 50})
    return {name: float(f"{value:.3g}") for name, value in scaled(found.x).items()}


if __name__ == "__main__":
    constants = fit() if "--fit" in sys.argv else CONSTANTS
    print(constants)
    with patch.multiple(hopper_costs, **constants):
        for seeds in (FITTED, HELD_OUT):
            found, count = speedups(seeds), len(list(races(seeds)))
            figures = f"{geometric_mean(found):.3f} x cuBLAS, lowest {min(found):.2f}"
            print(f"seeds {', '.join(seeds)}: {figures}, on the {len(found)} of {count} with a raced default")
