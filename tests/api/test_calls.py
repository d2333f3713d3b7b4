"""`compare` and `assert_correct` as a caller meets them: what they give, refuse and leave behind."""

import functools
import gc
import json
import os
import random
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from arena import DEVICE, ON_GPU
from torch import nn

from kernelscope import assert_correct, compare
from kernelscope.api import profiling
from kernelscope.cli import main
from kernelscope.flags import flags_restored, read_flags
from kernelscope.output.results import KEYS
from kernelscope.problems.oracle import Oracle

X = torch.randn(32, 64, generator=torch.Generator().manual_seed(0)).to(DEVICE)


def breaks(x):
    raise KeyError("oops")


@pytest.fixture(scope="module")
def outcome():
    candidates = {"<b>mine</b>": lambda x: x.clamp(min=0), "wrong": torch.abs, "breaks": breaks}
    return compare(
        candidates, torch.relu, {"whole": (X,), "half": lambda: (X[:16],)}, bytes=16384, flops=2048
    )


@pytest.mark.parametrize("damage", ["nothing", "input", "expected"])
def test_a_wrong_candidate_costs_another_fp64_run_only_if_it_did_damage(damage, monkeypatch):
    expected, expect = [], Oracle.expect
    monkeypatch.setattr(Oracle, "expect", lambda oracle: expected.append(expect(oracle)) or expected[-1])

    def wrong(x):
        spoilt = {"nothing": x.clone(), "input": x, "expected": expected[-1]["output"].values}[damage]
        spoilt[0] += 1
        return x.abs()

    compare({"right": torch.relu}, torch.relu, (X,), gate="timed_shapes")
    without_it = len(expected)
    expected.clear()
    result = compare({"wrong": wrong, "right": torch.relu}, torch.relu, (X,), gate="timed_shapes")
    statuses = {row["variant"]: row["status"] for row in result.rows}
    assert (statuses["wrong"], statuses["right"]) == ("wrong", "ok")
    assert len(expected) == without_it + (damage != "nothing")


def test_a_candidate_may_take_its_last_output_back_as_cuda_graphs_do():
    outputs = []

    def replayed(x):
        while outputs:
            storage = outputs.pop().untyped_storage()
            torch._C._set_storage_data_ptr_access_error_msg(storage._cdata, "overwritten by a later run")
        outputs.append(torch.relu(x))
        return outputs[0]

    result = compare({"replayed": replayed, "other": torch.relu}, torch.relu, (X,))
    assert {row["status"] for row in result.rows} == {"ok"}


def test_rows_are_those_of_the_results_command(outcome):
    assert not outcome.ok
    assert [(row["labels"], row["variant"], row["status"]) for row in outcome.rows] == [
        ([label], *case)
        for label in ("whole", "half")
        for case in (("eager", "ok"), ("<b>mine</b>", "ok"), ("wrong", "wrong"), ("breaks", "error"))
    ]
    _, mine, wrong, broken = outcome.rows[:4]
    assert tuple(mine) == KEYS == tuple(outcome.to_pandas().columns)
    assert mine["gbps"] == pytest.approx(16.384 / mine["time_us"])
    assert mine["speedup_low"] <= mine["speedup"] <= mine["speedup_high"] and mine["wall_verdict"]
    assert wrong["time_us"] is None
    assert broken["reason"].startswith(
        f"test_calls.py:{breaks.__code__.co_firstlineno + 1}: KeyError: 'oops'"
    )


def test_it_prints_as_a_table_and_renders_as_one(outcome):
    assert "Verdict" in str(outcome) and "user/<b>mine</b>" in str(outcome)
    assert "<table" in outcome._repr_html_() and "&lt;b&gt;mine" in outcome._repr_html_()


def test_it_writes_its_report_and_nothing_else(outcome):
    reader = pytest.importorskip("pypdf").PdfReader
    text = "".join(page.extract_text() for page in reader(outcome.report("out")).pages)
    assert "<b>mine</b>" in text and "KeyError" in text
    assert [path.name for path in Path().iterdir()] == ["out"]


def test_track_logs_a_sweep(capsys):
    tracked = compare(nn.ReLU(), torch.relu, (X,), track=True)
    assert main(["results", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out) == tracked.rows
    assert all(row["run_id"] for row in tracked.rows)


def test_any_callable_will_do():
    layer = nn.Linear(64, 8).to(DEVICE)
    candidates = {
        "closure": lambda x: x @ layer.weight.T + layer.bias,
        "partial": functools.partial(nn.functional.linear, weight=layer.weight, bias=layer.bias),
        "method": layer.forward,
        "compiled": torch.compile(layer, backend="eager"),
    }
    assert (outcome := compare(candidates, candidates["compiled"], (X,), backward=True)).ok, outcome
    assert "the reference is its fp64 run" in outcome.sweep.workloads[1].results[1].checks


@pytest.mark.parametrize("call", [compare, assert_correct])
def test_nothing_of_the_callers_changes(call):
    def unruly(x):
        torch.manual_seed(5)
        torch.backends.cudnn.benchmark, os.environ["UNRULY"] = True, "1"
        return model(x)

    model, x = nn.Sequential(nn.BatchNorm1d(64), nn.ReLU(inplace=True)).to(DEVICE), X.clone().requires_grad_()

    def state():
        tensors = [x.detach(), torch.get_rng_state(), *model.state_dict().values()]
        tensors += torch.cuda.get_rng_state_all() if ON_GPU else []
        marks = [x._version, x.grad, model[0].weight.grad, model.training, random.getstate()]
        return [t.tolist() for t in tensors], marks, read_flags(), dict(os.environ), list(Path().iterdir())

    with flags_restored():
        torch.backends.cuda.matmul.fp32_precision = "tf32"  # after which the older flag cannot be read
        before = state()
        call(unruly, model, (x,), backward=True)
        assert state() == before


def test_a_result_that_the_caller_owns_is_left_alone():
    table = functools.cache(lambda: torch.arange(64.0, device=DEVICE))
    assert compare(lambda x: (x * 2, table()), lambda x: (x + x, table()), (X,)).ok
    assert table().tolist() == list(range(64))


def test_an_answer_left_in_freed_memory_is_not_taken_for_one():
    assert compare(torch.empty_like, torch.exp, (X,)).rows[1]["status"] == "wrong"


@pytest.mark.parametrize("call", [compare, assert_correct])
def test_its_tensors_are_freed_when_it_returns(call):
    def large_ones():
        return sum(type(x) is torch.Tensor and x.numel() >= 77777 * 4 for x in gc.get_objects())

    x = torch.rand(4, 77777, device=DEVICE, requires_grad=True)
    gc.collect()
    gc.disable()
    try:
        before = large_ones()
        call(torch.exp, torch.exp, (x.detach() + 1,))
        call(torch.exp, torch.exp, (x,), backward=True)
        assert large_ones() == before
    finally:
        gc.enable()


def test_neither_imports_the_store_or_hydra():
    code = """
import sys, kernelscope
assert "torch" not in sys.modules
import torch
x = torch.randn(8, 8)
kernelscope.assert_correct(torch.relu, torch.relu, (x,))
assert not {"triton", "torch._dynamo", "pandas"} & sys.modules.keys()
print(kernelscope.compare(torch.relu, torch.relu, (x,)))
assert not {"mlflow", "hydra"} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("call", [compare, assert_correct])
def test_ctrl_c_stops_it(call):
    def interrupted(x):
        raise KeyboardInterrupt

    before = read_flags()
    with pytest.raises(KeyboardInterrupt):
        call(interrupted, torch.relu, (X,))
    assert read_flags() == before


def test_a_candidates_own_error_is_the_cause_of_the_assertion():
    with pytest.raises(AssertionError, match="breaks failed on") as raised:
        assert_correct(breaks, torch.relu, (X,))
    assert isinstance(raised.value.__cause__, KeyError)


@pytest.mark.parametrize(
    ("changes", "kind", "cause"),
    [
        ({"candidates": [torch.relu]}, TypeError, "a dict of names and callables, not list"),
        ({"candidates": {}}, ValueError, "candidates is empty"),
        ({"candidates": {"mine": X}}, TypeError, "'mine' must be callable, not Tensor"),
        ({"candidates": {1: torch.relu}}, TypeError, "name must be a string"),
        ({"reference": X}, TypeError, "reference must be callable"),
        ({"reference": breaks}, ValueError, "reference cannot be used on the inputs: KeyError"),
        ({"reference": lambda x: None}, ValueError, "nothing to check"),
        ({"reference": lambda x: SimpleNamespace(x=x)}, ValueError, "output is a SimpleNamespace; return"),
        ({"reference": lambda x: x if torch.equal(x, X) else 1 / 0}, ValueError, "draw them with a function"),
        ({"inputs": X}, TypeError, r"write \(x,\)"),
        ({"inputs": {"x": X}}, TypeError, r"inputs\['x'\] must be a tuple"),
        ({"inputs": {}}, ValueError, "no workload"),
        ({"inputs": lambda: X}, TypeError, "drawn as a tuple of arguments, not as Tensor"),
        ({"inputs": lambda: (X[: torch.randint(32, ())],)}, ValueError, "the same shapes and dtypes"),
        ({"inputs": (X.to("meta"),)}, TypeError, "argument 0 is a meta tensor"),
        ({"inputs": (X.to_sparse(),)}, TypeError, "only dense tensors"),
        ({"backward": True}, ValueError, "requires_grad=True"),
        ({"rtol": -1}, ValueError, "rtol must be finite and not negative"),
        ({"bytes": "1 GB"}, TypeError, "bytes must be a number"),
        ({"flops": {"large": 1}}, ValueError, "flops has no entry"),
        ({"gate": "none"}, ValueError, "gate must be 'awkward' or 'timed_shapes'"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(changes, kind, cause):
    with pytest.raises(kind, match=cause):
        compare(**{"candidates": torch.relu, "reference": torch.relu, "inputs": (X,)} | changes)


def test_profile_gives_counters_or_says_why_not():
    lock = threading.Lock()
    outcome = compare(
        {"sent": lambda x: x.exp(), "locked": lambda x: lock and x.exp()}, torch.exp, (X,), profile=True
    )
    if ON_GPU:
        assert [bool(row["dram_pct"]) for row in outcome.rows] == [True, True, False]
        assert "limiter: " in str(outcome) and "cannot be sent to another process" in str(outcome)
    else:
        assert str(outcome).count(": no GPU") == 3


def test_what_cannot_be_sent_to_the_profiler_is_named():
    assert profiling._save(lambda: X, Path("sent")) is None
    assert "cannot pickle '_thread.lock'" in profiling._save(threading.Lock(), Path("sent"))


def test_a_check_works_where_pytorchs_test_tools_have_locked_the_flags(monkeypatch):
    monkeypatch.setattr(torch.backends.m, "__allow_nonbracketed_mutation_flag", False)
    assert torch.backends.flags_frozen()
    with pytest.raises(AssertionError, match="is wrong"):
        assert_correct(torch.abs, torch.relu, (torch.randn(64),))
