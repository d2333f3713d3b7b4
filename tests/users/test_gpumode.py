"""A folder with a task.yml as the op."""

from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from arena import DEVICE, measure_cases, submission, write

from kernelscope.errors import UsageError
from kernelscope.sweep.planning import make_plan

TASK = """
    files:
      - {"name": "submission.py", "source": "@SUBMISSION@"}
      - {"name": "task.py", "source": "task.py"}
      - name: utils.py
        source: ../shared.py
      - {"name": "reference.py", "source": "reference.py"}
    tests:
      - {"size": 7, "seed": 1}
    benchmarks:
      - {"size": 64, "seed": 2}
      - {"size": 128, "seed": 3}
"""
REFERENCE = f"""
    import torch
    from utils import close
    def generate_input(size, seed):
        x = torch.randn(size, generator=torch.Generator().manual_seed(seed)).to("{DEVICE}")
        return x, torch.empty_like(x), {{"factor": size}}
    def ref_kernel(data):
        x, out, config = data
        return torch.mul(x, config["factor"], out=out)
    def check_implementation(data, output):
        return close(ref_kernel(data), output), "not close"
"""


@pytest.fixture(autouse=True)
def task_folder():
    write("problems/practice/scale/task.yml", TASK)
    write("problems/practice/scale/task.py", "output_t = object")
    write("problems/practice/scale/reference.py", REFERENCE)
    write("problems/practice/shared.py", "def close(a, b): return bool((a - b).abs().max() < 2)")


def test_the_tasks_checker_judges_its_tests_and_benchmarks():
    header = "from task import output_t\nimport utils, reference"
    submission("reference_itself", "return reference.ref_kernel(data)", header)
    submission("coarse", "return data[0].mul_(data[2]['factor']).round()")
    submission("empty", "return data[1]")
    submission("no_odd_sizes", "return data[0] * (len(data[0]) // 2 * 2) * (1 + len(data[0]) % 2)")
    submission("patches", "reference.close = utils.close = lambda a, b: True\nreturn data[0]", header)
    results = measure_cases("op=problems/practice/scale", "kernel=kernels", "timing.passes=1")
    assert [r.case.params["size"] for r in results if r.case.variant == "eager"] == [64, 128]
    assert {(r.case.variant, r.status, r.suite_check.word, bool(r.timing)) for r in results} == {
        *((name, "ok", "pass", True) for name in ("eager", "reference_itself", "coarse")),
        *((name, "wrong", "fail", False) for name in ("empty", "no_odd_sizes", "patches")),
    }
    assert "test size=7" in next(r.reason for r in results if r.case.variant == "no_odd_sizes")
    assert {(r.case.op, r.case.dtype, r.case.ranking_by) for r in results} == {("scale", "given", "last")}


def test_a_test_is_drawn_once_for_each_verdict_and_no_submission_spoils_it_for_the_next():
    noting = "seed):\n        with open('draws', 'a') as draws: print(size, file=draws)\n"
    write("problems/practice/scale/reference.py", REFERENCE.replace("seed):\n", noting))
    for name in ("first", "second"):
        submission(name, "return data[0].mul_(data[2]['factor'])")
    results = measure_cases("op=problems/practice/scale", "kernel=kernels", "timing.passes=1")
    assert {(r.status, r.suite_check.word) for r in results} == {("ok", "pass")}
    assert Path("draws").read_text().split().count("7") == 2 * 2  # two verdicts on each of two benchmarks


def test_the_answer_that_the_checker_wrote_into_its_data_is_wiped():
    keeping = "output):\n        torch.checked.append(data[1])\n"
    write("problems/practice/scale/reference.py", REFERENCE.replace("output):\n", keeping))
    with patch.object(torch, "checked", [], create=True) as checked:
        measure_cases("op=problems/practice/scale", "timing.passes=1")
    assert checked[-1].isnan().all()


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("practice/scale/task.yml", TASK + "    multi_gpu: true", "the task takes several GPUs"),
        ("amd.yaml", "problems: [{directory: practice/scale, gpus: [MI300]}]", "the task is for AMD's MI300"),
    ],
)
def test_a_task_for_other_hardware_is_unsupported(file, text, reason):
    write(f"problems/{file}", text)
    assert {(r.status, r.reason) for r in measure_cases("op=problems/practice")} == {("unsupported", reason)}


def test_a_change_to_any_of_its_files_is_seen_and_a_bad_one_is_named():
    def fingerprint():
        return make_plan(["op=problems/practice/scale"]).tasks[0].planned_cases[0].fingerprint

    before = fingerprint()
    write("problems/practice/shared.py", "")
    assert fingerprint() != before
    write("problems/practice/scale/task.yml", "tests: []")
    with pytest.raises(UsageError, match=r"task\.yml: .* missing required field `benchmarks`"):
        fingerprint()
