"""Which configuration a kernel takes, given what was tuned."""

from pathlib import Path

import pytest
import torch

from kernelscope.kernel import Kernel
from kernelscope.kernels.matmul.op import BMM
from kernelscope.kernels.vector_add.op import VECTOR_ADD
from kernelscope.storage.sources import source_digest
from kernelscope.toolchain import tuned

FILE = Path(__file__)


def candidates(problem):
    blocks = [128, 256, 512]
    return [{"block": block} for block in (blocks if problem.shape[0] < 4000 else blocks[::-1])]


def choice_for(count, **changes):
    kernel = Kernel(VECTOR_ADD, print, candidates, FILE)
    problem = kernel.problem_of(*torch.empty(2, count, device="meta"))
    entry = {
        "op": "vector_add",
        "kernel": FILE.stem,
        "dtype": "fp32",
        "shape": (2048,),
        "source_sha256": source_digest(FILE),
        "versions": tuned.compiler_versions(),
        "config": {"block": 256},
        "time_us": 1,
        "search_s": 2,
    }
    tuned.save_entry(tuned.local_file(problem.target.gpu), tuned.Entry(**entry | changes))
    config, origin, _ = kernel.choice(problem)
    return config["block"], origin


@pytest.mark.parametrize(
    ("count", "changes", "expected"),
    [
        (2048, {}, (256, "tuned")),
        (2048, {"source_sha256": "older"}, (256, "borrowed")),
        (2048, {"versions": {"triton": "1.0"}}, (256, "borrowed")),
        (2048, {"source_sha256": "older", "config": {"block": 7}}, (128, "default")),
        (2048, {"dtype": "fp16"}, (128, "default")),
        (3000, {}, (256, "borrowed")),
        (16, {}, (128, "default")),
        (4096, {}, (512, "default")),  # near, but the kernel's own rule tells the two apart
    ],
)
def test_only_an_alike_neighbour_is_borrowed_from(count, changes, expected):
    assert choice_for(count, **changes) == expected


@pytest.mark.parametrize(("layout", "origin"), [("nn", "tuned"), ("nt", "borrowed")])
def test_an_entry_need_not_name_a_parameter_that_is_at_its_default(layout, origin):
    kernel = Kernel(BMM, print, candidates, FILE)
    a, b = torch.empty(2, 1, 8, 8, device="meta")
    problem = kernel.problem_of(a, b.mT if layout == "nt" else b)
    entry = tuned.Entry(
        op="bmm",
        kernel=FILE.stem,
        dtype="fp32",
        shape=problem.shape,
        config={"block": 256},
        source_sha256=source_digest(FILE),
        versions=tuned.compiler_versions(),
        time_us=1,
        search_s=2,
    )
    tuned.save_entry(tuned.local_file(problem.target.gpu), entry)
    assert kernel.choice(problem).origin == origin


@pytest.mark.parametrize(("causal", "block"), [(False, 256), (True, 512)])
def test_of_equally_near_neighbours_that_with_the_same_parameters_is_borrowed_from(causal, block):
    alike = {"op": "attention", "kernel": "", "dtype": "bf16", "shape": (2048,), "source_sha256": ""}
    alike |= {"versions": {}, "time_us": 1, "search_s": 2}
    entries = [
        (True, tuned.Entry(**alike, params=params, config={"block": size}))
        for params, size in (({"causal": False}, 256), ({"causal": True}, 512))
    ]
    choice = tuned.choose(FILE, entries, (3000,), {"causal": causal}, [{"block": n} for n in (128, 256, 512)])
    assert choice.config == {"block": block}
