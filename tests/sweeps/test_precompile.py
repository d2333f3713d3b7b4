"""Compiling ahead, and the time that a result records for it."""

import os
import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest
import torch
import triton
from arena import ignore
from command import QUICK
from torch._inductor.fx_passes import pad_mm
from torch._inductor.runtime.benchmarking import benchmarker
from torch._inductor.runtime.cache_dir_utils import triton_cache_dir
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

from kernelscope.devices import discovery, open_backend
from kernelscope.devices.target import assumed_target
from kernelscope.errors import UsageError
from kernelscope.storage.journal import Journal
from kernelscope.sweep import compiled, precompile
from kernelscope.sweep.local import run_on_gpus
from kernelscope.sweep.planning import make_plan
from kernelscope.sweep.workers import jobs
from kernelscope.sweep.workers.supervisor import worker_environment
from kernelscope.toolchain.offline import compiling_for


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def cuda_plan():
    return make_plan([*QUICK, "gpu=cpu", "framework=cuda", "gate=timed_shapes"])


def test_the_job_reports_a_time_only_where_it_built_code(monkeypatch):
    monkeypatch.setattr(jobs, "_when_there_is_room", lambda arena, probe: arena.empty_tensors(probe, "meta"))
    (task,) = cuda_plan().tasks
    with compiling_for(assumed_target()):
        library, kernel = (
            jobs.precompile(open_backend("cpu"), ignore, task.only(e)) for e in task.planned_cases
        )
    assert library is None
    assert kernel > 0


def test_inductor_races_its_configurations_only_where_it_has_the_gpu_to_itself(monkeypatch):
    compiles, launches = [], []

    def compile_(eager, **options):
        compiles.append(eager)
        return lambda *inputs: CachingAutotuner.run(None, stream=0) or eager(*inputs)

    monkeypatch.setattr(torch, "compile", compile_)
    monkeypatch.setattr(CachingAutotuner, "run", lambda *arguments, stream: launches.append(stream))
    (task,) = make_plan([*QUICK, "gpu=cpu", "framework=torch_compile", "gate=timed_shapes"]).tasks
    jobs.precompile(open_backend("cpu"), ignore, task.only(task.planned_cases[1]))
    assert compiles
    assert not launches
    jobs.measure(open_backend("cpu"), ignore, task)
    assert launches


@pytest.mark.parametrize("variable", [None, "TRITON_HOME", "TRITON_CACHE_DIR"])
def test_inductor_leaves_a_worker_with_the_cache_that_triton_would_choose(monkeypatch, tmp_path, variable):
    monkeypatch.delenv("TRITON_CACHE_DIR", raising=False)
    if variable:
        monkeypatch.setenv(variable, str(tmp_path))
    tritons = triton.knobs.cache.dir
    monkeypatch.setenv("TRITON_CACHE_DIR", worker_environment(discovery.cpu())["TRITON_CACHE_DIR"])
    assert triton_cache_dir(0) == tritons


@pytest.mark.parametrize("seconds", [1.25, None])
def test_a_result_has_the_time_that_was_noted_for_its_case(seconds):
    plan, journal = cuda_plan(), Journal.of("test")
    (task,) = plan.tasks
    compiled.note(task.only(task.planned_cases[1]), seconds)
    run_on_gpus([discovery.cpu()], [(task, None)], plan.settings, journal, threading.Event(), ignore)
    (workload,) = journal.read_workloads()
    assert [result.build.compile_s for result in workload.results] == [None, seconds]


def test_helion_keeps_the_tma_for_a_second_configuration_after_the_firsts_tensors_are_gone():
    script = """
import gc, torch
from kernelscope.devices.chips import CHIPS
from kernelscope.kernels.matmul.helion_tiled import mm
from kernelscope.toolchain.offline import compiling_for
for choice in range(2):
    a, b, c = (torch.empty(2048, 2048, device="meta", dtype=torch.bfloat16) for _ in range(3))
    with compiling_for(CHIPS["h100"]) as binaries:
        problem = mm.problem_of(a, b)
        mm.launch(a, b, c, problem, mm.candidates(problem)[choice])
    assert "cp.async.bulk.tensor" in binaries[0].ptx, choice
    gc.collect()
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"TRITON_INTERPRET": "0"}, check=True)


def test_whether_to_pad_a_product_is_not_decided_while_compiling_ahead(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    for as_on_a_gpu in ("check_device", "has_triton", "is_mm_compute_bound"):
        monkeypatch.setattr(pad_mm, as_on_a_gpu, lambda *arguments: True)
    monkeypatch.setattr(pad_mm, "get_pad_cache", Mock(return_value=Mock(lookup=lambda key: None)))
    monkeypatch.setattr(benchmarker, "benchmark_gpu", race := Mock(return_value=1.0))
    overrides = ["op=mm", "shape=[65,65,65]", "dtype=bf16", "framework=torch_compile", "gate=timed_shapes"]
    (task,), told = make_plan([*overrides, "gpu=cpu"]).tasks, Mock()
    jobs.precompile(open_backend("cpu"), told, task.only(task.planned_cases[1]))
    result = told.call_args.args[0].result
    assert (result.status, result.reason) == ("unsupported", "a race needs the GPU to itself")
    race.assert_not_called()
    pad_mm.get_pad_cache().set_value.assert_not_called()


def test_a_worker_for_which_the_gpu_has_no_room_leaves_its_share_to_the_others(monkeypatch):
    crowded_out, working = Mock(), Mock()
    crowded_out.worker.run.side_effect = UsageError("CUDA error: out of memory")
    working.worker.run.return_value = 1.5
    monkeypatch.setattr(precompile, "Runner", Mock(side_effect=[crowded_out, working]))
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(3))
    gpu = Mock(uuid="GPU-0", device=Mock(memory_bytes=80 << 30))
    tasks = make_plan(["op=vector_add", "dtype=fp16,fp32", "gpu=cpu"]).tasks
    precompile.precompile(gpu, tasks, threading.Event())
    assert working.worker.run.call_count + crowded_out.worker.run.call_count == 6
    assert crowded_out.worker.run.call_count <= 1
