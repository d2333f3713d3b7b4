"""One command from sweep to report, and the bundle that carries it elsewhere."""

import re
import shutil
from pathlib import Path

import pytest
import stored
from command import kernelscope, results

from kernelscope.cli import main
from kernelscope.report.pdf import PangoMissing, to_pdf


def can_make_pdf():
    try:
        return bool(to_pdf("<p>a page</p>"))
    except PangoMissing:
        return False


def test_without_a_gpu_all_stages_run_and_only_pytorch_is_timed(tmp_path, monkeypatch):
    run = kernelscope("sweep", "op=softmax", "dtype=fp16", "gpu=cpu")
    assert run.returncode == 0, run.stdout + run.stderr
    rows = {row["framework"]: row for row in results()}
    assert {
        name: (row["status"], bool(row["time_us"]), bool(row["rel_l2_error"])) for name, row in rows.items()
    } == {
        "torch": ("ok", True, True),
        "cuda": ("compiled", False, False),
        "triton": ("ok", False, True),
        "helion": ("ok", False, True),
    }
    assert {(row["gpu"], row["timing"], row["dram_pct"]) for row in rows.values()} == {("cpu", "host", None)}
    assert "emulator" in Path("reports/latest/report.html").read_text()
    if can_make_pdf():
        assert Path("reports/latest/report.pdf").read_bytes().startswith(b"%PDF")
        assert list(
            Path("kernelscope-store").rglob(f"{stored.runs()[0][0].info.run_id}/artifacts/report.pdf")
        )
    else:
        assert "To get it, run:" in run.stderr
    assert list(Path("kernelscope-store").rglob(f"{rows['cuda']['run_id']}/artifacts/source/online.cu"))

    assert main(["export", "sweep.zip"]) == 0
    (tmp_path / "laptop").mkdir()
    monkeypatch.chdir("laptop")
    assert main(["import", "../sweep.zip", "../sweep.zip"]) == 0
    assert [row["source_sha256"] for row in results()] == [row["source_sha256"] for row in rows.values()]


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("ncu"), reason="no ncu")
@pytest.mark.xdist_group("the profiler")
def test_the_capture_holds_the_timed_call_and_nothing_else():
    run = kernelscope(
        "sweep", "op=softmax", "dtype=fp16", "shape=[4096,1024]", "framework=cuda,triton", "report=none"
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert all(row["time_us"] and row["dram_pct"] and row["sm_pct"] for row in results())
    (report,) = Path("kernelscope-store/sweeps").rglob("*.ncu-rep")
    kernels = re.findall(r'"kernel": "(.*)"', kernelscope("metrics", report, "--format", "json").stdout)
    assert len(kernels) == 3
    assert kernels[1:] == ["softmax", "softmax_resident"]


@pytest.mark.gpu
def test_sustained_and_do_bench_timing():
    arguments = ["op=vector_add", "dtype=fp16", "framework=triton", "ncu=none", "report=none"]
    run = kernelscope("sweep", *arguments, "timing=sustained,do_bench", "timing.sustained.settle_s=0.2")
    assert run.returncode == 0, run.stdout + run.stderr
    assert [(row["timing"], bool(row["speedup"]), bool(row["joules_per_call"])) for row in results()] == [
        *[("sustained", True, True)] * 2,
        *[("do_bench", True, False)] * 2,
    ]


@pytest.mark.gpu
def test_tuning_is_kept_used_and_not_repeated():
    arguments = ["op=softmax", "dtype=fp16", "shape=[4099,512]", "framework=triton,helion"]
    run = kernelscope("tune", *arguments, "--helion-seconds", "5", "--verbose")
    assert run.returncode == 0, run.stdout + run.stderr
    assert "failed" not in run.stdout
    assert "2 cases tuned" in run.stdout
    assert "0 cases tuned" in kernelscope("tune", *arguments).stdout
    assert kernelscope("sweep", *arguments, "ncu=none", "report=none").returncode == 0
    assert [(row["config_origin"], bool(row["search_s"])) for row in results()[1:]] == [("tuned", True)] * 2
