"""`kernelscope debug`, and the commands behind .vscode/."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from arena import submission

from kernelscope.cli import main
from kernelscope.sweep.planning import make_plan

ROOT = Path(__file__).parents[1]


def entry(file, title, **answers):
    """A launch or a task, as VS Code fills it in from the defaults and these answers."""
    content = json.loads((ROOT / ".vscode" / file).read_text())
    answers = {question["id"]: question["default"] for question in content["inputs"]} | answers
    (found,) = [item for item in content.get("tasks") or content["configurations"] if title in str(item)]
    return json.loads(re.sub(r"\$\{input:(\w+)\}", lambda asked: answers[asked[1]], json.dumps(found)))


def run(*arguments, typed=""):
    return subprocess.run([sys.executable, *arguments], input=typed, capture_output=True, text=True)


def test_a_breakpoint_in_a_triton_kernel_shows_its_values():
    launch, source = (
        entry("launch.json", "Triton"),
        ROOT / "pipeline/kernelscope/kernels/softmax/triton_online.py",
    )
    line = source.read_text().partition("weights = tl.exp")[0].count("\n") + 1
    typed = f"tbreak {source}:{line}\ncontinue\np 'columns', int(values.shape[1])\ncontinue\nquit\n"
    done = run("-m", "pdb", "-m", launch["module"], *launch["args"], typed=typed)
    assert "('columns', 256)" in done.stdout, done.stdout + done.stderr
    assert "triton/online: ok: every element of the timed shape" in done.stdout


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [("return data[0] * 2", 1, "user/mine: wrong"), ("raise KeyboardInterrupt", 130, "")],
)
def test_a_wrong_kernel_fails_and_an_interrupt_stops(body, status, said, capsys, monkeypatch):
    monkeypatch.setattr("kernelscope.commands.debug.worker_environment", lambda card: {})
    overrides = [
        "op=softmax",
        "dtype=fp32",
        "framework=torch",
        "gpu=cpu",
        f"kernel={submission('mine', body)}",
    ]
    assert main(["debug", *overrides]) == status
    printed = capsys.readouterr().out
    assert "torch/eager: ok" in printed
    assert said in printed if said else "mine" not in printed


def test_the_cuda_launch_asks_for_a_debug_build():
    *start, overrides = entry("launch.json", "cuda-gdb")["args"].split(maxsplit=3)
    assert start == ["-m", "kernelscope", "debug"]
    assert "cuda/online_debug" in [case.contender for case in make_plan(overrides.split()).cases]


def test_the_sweep_task_runs():
    task = entry(
        "tasks.json", "Run a sweep", overrides="op=softmax dtype=fp32 framework=torch gpu=cpu report=none"
    )
    done = run(*shlex.split(task["command"])[1:])
    assert (done.returncode, "torch/eager" in done.stdout) == (0, True), done.stdout + done.stderr


def test_the_profile_task_passes_a_regular_expression_on_whole():
    command = shlex.split(entry("tasks.json", "Profile", kernel="^soft(max|min).*$")["command"])
    ncu = make_plan(command[command.index("sweep") + 1 :]).settings.ncu
    assert (ncu.kernels, ncu.set, ncu.source) == ("^soft(max|min).*$", "full", True)


def test_the_manuals_breakpoint_is_on_a_statement_of_the_kernel():
    (line,) = re.findall(r"break online\.cu:(\d+)", (ROOT / "docs/debugging.md").read_text())
    source = (ROOT / "kernels/softmax/online.cu").read_text().splitlines()
    assert "write_probabilities(y, piece, RowShare" in source[int(line) - 1]
