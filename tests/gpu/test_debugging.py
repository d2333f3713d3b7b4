import re
import subprocess
import sys
from pathlib import Path

import pytest
from arena import write

from kernelscope.ncu.tools import find_tool
from kernelscope.toolchain.loading import BUILT_IN
from kernelscope.tracking import Store

pytestmark = pytest.mark.gpu

SOFTMAX = ("op=softmax", "dtype=fp32", "shape=[64,256]", "gate=timed_shapes")
SWEEP = ("sweep", "report=none", "timing.max_rounds=3")
# The gate cannot see this read, whose value is never used.
STRAY_READ = """
    extern "C" __global__ void kernel(const float* a, const float* b, float* out, long long count) {
      long long i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i >= count) return;
      float next;
      asm volatile("ld.volatile.global.f32 %0, [%1];" : "=f"(next) : "l"(a + i + 1));
      out[i] = a[i] + b[i];
    }
"""


def needs(tool):
    return pytest.mark.skipif(not find_tool(tool), reason=f"no {tool}")


def kernelscope(*arguments, under=()):
    command = [*under, sys.executable, "-m", "kernelscope", *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
    return done.returncode, done.stdout


def stored_results():
    (sweep,) = Store().select("all")
    (workload,) = sweep.workloads
    return {result.case.framework: result for result in workload.results}


@needs("cuda-gdb")
def test_cuda_gdb_stops_inside_our_softmax():
    source = (BUILT_IN / "softmax" / "online.cu").read_text()
    line = source.partition("write_probabilities(y, piece, RowShare")[0].count("\n") + 1
    steps = ["set breakpoint pending on", f"break online.cu:{line}", "run", "print width", "kill"]
    debugger = [
        find_tool("cuda-gdb"),
        "--batch",
        *(word for step in steps for word in ("-ex", step)),
        "--args",
    ]
    _, output = kernelscope("debug", *SOFTMAX, "framework=cuda", "debug=true", under=debugger)
    assert re.search(rf"Breakpoint 1.*softmax<<<.*online\.cu:{line}", output, re.DOTALL), output[-4000:]
    assert "$1 = 256" in output, output[-4000:]


@needs("compute-sanitizer")
def test_memcheck_passes_our_kernel_and_reports_a_stray_read():
    case = ("op=vector_add", "dtype=fp32", "shape=[4096]", "gate=timed_shapes", "framework=cuda")
    status, output = kernelscope(
        *SWEEP, *case, f"kernel={write('stray.cu', STRAY_READ)}", "sanitizer=memcheck", "ncu=none"
    )
    assert status == 1, output
    results = stored_results()
    assert results["cuda"].status == "ok", output
    assert "compute-sanitizer's memcheck" in results["cuda"].checks
    assert results["user"].status == "error", output
    assert "Invalid __global__ read" in results["user"].reason


@needs("ncu")
@pytest.mark.xdist_group("the profiler")
def test_capture_options_reach_the_profile():
    options = ("ncu.sections=[MemoryWorkloadAnalysis]", "ncu.metrics=[lts__t_sectors.sum]", "ncu.source=true")
    status, output = kernelscope(*SWEEP, *SOFTMAX, "framework=triton", *options, "ncu.kernels=resident")
    assert status == 0, output
    if "ERR_NVGPUCTRPERM" in output:
        pytest.skip("this user may not read the GPU's counters")
    results = stored_results()
    assert results["triton"].profile, output
    (kernel,) = results["triton"].profile.kernels
    assert kernel.kernel.startswith("softmax_resident")
    assert kernel.extra["lts__t_sectors.sum"] >= 64 * 256 * 4 / 32  # the input alone
    assert "matches ncu.kernels=resident" in results["torch"].profile_note


@needs("ncu")
@pytest.mark.xdist_group("the profiler")
def test_an_unknown_metric_is_refused_before_anything_is_measured():
    status, output = kernelscope(*SWEEP, *SOFTMAX, "framework=torch", "ncu.metrics=[lts__t_sektors.sum]")
    assert status == 2, output
    assert "no metric 'lts__t_sektors.sum'" in output
    assert not list(Path().iterdir())
