"""Machines that lack something: CUPTI's records, a working Helion, a newer GPU, a disassembler."""

import subprocess
import sys
import threading
from contextlib import contextmanager, nullcontext

import pytest
import torch
import triton
from arena import ON_GPU, check_cases, ignore, submission, write
from command import QUICK
from cuda.pathfinder import DynamicLibNotFoundError
from msgspec.structs import replace

import kernelscope
from kernelscope.api import jobs as api_jobs
from kernelscope.commands import checkup
from kernelscope.devices import discovery
from kernelscope.devices.cpu import Cpu, HostStopwatch
from kernelscope.errors import NoRecords
from kernelscope.stages import correctness, timing
from kernelscope.storage.journal import Journal
from kernelscope.sweep import lane
from kernelscope.sweep.planning import make_plan
from kernelscope.sweep.resume import left_to_do
from kernelscope.sweep.workers import jobs
from kernelscope.sweep.workers.failures import judge
from kernelscope.toolchain.disassembly import code_facts, sass
from kernelscope.toolchain.nvrtc import compile_file
from kernelscope.toolchain.observed import Binary

GPU = discovery.Gpu(replace(discovery.cpu().device, config_name="t4", name="T4", capability=(7, 5)), None)
SMALL = ["shape=[64]", "gate=timed_shapes", "timing.passes=2", "timing.max_rounds=3"]


class Traced(Cpu):
    """A GPU whose tracer loses all its records, or the first lap's, or none."""

    description, emulates = GPU.device, False

    def __init__(self, loses=None):
        self.loses = loses

    def free_bytes(self):
        return 1 << 24

    def wall_stopwatch(self):
        return nullcontext(HostStopwatch())

    @contextmanager
    def stopwatch(self):
        yield (watch := HostStopwatch())
        if self.loses == "all":
            raise NoRecords("CUPTI saw 0 of 4 calls")
        watch.wall_times_us = [50.0] * len(watch.times_us)
        watch.times_us = [0.0 if self.loses else 42.0] + [42.0] * (len(watch.times_us) - 1)


def measured(monkeypatch, *losses, tasks=1):
    """Each worker in turn has the next loss. Also returns the losses that no worker got to."""
    losses = list(losses)

    class Worker:
        def __init__(self, gpu, stop):
            self.backend, self.is_alive = Traced(losses.pop(0)), True

        def run(self, function, task):
            self.is_alive = False
            workload = jobs.measure(self.backend, ignore, task)
            self.is_alive = True
            return workload

        close = staticmethod(lambda: None)
        output = staticmethod(lambda key: b"")

    submission("right", "return data[0] + data[1]")
    submission("wrong", "return data[0] - data[1]")
    monkeypatch.setattr(lane, "Worker", Worker)
    (task,) = make_plan([*QUICK, *SMALL, "kernel=kernels"], {"t4": []}).tasks
    runner, journal = lane.Runner(GPU, threading.Event()), Journal.of("sweep")
    for _ in range(tasks):
        journal.commit(workload := runner.measure(task))
    assert [result.status for result in workload.results] == ["ok", "ok", "wrong"]
    assert (losses, left_to_do([task], journal)) == ([], [])
    return workload.results[1]


def test_one_lost_record_costs_a_fresh_worker_and_no_result(monkeypatch):
    result = measured(monkeypatch, "one", None)
    assert (result.case.timing, set(result.timing.samples_us)) == ("cold", {42.0})


def test_without_cupti_the_wall_clock_times_and_says_so_and_cupti_is_not_tried_again(monkeypatch):
    result = measured(monkeypatch, "all", "all", "all", tasks=2)
    assert result.case.timing == "cold_wall"
    assert result.timing.samples_us == result.timing.wall_samples_us != []
    assert any("wall clock" in flag for flag in result.flags)


@pytest.mark.parametrize(("long_call_s", "is_shared"), [(0, True), (60, False)])
def test_only_a_long_call_gives_both_of_its_times_under_the_tracer(monkeypatch, long_call_s, is_shared):
    monkeypatch.setattr(correctness, "LONG_CALL_S", long_call_s)
    (task,) = make_plan([*QUICK, *SMALL], {"t4": []}).tasks
    (result,) = jobs.measure(Traced(), ignore, task).results
    assert result.timing.rounds_us == [[42.0] * 2] * 3
    assert len(result.timing.wall_samples_us) == 6
    assert (set(result.timing.wall_samples_us) == {50.0}) == is_shared


def test_compare_falls_back_too(monkeypatch):
    monkeypatch.setattr(api_jobs, "backend_for", lambda device: Traced("all"))
    outcome = kernelscope.compare(lambda x: -x, torch.neg, (torch.randn(64),), gate="timed_shapes")
    assert [(row["status"], row["timing"]) for row in outcome.rows] == [("ok", "cold_wall")] * 2


def test_doctor_tries_the_timer_and_ncu_as_a_sweep_does(monkeypatch, tmp_path):
    port = """
        from contextlib import contextmanager
        from kernelscope.devices.cpu import Cpu, HostStopwatch
        from kernelscope.errors import NoRecords

        class backend(Cpu):
            @contextmanager
            def stopwatch(self):
                yield HostStopwatch()
                raise NoRecords("CUPTI saw 0 of 3 calls")
    """
    write("blind.py", port)
    write("ncu", '#!/bin/sh\necho "==ERROR== no such option: $*"; exit 1').chmod(0o755)
    monkeypatch.setenv("KERNELSCOPE_DEVICE", "blind")
    for variable in ("PYTHONPATH", "PATH"):
        monkeypatch.setenv(variable, str(tmp_path), prepend=":")
    timer, counters = checkup._timer(GPU), checkup._counters(GPU._replace(uuid="GPU-0"))
    assert (timer.state, timer.blocks) == ("CUPTI saw 0 of 3 calls", False)
    assert "--nvtx" in counters.state and "--section=SpeedOfLight" in counters.state and counters.fix


def test_on_a_t4_your_own_kernels_run_and_the_built_in_ones_say_why_not():
    submission("mine", "return data[0] + data[1]")
    overrides = ["op=vector_add,mm", "dtype=fp32,tf32", "framework=cuda", "kernel=kernels", *SMALL[1:]]
    tasks = make_plan(overrides, {"cpu": []}).tasks
    add, tf32 = (jobs.measure(Traced(), ignore, task).results for task in (tasks[0], tasks[-1]))
    assert [result.status for result in add] == ["ok", "unsupported", "ok"]
    assert "need sm_80" in add[1].reason
    assert {(result.status, result.reason) for result in tf32} == {("unsupported", "the T4 has no TF32")}


def test_a_broken_helion_costs_only_its_own_cases():
    write("helion.py", "raise ImportError('cannot import name IntelGPUError')")
    program = f"""if True:
        from arena import measure_cases
        import kernelscope.tuning.jobs
        print(*(r.status for r in measure_cases("op=vector_add", "dtype=fp32", *{SMALL[:2]})))
    """
    path = f"import sys; sys.path[1:1] = {sys.path}\n"
    done = subprocess.run([sys.executable, "-c", path + program], capture_output=True, text=True)
    assert done.stdout.split() in (["ok", "compiled", "ok", "error"], ["ok", "ok", "ok", "error"]), (
        done.stderr
    )


@pytest.mark.skipif(ON_GPU, reason="Triton is no interpreter here")
@pytest.mark.filterwarnings("error:Conversion of an array with ndim > 0")  # as from NumPy 2.4 on
def test_the_interpreter_runs_loops_with_a_new_numpy():
    results = check_cases("op=mm", "dtype=fp32", "framework=triton", SMALL[1])
    assert [(result.status, result.reason) for result in results] == [("ok", None)] * 2


def test_a_library_that_is_missing_or_at_fault_is_no_fault_of_the_kernel(monkeypatch):
    assert judge(DynamicLibNotFoundError('Failure finding "libnvrtc.so.13"'), None)[0] == "unsupported"
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    for version, status in (("3.5.1", "unsupported"), ("3.6.0", "error")):
        monkeypatch.setattr(triton, "__version__", version)
        assert judge(AssertionError("stride must be 16-byte aligned"), None)[0] == status


@pytest.mark.parametrize("lacking", ["NVDISASM", "CUOBJDUMP"])
def test_code_that_cannot_be_disassembled_keeps_the_facts_that_are_known(lacking, monkeypatch, tmp_path):
    source = write("copy.cu", 'extern "C" __global__ void copy(float4* x) { x[1] = x[0]; }')
    broken = write(f"tools/{lacking.lower()}", "#!/bin/sh\n[ $1 = --version ] && echo release 12.8")
    broken.chmod(0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv(f"TRITON_{lacking}_PATH", str(broken.absolute()))
    monkeypatch.setenv("PATH", str(broken.parent.absolute()), prepend=":")
    cubin, ptx = compile_file(source.absolute(), "sm_120", {})
    facts = code_facts(binary := Binary("copy", "sm_120", cubin, ptx + "mma.sync.aligned"))
    assert (facts.tensor_cores, facts.tma, facts.widest_load_bytes) == (True, False, None)
    assert bool(facts.registers) == (lacking == "NVDISASM")
    assert "No nvdisasm here knows sm_120" in sass(binary)


@pytest.mark.parametrize(("passes", "samples"), [(7, 9), (3, 6), (2, 6), (1, 3)])
def test_long_calls_keep_enough_wall_samples_for_an_interval(passes, samples, monkeypatch):
    monkeypatch.setattr(timing, "WALL_S", 0)
    overrides = ["op=vector_add", "dtype=fp32", "framework=torch", *SMALL, f"timing.passes={passes}"]
    (task,) = make_plan(overrides, {"t4": [GPU]}).tasks
    (result,) = jobs.measure(Traced(), ignore, task).results
    assert sum(map(len, result.timing.wall_rounds_us)) == samples
