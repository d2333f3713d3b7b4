"""Several cards and the profiler's failures, with the CPU standing in for each card."""

import os
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from arena import submission, write
from command import QUICK

from kernelscope.devices import discovery
from kernelscope.storage.journal import Journal
from kernelscope.sweep import local
from kernelscope.sweep.local import run_on_gpus
from kernelscope.sweep.planning import make_plan
from kernelscope.sweep.workers.supervisor import Worker

# Stands in for ncu: it notes that it was started, does what the test asks, and runs the program.
FAKE_NCU = """#!/bin/sh
[ "$1" = --help ] && exit
echo "$@" >> ncu_calls
{action}
while [ "${{1#--}}" != "$1" ]; do
  case "$1" in --export=*) export REPORT="${{1#--export=}}";; esac; shift
done
PROFILING=1 exec "$@"
"""


@pytest.fixture(autouse=True)
def no_precompiling(monkeypatch):
    monkeypatch.setattr(local, "precompile", lambda *arguments: None)


def run(cards, *overrides):
    plan = make_plan([*QUICK, "gpu=cpu", "kernel=kernels", "gate=timed_shapes", *overrides])
    journal = Journal.of("test")
    named = [discovery.Gpu(discovery.cpu().device, f"GPU-test-{os.getpid()}-{n}") for n in range(cards)]
    run_on_gpus(
        named,
        [(task, None) for task in plan.tasks],
        plan.settings,
        journal,
        threading.Event(),
        lambda w: None,
    )
    workloads = journal.read_workloads()
    assert all(workload.final for workload in workloads)
    return [result for workload in workloads for result in workload.results]


def install_ncu(monkeypatch, action=""):
    Path("bin").mkdir()
    Path("bin/ncu").write_text(FAKE_NCU.format(action=action))
    Path("bin/ncu").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


def test_each_card_has_one_worker_and_no_workload_is_split():
    body = """
        with open("calls", "a") as log:
            print(data[0].numel(), os.environ["CUDA_VISIBLE_DEVICES"], os.getpid(), file=log)
        while len({line.split()[1] for line in open("calls")}) < 2:
            time.sleep(0.05)
        return data[0] + data[1]
    """
    submission("mine", body, "import os, time")
    assert [result.status for result in run(2, "shape=range(1,7)")] == ["ok"] * 12
    calls = {tuple(line.split()) for line in Path("calls").read_text().splitlines()}
    assert len(calls) == 6
    assert len({(card, process) for _, card, process in calls}) == 2


def test_a_lack_of_permission_is_met_once_and_explained(monkeypatch):
    submission("mine", "return data[0] + data[1]")
    install_ncu(monkeypatch, "echo '==ERROR== ERR_NVGPUCTRPERM - The user does not have permission'; exit 1")
    results = run(1, "ncu=sections", "ncu.cases_per_report=2", "shape=range(1,4)")
    (call,) = Path("ncu_calls").read_text().splitlines()
    assert "--clock-control=none" in call
    assert all(r.timing and "NVreg_RestrictProfilingToAdminUsers=0" in r.profile_note for r in results)


@pytest.mark.parametrize(
    ("first_time", "starts"), [("", 1), ("[ -e died ] || { touch died; exit 1; }", 2)], ids=["lives", "dies"]
)
def test_a_profiler_that_started_during_compiling_is_used_if_it_lives(monkeypatch, first_time, starts):
    monkeypatch.setattr(local, "precompile", lambda gpu, tasks, stop, meanwhile: meanwhile())
    submission("mine", "assert os.path.exists('ncu_calls')\nreturn data[0] + data[1]", "import os")
    install_ncu(monkeypatch, first_time)
    results = run(1, "ncu=sections", "shape=[8]")
    assert len(Path("ncu_calls").read_text().splitlines()) == starts
    assert all("under the profiler" in result.profile_note for result in results)  # which a CPU lacks


def test_a_worker_that_starts_early_opens_its_device_only_for_a_job(monkeypatch):
    write(
        "watching.py",
        """
        from pathlib import Path
        from kernelscope.devices import cpu

        backend = cpu.backend
        cpu.backend = lambda: (Path("opened").touch(), backend())[1]
        Path("imported").touch()
        """,
    )
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    with closing(Worker(discovery.cpu(), threading.Event(), early_imports=["watching"])) as worker:
        while worker.is_alive and not Path("imported").exists():
            time.sleep(0.05)
        time.sleep(0.5)
        assert not Path("opened").exists()
        worker.run("kernelscope.sweep.workers.jobs:import_modules", [])
        assert Path("opened").exists()


def test_the_profilers_caps_cost_only_the_counters(monkeypatch):
    when_profiled = "if 'PROFILING' in os.environ:\n    {}\nreturn data[0] + data[1]"
    submission("hangs", when_profiled.format("time.sleep(1000)"), "import os, time")
    bloat = "open(os.environ['REPORT'], 'wb').truncate(2_000_000); time.sleep(1000)"
    submission("bloats", when_profiled.format(bloat), "import os, time")
    install_ncu(monkeypatch)
    results = run(1, "ncu=sections", "ncu.max_mb=1", "compile_timeout_s=3", "shape=[8]")
    notes = {result.case.variant: result.profile_note for result in results if result.timing}
    assert "grew past 1 MB" in notes["bloats"]
    assert "no answer within 3 s" in notes["hangs"]


def test_only_the_chosen_labels_are_captured(monkeypatch):
    submission("mine", "return data[0] + data[1]")
    install_ncu(monkeypatch)
    workloads = "[{op:[vector_add],shapes:[[8]],labels:[A,B]},{op:[vector_add],shapes:[[9]],labels:[C]}]"
    results = run(
        1, "ncu=sections", "ncu.labels=[B]", f"+experiment.workloads={workloads}", "experiment.op=[]"
    )
    notes = {result.case.shape: result.profile_note for result in results}
    assert "under the profiler" in notes[8,]  # which a CPU lacks
    assert notes[9,] == "its label is not among ncu.labels"
