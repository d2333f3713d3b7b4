"""Tries each thing that a sweep needs from this machine."""

import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from shutil import which
from typing import NamedTuple

from kernelscope.commands import probes
from kernelscope.devices import discovery
from kernelscope.devices.discovery import Gpu
from kernelscope.errors import RecordsLost, UsageError, first_line
from kernelscope.ncu.command import NO_PERMISSION, PERMISSION_FIX
from kernelscope.ncu.tools import INSTALL, find_tool
from kernelscope.report.pdf import PangoMissing, to_pdf
from kernelscope.storage.provenance import library_versions
from kernelscope.sweep.workers.supervisor import WorkerLost
from kernelscope.tracking import Store, StoreUnavailable

OLDEST_CUDA = (12, 8)
TORCH_FOR_CUDA_12 = "2.11.0"  # the pinned release; a later one need not have a build for CUDA 12.8
ONE_KERNEL = "import torch; torch.ones(8, device='cuda').sum().item()"


class Finding(NamedTuple):
    subject: str
    state: str
    fix: str | None = None
    blocks: bool = False


def findings() -> Iterator[Finding]:
    versions = ", ".join(f"{name} {number}" for name, number in library_versions().items())
    yield Finding("Python", f"{platform.python_version()} with {versions}")
    finding, gpu = _gpu()
    yield finding
    if gpu and not discovery.port():
        yield (torch := _torch())
        gpu = None if torch.blocks else gpu
    if gpu:
        yield _timer(gpu)
    yield _helion()
    yield _nvrtc()
    yield _program(
        "C compiler", os.environ.get("CC", "gcc"), "install gcc: Triton builds its launchers with it"
    )
    yield _counters(gpu)
    yield _program(
        "compute-sanitizer", "compute-sanitizer", f"for sanitizer=, {INSTALL['compute-sanitizer']}"
    )
    yield _pdf()
    yield _store()
    if which("sbatch"):
        yield Finding("Slurm", "launcher=slurm can submit")


def _gpu() -> tuple[Finding, Gpu | None]:
    """With the one to try the rest on."""
    try:
        gpus = discovery.visible_gpus()
    except discovery.GpuTooOld as error:
        return Finding("GPU", str(error), "use a newer GPU, or gpu=cpu", blocks=True), None
    except UsageError as error:
        fix = "unset CUDA_VISIBLE_DEVICES; or install NVIDIA's driver, 570 or later (Docker needs --gpus all)"
        return Finding("GPU", str(error.__cause__ or error), fix, blocks=True), None
    if not (devices := [gpu.device for gpu in gpus]):
        return Finding("GPU", "none: kernels are emulated, and not timed", "use an NVIDIA GPU"), None
    names = [f"{d.name} (gpu={d.config_name}, {d.memory_bytes / 1e9:.0f} GB)" for d in devices]
    driver = f"driver {devices[0].driver}" if devices[0].driver else "with no NVML, so no clocks or energy"
    is_turing = (devices[0].capability or discovery.AMPERE) < discovery.AMPERE
    limit = "; your own kernels run here, and the built-in ones need sm_80" * is_turing
    return Finding("GPU", f"{', '.join(names)}, {driver}{limit}"), gpus[0]


def _torch() -> Finding:
    tried = _run(sys.executable, "-c", ONE_KERNEL)
    if tried.returncode == 0:
        return Finding("PyTorch", "runs kernels on the GPU")
    cause = tried.stdout.strip().rpartition("\n")[2]
    return Finding("PyTorch", cause, torch_fix(discovery.driver_cuda_version()), blocks=True)


def torch_fix(driver_cuda: tuple[int, int]) -> str:
    if driver_cuda < OLDEST_CUDA:
        return f"update the driver to 570 or later: this one stops at CUDA {driver_cuda[0]}.{driver_cuda[1]}"
    backend, python = "cu130" if driver_cuda >= (13, 0) else "cu128", shlex.quote(sys.executable)
    wanted = f"torch=={version('torch').partition('+')[0] if backend == 'cu130' else TORCH_FOR_CUDA_12}"
    install = f"--python {python} --reinstall-package torch --torch-backend {backend} {wanted}"
    return f"{python} -m pip install uv && {python} -m uv pip install {install}"


def _nvrtc() -> Finding:
    from kernelscope.toolchain.nvrtc import CompileError, compile_file

    source = Path(__file__).parents[1] / "kernels/vector_add/vectorized.cu"
    try:
        compile_file(source, "sm_80", {"SCALAR": "__half", "THREADS": 256})
    except (CompileError, RuntimeError) as error:
        fix = f"{shlex.quote(sys.executable)} -m pip install nvidia-cuda-nvrtc nvidia-cuda-runtime"
        return Finding("NVRTC", first_line(error), fix, blocks=True)
    return Finding("NVRTC", "compiles CUDA kernels")


def _program(subject: str, name: str, fix: str) -> Finding:
    path = find_tool(name)
    return Finding(subject, path) if path else Finding(subject, "not found", fix)


def _helion() -> Finding:
    tried = _run(sys.executable, "-c", "import helion")
    if tried.returncode == 0:
        return Finding("Helion", "imports")
    fix = f"for framework=helion, {shlex.quote(sys.executable)} -m pip install helion==1.5.0"
    return Finding("Helion", tried.stdout.strip().rpartition("\n")[2], fix)


def _timer(gpu: Gpu) -> Finding:
    try:
        return Finding("Timer", f"CUPTI times a small kernel at {probes.time_a_kernel(gpu):.1f} µs")
    except RecordsLost as lost:
        fix = "stop other profilers, or under WSL2 allow GPU counters; till then, the wall clock is used"
        return Finding("Timer", str(lost), fix)
    except (WorkerLost, UsageError) as error:
        return Finding("Timer", str(error), "mend that, or use gpu=cpu: nothing can be timed", blocks=True)


def _counters(gpu: Gpu | None) -> Finding:
    ncu = find_tool("ncu")
    if not (ncu and gpu):
        return _program("Nsight Compute", "ncu", f"for counters, {INSTALL['ncu']}")
    result = probes.capture_a_kernel(gpu)
    if result.profile:
        return Finding(
            "Nsight Compute", f"{ncu} reads {len(result.profile.kernels[0].metrics)} of our metrics"
        )
    if NO_PERMISSION in (note := str(result.profile_note)):
        return Finding("Nsight Compute", f"{NO_PERMISSION}: it may not read the counters", PERMISSION_FIX)
    return Finding("Nsight Compute", note, "use an ncu that supports this GPU and driver, or ncu=none")


def _pdf() -> Finding:
    try:
        to_pdf("<p>kernelscope</p>")
    except PangoMissing as missing:
        state, _, command = str(missing).partition(" To get it, run:")
        return Finding("PDF", state, command.strip())
    return Finding("PDF", "WeasyPrint and Pango render it")


def _store() -> Finding:
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        if os.access(Path.cwd(), os.W_OK):
            return Finding("Store", "SQLite, under this folder")
        return Finding("Store", "this folder is read-only", "run from one that you can write to", blocks=True)
    store = Store()
    try:
        store.log_pending()
    except StoreUnavailable as error:
        return Finding("Store", str(error), "start it, or unset MLFLOW_TRACKING_URI; results wait on disk")
    return Finding("Store", store.connection.name)


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
