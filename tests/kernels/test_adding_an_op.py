"""Follows docs/adding-an-op.md to the letter."""

import re
import shlex
from pathlib import Path

import pytest
from arena import check_cases, write
from command import kernelscope, results

PAGE = (Path(__file__).parents[2] / "docs" / "adding-an-op.md").read_text()
FILES = dict(re.findall(r"`(my_ops/\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture(autouse=True)
def files_of_the_page(own_working_folder):
    assert len(FILES) == 3
    for name, text in FILES.items():
        write(name, text)


def test_the_sweep_checks_the_new_op():
    (command,) = re.findall(r"```sh\nkernelscope (.*)\n```", PAGE)
    done = kernelscope(*shlex.split(command))
    assert done.returncode == 0, done.stdout + done.stderr
    rows = results()
    assert sorted((row["op"], row["dtype"], row["variant"], row["status"]) for row in rows) == [
        ("lerp", dtype, variant, "ok")
        for dtype in ("bf16", "fp16", "fp32")
        for variant in ("blocks", "eager")
    ]


def test_its_bound_rejects_a_kernel_that_ignores_the_parameter():
    name = "my_ops/kernels/lerp/triton_blocks.py"
    write(name, FILES[name].replace('problem.param("weight")', "0.25"))
    checked = check_cases(
        "ops_dir=my_ops", "op=lerp", "dtype=fp32", "shape=[99]", "op.params.weight=0.25,0.75"
    )
    verdicts = {r.case.params["weight"]: r.status for r in checked if r.case.framework == "triton"}
    assert verdicts == {0.25: "ok", 0.75: "wrong"}
