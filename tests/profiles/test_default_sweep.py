"""The profile of the published default sweep, read again."""

from pathlib import Path

from kernelscope.stages.extract import extract
from kernelscope.tracking.unpack import unpacked

BUNDLE = Path(__file__).parents[2] / "reports/study/default-h100.zip"
PROMISED = {
    *("duration_ns", "dram_pct", "memory_pct", "l1_pct", "l2_pct", "sm_pct", "sm_busy_pct", "tensor_pct"),
    *("no_eligible_pct", "dram_gbps", "achieved_tflops", "fused_instructions", "non_fused_instructions"),
    *("registers_per_thread", "register_limited_blocks", "occupancy_pct"),
}


def test_every_case_has_its_kernels_and_every_kernel_has_every_counter():
    with unpacked(BUNDLE) as journals:
        (journal,) = (journal for journal in journals if not journal.read_info().overrides)
        profiles = [result.profile for workload in journal.read_workloads() for result in workload.results]
        (report,) = {profile.report for profile in profiles}
        cases = extract(journal.folder / report)
    assert cases.keys() == {profile.nvtx_range for profile in profiles}
    for kernel in (kernel for kernels in cases.values() for kernel in kernels):
        assert PROMISED - kernel.metrics.keys() == set(), kernel.kernel
        assert kernel.stalls
