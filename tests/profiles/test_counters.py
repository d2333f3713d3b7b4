import pytest

from kernelscope.ncu.derive import is_used, kernel_profile, rule_results
from kernelscope.ncu.metrics import CAPTURE_METRICS, total
from kernelscope.records import KernelProfile

MILLISECOND = {"gpu__time_duration.sum": 1e6}
FFMA = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
TENSOR_PIPE = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"


def metrics(counters):
    assert all(map(is_used, counters))
    return kernel_profile("k", {**MILLISECOND, **counters}, [], {}).metrics


def test_every_captured_metric_is_read():
    assert all(is_used(name) for name in CAPTURE_METRICS if not name.startswith("regex:"))


def test_rates_of_the_roofline_section_become_counts():
    found = metrics({f"{FFMA}.per_cycle_elapsed": 500, "smsp__cycles_elapsed.avg.per_second": 2e9})
    assert (found["fused_instructions"], found["achieved_tflops"]) == pytest.approx((1e9, 2))


def test_tensor_work_is_counted_once_however_it_is_split():
    found = metrics(
        {
            "sm__ops_path_tensor_src_fp16.sum": 5e11,
            "sm__ops_path_tensor_op_hgmma_src_fp16_sparsity_off.sum": 4e11,
            "sm__ops_path_tensor_op_hmma_src_fp16_dst_fp32_sparsity_off.sum": 1e11,
            "sm__ops_path_tensor_src_bf16_dst_fp32.sum": 1e11,
            FFMA: 1e9,
        }
    )
    assert found["achieved_tflops"] == pytest.approx(602)


def test_no_rate_is_given_where_tensor_work_went_uncounted():
    assert "achieved_tflops" not in metrics({FFMA: 1e6, TENSOR_PIPE: 87})


@pytest.mark.parametrize("infix", ["", "_op"])
def test_dram_traffic_needs_both_directions(infix):
    read = {f"dram__bytes{infix}_read.sum": 2e9}
    assert "dram_gbps" not in metrics(read)
    assert metrics({**read, f"dram__bytes{infix}_write.sum": 1e9})["dram_gbps"] == pytest.approx(3000)


def test_rule_links_become_plain_text():
    [rule] = rule_results(
        "R", "See @section:Occupancy:Occupancy@ and @url:the guide:https://example.com@.", 5
    )
    assert rule.message == "See Occupancy and the guide."


def test_total_sums_counts_and_weights_rates_by_duration():
    short = {"duration_ns": 100, "dram_pct": 10, "dram_bytes": 5, "registers_per_thread": 200, "sm_pct": 50}
    long = {"duration_ns": 300, "dram_pct": 90, "dram_bytes": 7, "registers_per_thread": 32}
    whole = total(
        [
            KernelProfile(kernel="a", metrics=short, stalls={"wait": 40}, extra={"x.sum": 1, "y.pct": 0}),
            KernelProfile(kernel="b", metrics=long, stalls={"wait": 0}, extra={"x.sum": 2, "y.pct": 8}),
        ]
    )
    assert whole.metrics == {"duration_ns": 400, "dram_pct": 70, "dram_bytes": 12, "registers_per_thread": 32}
    assert (whole.stalls, whole.extra) == ({"wait": 10}, {"x.sum": 3, "y.pct": 6})


def test_total_gives_no_rate_without_durations():
    assert total([KernelProfile(kernel=name, metrics={"dram_pct": 10}) for name in "ab"]).metrics == {}
