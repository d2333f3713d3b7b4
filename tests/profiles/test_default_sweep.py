"""The profile of the published default sweep, read again."""

from pathlib import Path

import pytest

from kernelscope.errors import UsageError
from kernelscope.ncu import read_profile
from kernelscope.records import KernelProfile
from kernelscope.stages.extract import extract
from kernelscope.tracking.unpack import unpacked

BUNDLE = Path(__file__).parents[2] / "reports/study/default-h100.zip"
PROMISED = {
    *("duration_ns", "dram_pct", "memory_pct", "l1_pct", "l2_pct", "sm_pct", "sm_busy_pct", "tensor_pct"),
    *("no_eligible_pct", "dram_gbps", "achieved_tflops", "fused_instructions", "non_fused_instructions"),
    *("registers_per_thread", "register_limited_blocks", "occupancy_pct"),
}


def test_every_case_has_its_kernels_and_every_kernel_has_every_counter():
    with unpacked(BUNDLE) as (journal,):
        profiles = [result.profile for workload in journal.read_workloads() for result in workload.results]
        (report,) = {profile.report for profile in profiles}
        cases = extract(journal.folder / report)
    assert cases.keys() == {profile.nvtx_range for profile in profiles}
    for kernel in (kernel for kernels in cases.values() for kernel in kernels):
        assert PROMISED - kernel.metrics.keys() == set(), kernel.kernel
        assert kernel.stalls


def test_one_case_is_picked_out_of_a_shared_report(monkeypatch):
    same_name = [KernelProfile(kernel="add", metrics={"duration_ns": ns}) for ns in (1, 2)]
    launches = list(zip(same_name, (["kernelscope-a"], ["kernelscope-b"]), strict=True))
    monkeypatch.setattr("kernelscope.ncu.files.read_launches", lambda path: launches)
    report = Path(__file__).parents[1] / "fixtures/faults/faults.ncu-rep"
    assert read_profile(report, "add", "kernelscope-b") == same_name[1:]
    with pytest.raises(UsageError, match="its ranges are: kernelscope-a, kernelscope-b"):
        read_profile(report, nvtx_range="typo")
