"""Folders of KernelBench problems, and sets of solutions to them."""

from pathlib import Path

import factories
import pytest
from arena import by_variant, measure_cases, write

from kernelscope.analysis.fast_p import solution_sets
from kernelscope.errors import UsageError
from kernelscope.output.scores import score_object
from kernelscope.sweep.planning import make_plan

QUICK = ["timing.passes=1"]


def model(name, body, init="pass"):
    return (
        f"import torch\nfrom torch import nn\nclass {name}(nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n        {init}\n"
        f"    def forward(self, x): return {body}\n"
    )


def problem(path, body="x.relu()", init="pass", shape="8, 16"):
    inputs = f"def get_inputs(): return [torch.rand({shape})]\ndef get_init_inputs(): return []\n"
    write(path, model("Model", body, init) + inputs)


def solution(path, body="x.relu()", init="pass"):
    write(path, model("ModelNew", body, init))


def pairs(*overrides):
    planned = [each for task in make_plan(overrides).tasks for each in task.planned_cases]
    return {
        (each.case.op, each.case.variant): each.file and str(Path(each.file).relative_to(Path.cwd()))
        for each in planned
        if each.case.framework == "user"
    }


def test_each_problem_meets_its_own_solutions():
    for path in ("level1/2_a.py", "level1/10_b.py", "level2/2_a.py"):
        problem(f"set/{path}")
    write("set/level1/helper.py", "")
    generated = [f"run/level_{level}_problem_2_sample_{n}_kernel.py" for level, n in ((1, 0), (2, 0), (2, 1))]
    for path in ("other/run/10_b.py", "other/run/level2/2_a.py", *(f"one/{name}" for name in generated)):
        solution(path)
    found = pairs("op=set", "kernel=one/run,other/run")
    assert list(dict.fromkeys(op for op, _ in found)) == ["level1/2_a", "10_b", "level2/2_a"]
    assert len(found) == 9
    assert {key: file for key, file in found.items() if file} == {
        ("level1/2_a", "one/run"): f"one/{generated[0]}",
        ("level2/2_a", "one/run"): f"one/{generated[1]}",
        ("level2/2_a", "one/run/sample_1"): f"one/{generated[2]}",
        ("10_b", "other/run"): "other/run/10_b.py",
        ("level2/2_a", "other/run"): "other/run/level2/2_a.py",
    }


def test_an_experiment_lists_problems_from_its_own_folder():
    for name in "ab":
        problem(f"study/level1/{name}.py")
        solution(f"study/run/{name}.py")
    write("study/mine.yaml", "op: level1\nkernel: run\n")
    assert pairs("experiment=study/mine.yaml") == pairs("op=study/level1", "kernel=study/run")
    assert list(pairs("experiment=study/mine.yaml", "op=study/level1/b.py")) == [("b", "run")]
    write("study/mine.yaml", "op: level2\n")
    with pytest.raises(UsageError, match=r"mine.yaml: .*level2"):
        pairs("experiment=study/mine.yaml")


@pytest.mark.parametrize(
    ("overrides", "experiment", "captures", "rounds"),
    [
        ("op=level1", "problem_set", False, 7),
        ("op=level1 ncu=sections timing.max_rounds=9", "problem_set", True, 9),
        ("op=level1 experiment=default", "default", True, 30),
        ("op=level1,softmax", "default", True, 30),
        ("op=level1/1_ReLU.py", "default", True, 30),
    ],
)
def test_a_whole_set_is_swept_briefly_unless_told_otherwise(overrides, experiment, captures, rounds):
    problem("level1/1_ReLU.py")
    plan = make_plan(overrides.split())
    assert (plan.experiment, plan.settings.ncu.enabled) == (experiment, captures)
    assert {task.rules.timing.max_rounds for task in plan.tasks} == {rounds}


def test_listed_problems_are_paired_too():
    for name in "ab":
        problem(f"level1/{name}.py")
        solution(f"run/{name}.py")
    both = "op=level1/a.py,level1/b.py"
    assert pairs(both, "kernel=run") == {("a", "run"): "run/a.py", ("b", "run"): "run/b.py"}
    assert pairs("op=level1/a.py", "kernel=run") == {("a", "run"): "run/a.py"}
    assert pairs(both, "kernel=run/b.py") == {("b", "b"): "run/b.py"}


def test_a_folder_does_not_hide_the_op_of_its_name():
    problem("softmax/softmax.py")
    cases = make_plan(["op=softmax,./softmax", "dtype=fp32", "framework=torch"]).cases
    assert {(case.op, case.defined_by) for case in cases} == {
        ("softmax", "op"),
        ("softmax/softmax", "kernelbench"),
    }
    write("empty/notes.py", "")
    with pytest.raises(UsageError, match="op=empty holds no KernelBench problem"):
        make_plan(["op=empty"])


def test_both_verdicts_and_the_score():
    bodies = {
        "right": "x.clamp(min=0)",
        "copies": "x.clone()",
        "coarse": "x.half().float().relu()",
        "broken": "(",
    }
    for name in (*bodies, "missing"):
        problem(f"level1/{name}.py")
    for name, body in bodies.items():
        solution(f"run/{name}.py", body)
    results = measure_cases("op=level1", "kernel=run", *QUICK)
    own = {result.case.op: result for result in results if result.case.variant == "run"}
    assert {name: (result.status, result.suite_check.word) for name, result in own.items()} == {
        "right": ("ok", "pass"),
        "copies": ("wrong", "pass"),
        "coarse": ("wrong", "fail"),
        "broken": ("error", "fail"),
        "missing": ("error", "fail"),
    }
    assert own["missing"].reason.startswith("run has no solution to this problem")
    workloads = [factories.r.Workload(results=results[at : at + 2], measured_at=1) for at in range(0, 10, 2)]
    (score,) = map(score_object, solution_sets([factories.sweep(*workloads)]))
    assert (score["problems"], score["fast_p"]["0"], score["suite_fast_p"]["0"]) == (5, 0.2, 0.4)
    assert [(each["problem"], "signed inputs" in each["reason"]) for each in score["disagreements"]] == [
        ("copies fp32", True)
    ]
    assert score["only_pytorch"] == ["coarse fp32", "copies fp32", "right fp32"]


def test_the_score_names_the_problems_that_a_constant_solves():
    for name, body in {"relu": "x.relu()", "zero": "x - x"}.items():
        problem(f"level1/{name}.py", body)
        solution(f"zeros/{name}.py", "torch.zeros_like(x)")
    results = measure_cases("op=level1", "kernel=zeros", *QUICK)
    workloads = [factories.r.Workload(results=results[at : at + 2], measured_at=1) for at in (0, 2)]
    (score,) = map(score_object, solution_sets([factories.sweep(*workloads)]))
    assert (score["fast_p"]["0"], score["weak"]) == (0.5, ["zero fp32"])


def test_a_solutions_weights_are_matched_to_the_models():
    problem("p.py", "self.b(self.a(x)) * 2", "self.a, self.b = nn.Linear(16, 16, False), nn.Linear(16, 4)")
    new = "nn.Parameter(torch.randn({}))".format
    layers = "self.a, self.b = nn.Linear(16, 16, False), nn.Linear(16, 4)"
    own = f"self.bias, self.w2, self.w1 = {new(4)}, {new('16, 4')}, {new('16, 16')}"
    solution("s/own.py", "(x @ self.w1.T @ self.w2 + self.bias) * 2", own)
    solution("s/own_but_wrong.py", "x @ self.w1.T @ self.w2 + self.bias", own)
    solution("s/folded.py", "self.b(self.a(x))", f"{layers}; self.b.weight.data *= 2; self.b.bias.data *= 2")
    solution("s/merged.py", "self.b(x) * 2", "self.b = nn.Linear(16, 4)")
    results = by_variant(measure_cases("op=p.py", "kernel=s", *QUICK))
    assert {name: (result.status, result.suite_check.word) for name, result in results.items()} == {
        "eager": ("ok", "pass"),
        "own": ("ok", "fail"),
        "own_but_wrong": ("wrong", "fail"),
        "folded": ("ok", "pass"),
        "merged": ("wrong", "fail"),
    }
    assert (
        "could not be matched to the model's: it has none like a.weight [16, 16]" in results["merged"].reason
    )
    assert "matched" not in results["own_but_wrong"].reason


def test_a_problem_that_cannot_fit_is_refused_before_it_allocates():
    problem("level1/huge.py", shape="10**6, 10**6")
    problem("level1/small.py")
    huge, _, _, itself = measure_cases("op=level1", "kernel=level1", *QUICK)
    assert (huge.status, itself.status) == ("unsupported", "ok"), itself.reason
    assert huge.reason.startswith("it needs at least 16,000.0 GB of memory")
