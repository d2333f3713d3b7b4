"""The sections that only some sweeps have."""

import re

import factories as f
import pytest
import report_factories as made
from msgspec.structs import replace
from report_factories import section_text

from kernelscope import records as r

pytestmark = pytest.mark.usefixtures("without_figures")


def test_precision_compares_a_framework_with_itself_on_the_same_shape():
    sweep = f.sweep(
        f.workload({"torch": 1000.0, "cuda": 1200.0}, dtype="fp32"),
        f.workload({"torch": 500.0, "cuda": 400.0}, dtype="fp16"),
        f.workload({"torch": 9000.0, "cuda": 9000.0}, dtype="fp16", shape=(7,)),
    )
    assert "fp16 runs at 2.00× to 3.00× (error 2.0e-4)" in section_text(sweep, "Precision")


def test_precision_shows_that_frameworks_differ_in_error():
    full, narrow = (f.workload({"torch": 900.0, "triton": 900.0}, dtype=dtype) for dtype in ("fp32", "tf32"))
    narrow.results[1].accuracy = replace(f.ACCURACY, rel_l2_error=8e-4)
    assert "(error 2.0e-4 to 8.0e-4)" in section_text(f.sweep(full, narrow), "Precision")


def test_the_ladder_names_the_counter_that_each_step_moved():
    ladder = made.ladder(
        {"tiled": 300.0, "naive": 900.0, "blocktile_2d": 600.0},
        global_sectors=[1e6, 8e6, 1e6],
        instructions=[4e6, 5e6, 12e6],
    )
    text = section_text(f.sweep(ladder), "The GEMM ladder")
    assert "The step to tiled gains the most, 3.00×. Going to blocktile_2d loses time." in text
    assert text.index("Global sectors ÷8.00") < text.index("Executed instructions ×3.00")


def test_beating_default_cublas_is_not_beating_tuned_cublas():
    sweep = f.sweep(f.workload({"torch": 1000.0, "cublaslt": 400.0, "triton": 500.0}, op="mm"))
    text = section_text(sweep, "Against default and tuned cuBLAS")
    assert "Triton is faster than default cuBLAS, at 2.00× its speed" in text
    assert "It is slower than tuned cuBLASLt, at 0.80× its speed" in text


def test_the_best_language_is_chosen_for_each_workload_and_short_calls_get_a_warning():
    tiny = r.Work(bytes=1, flops=1, multiplies_matrices=True)
    times = [{"cuda": 5.0, "triton": 20.0}, {"cuda": 20.0, "triton": 5.0}]  # a launch takes 12 µs
    workloads = [
        f.workload({"torch": 20.0, "cublaslt": 10.0, **own}, tiny, op="mm", shape=(m, 8, 8))
        for m, own in enumerate(times, start=1)
    ]
    text = section_text(f.sweep(*workloads), "Against default and tuned cuBLAS")
    assert "the best of CUDA and Triton is faster than tuned cuBLASLt, at 2.00× its speed" in text
    assert "On 2 workloads a call takes the host longer to launch" in text


def test_two_gpus_are_compared_on_what_both_ran():
    h100 = f.workload({"torch": 750.0}, gpu="h100")
    h100.environment = replace(f.ENVIRONMENT, device=made.H100)
    sweep = f.sweep(h100, f.workload({"torch": 500.0}), f.workload({"torch": 9000.0}, shape=(7,)))
    text = section_text(sweep, "H200 against H100")
    assert "On the 1 workload that both ran" in text
    assert "at 1.50× the speed of H100" in text
    assert "1.43× the peak DRAM bandwidth" in text


def test_two_gpus_are_compared_apart_on_thin_and_on_square_products():
    def product(m, time_us, gpu):
        shape = (m, 4096, 4096)
        work = made.work_of("mm", "fp16", shape)
        return f.workload({"torch": time_us}, work, op="mm", dtype="fp16", shape=shape, gpu=gpu)

    runs = [(1, 70.0, "h100"), (1, 50.0, "h200"), (4096, 200.0, "h100"), (4096, 200.0, "h200")]
    text = section_text(f.sweep(*(product(*run) for run in runs)), "H200 against H100")
    assert "memory-bound matrix products at 1.40× and compute-bound matrix products at 1.00×" in text


@pytest.mark.parametrize(
    ("ops", "kept"),
    [(3, ["H100", "H100 (sustained)", "H200"]), (5, ["H100", "H200"]), (6, ["H100"])],
)
def test_of_too_many_sections_a_timing_mode_goes_before_a_gpu(ops, kept):
    settings = [("h100", "cold"), ("h100", "sustained"), ("h200", "cold")]
    runs = [
        f.workload({"torch": 600.0}, op=f"op{index}", gpu=gpu, timing=timing)
        for index in range(ops)
        for gpu, timing in settings
    ]
    (section,) = (s for s in made.compose(f.sweep(*runs)).sections if s.title == "Results by operation")
    assert [part.title for part in section.blocks] == [
        f"op{i} on {name}" for i in range(ops) for name in kept
    ]


def test_two_gpus_are_compared_only_where_they_ran_the_same_kernel():
    h100 = f.workload({"torch": 750.0, "cuda": 750.0, "triton": 5000.0}, gpu="h100")
    for result in h100.results[::2]:  # PyTorch's digest is the op's, which its kernel does not depend on
        result.build = r.Build(source_sha256="0" * 64)
    h200 = f.workload({"torch": 500.0, "cuda": 500.0, "triton": 500.0})
    text = section_text(f.sweep(h100, h200), "H200 against H100")
    assert "at 1.50× the speed of H100, in the geometric mean for PyTorch and CUDA" in text
    assert "different source: 1 pair of cases" in text


def test_the_first_page_is_of_the_gpu_that_ran_the_featured_ops_most():
    catalog = [f.workload({"torch": 600.0}, op=f"op{index}", gpu="h100") for index in range(12)]
    study = [made.measured("softmax", "fp16", (size,)) for size in (1 << 28, 1 << 29)]
    assert "Highlights on H200" in made.compose(f.sweep(*catalog, *study)).highlight.caption


def test_compile_time_is_that_of_the_shape_that_missed_the_cache():
    workloads = [f.workload({"torch": 600.0, "cuda": 500.0}, shape=(size,)) for size in (1, 2, 3)]
    for workload, seconds in zip(workloads, (0.001, 2.5, 0.002), strict=True):
        workload.results[1].build.compile_s = seconds
    assert "longest – 2.50 s" in section_text(f.sweep(*workloads), "What each language costs")


def energy_text(*readings, **fields):
    workload = f.workload({"torch": 500.0, "cuda": 400.0, "triton": 400.0}, timing="sustained")
    for result, own in zip(workload.results, readings, strict=True):
        kept = own if len(own) > 1 else []  # older records have the one figure alone
        result.timing = replace(result.timing, joules_per_call=own[0], joules_readings=kept, **fields)
    return section_text(f.sweep(workload), "Energy per call")


def test_energy_differs_only_beyond_its_intervals():
    steady, unsteady = [0.216] * 6, [0.216] * 5 + [0.201]
    text = energy_text([0.3] * 6, [0.2] * 6, unsteady)
    assert "the least is taken by CUDA and Triton, and PyTorch takes 1.50× as much." in text
    assert "95% interval 0.300–0.300 0.200–0.200 0.201–0.216" in text
    assert "taken by CUDA, and" in energy_text([0.3] * 6, [0.2] * 6, steady)
    single = energy_text([0.3], [0.2], [0.216])
    assert "taken by CUDA and Triton" in single
    assert "95% interval" not in single


@pytest.mark.parametrize(("watts", "shown"), [(650.0, "650 W"), (717.0, "at the limit")])
def test_no_power_is_above_the_gpus_limit(watts, shown):
    text = energy_text([0.3], [0.3], [0.3], mean_power_w=watts, conditions=r.Conditions(power_limit_w=700.0))
    assert f"mean power {shown}" in text
    assert "717" not in text


def test_lines_of_code_leave_out_comments_and_blank_lines():
    sweep = f.sweep(made.measured("vector_add", "fp16", (1 << 28,), frameworks=("torch", "cuda", "triton")))
    assert "2 in Triton and 3 in CUDA" in section_text(sweep, "What each language costs")


def test_the_leaderboard_ranks_and_cites_techniques():
    workload = f.workload({"torch": 500.0, "triton": 400.0, "cuda": "wrong"})
    made.with_sources(workload.results[1], "files/2/add.py")
    text = section_text(f.sweep(workload), "Leaderboards")
    assert text.index("1 Triton vectorized 400 µs") < text.index("2 PyTorch eager 500 µs")
    assert "wrong on vector_add" in text
    assert "warps (add.py:4)" in text


def test_a_changed_file_is_set_against_its_revision_in_an_earlier_sweep():
    def sweep(name, path, time_us, measured_at):
        workload = f.workload({"torch": 500.0, "user": time_us}, measured_at=measured_at)
        made.with_sources(workload.results[1], path)
        return f.sweep(workload, id=name, started_at=measured_at)

    first, second = sweep("a", "files/2/add.py", 800.0, 1.8e9), sweep("b", "files/3/add.py", 400.0, 1.9e9)
    text = section_text(second, "Revisions", stored=[first, second])
    assert "time -50.0% (1 faster)" in text
    assert "+ return kernel(x, num_warps=8)" in text
    assert "Revisions" not in made.text_of(first, stored=[first, second])


def test_a_profiled_workload_gets_its_limiters_and_the_cause_of_its_gap():
    workload = f.workload({"torch": 800.0, "cuda": 400.0})
    least = workload.work.bytes
    workload.results[0].profile = made.profile(800.0, dram_pct=90.0, dram_bytes=2.0 * least)
    workload.results[1].profile = made.profile(400.0, dram_pct=90.0, dram_bytes=least)
    for title in ("Results by operation", "Diagnosis of every profiled case"):
        text = section_text(f.sweep(workload), title)
        assert "2.00× the DRAM bytes" in text
        assert "Limited by" in text


def test_an_imported_file_shows_its_longest_kernels():
    kernels = [
        r.KernelProfile(kernel=f"kernel_{i}_", metrics={"duration_ns": 1e4 * i, "dram_pct": 91.0})
        for i in range(1, 31)
    ]
    file = r.ImportedProfile(name="old.csv", sha256="0" * 64, profile=r.Profile(kernels=kernels))
    sweep = f.sweep(profiles=[file])
    text = section_text(sweep, "Imported profiles")
    assert made.compose(sweep).title == "Imported kernel profiles"
    assert "The 20 longest of 30 kernels in old.csv" in text
    assert "kernel_30_ 300 µs 91.0% DRAM" in text
    assert "kernel_10_" not in text


def test_the_commands_that_reproduce_a_sweep_are_quoted_for_the_shell():
    sweep = f.sweep(f.workload({"torch": 400.0}), overrides=["op=bmm", "framework=glob(*)"])
    assert "kernelscope sweep op=bmm 'framework=glob(*)'" in section_text(sweep, "Method and set-up")
    assert "kernelscope sweep" not in made.text_of(f.sweep(*sweep.workloads, experiment="compare"))


@pytest.mark.parametrize(("framework", "is_needed"), [("triton", True), ("cublaslt", False)])
def test_the_search_that_a_sweep_does_not_repeat_is_named_with_its_command(framework, is_needed):
    workload = f.workload({"torch": 400.0, framework: 300.0})
    workload.results[1].build.config_origin = "tuned"
    assert ("kernelscope tune first" in section_text(f.sweep(workload), "Method and set-up")) == is_needed


def test_a_table_that_is_cut_says_so():
    sweep = f.sweep(*(f.workload({"torch": 400.0}, shape=(size,)) for size in (11, 22, 33)))
    text = section_text(sweep, "Full tables", max_rows=4)
    assert "Cut to the first 4 of 6 rows" in text
    assert "vector_add fp16 22" in text
    assert "vector_add fp16 33" not in text


def own_kernel(outcome, **fields):
    workload = f.workload({"torch": (500.0, 510.0), "user": outcome}, **fields)
    workload.results[1].case = replace(workload.results[1].case, variant="mine")
    return workload


def test_a_users_report_opens_with_their_kernel():
    workload = own_kernel((400.0, 1020.0))
    workload.results[1].profile = made.profile(400.0, dram_pct=90.0)
    opening = made.text_of(f.sweep(workload)).partition("Abstract.")[0]
    assert "Your kernel: mine Is it right? Yes." in opening
    assert "it takes 400 µs, and is faster than eager PyTorch, at 1.25× its speed" in opening
    assert "wall clock it takes 1.02 ms, and is slower than eager PyTorch, at 0.50× its speed" in opening
    assert re.search("What limits it. The host does: a call spends 6[12]. µs outside the device", opening)
    assert "its limiter is DRAM" in opening
    assert "What to try. Launch fewer kernels" in opening


def test_a_users_failure_comes_before_their_speed():
    sweep = f.sweep(own_kernel((400.0, 410.0)), own_kernel("wrong", dtype="bf16"))
    opening = made.text_of(sweep).partition("Abstract.")[0]
    assert "Is it right? No. It passed on 1 of 2 workloads. On vector_add bf16" in opening
    assert "made to be wrong" in opening
    assert made.compose(f.sweep(f.workload({"torch": 500.0, "cuda": 400.0}))).opening is None


def test_a_flag_is_not_put_down_to_the_workload_that_failed():
    flagged = own_kernel((400.0, 410.0))
    flagged.results[-1].flags.append("it is odd")
    text = made.text_of(f.sweep(flagged, own_kernel("wrong", dtype="bf16")))
    assert "It was flagged on 1 workload: it is odd." in text


def many_ops():
    profiled = made.measured("softmax", "fp16", (1 << 28,), frameworks=("torch", "cuda"))
    plain = [
        f.workload({"torch": 600.0, "cuda": cuda}, op=f"op{index}", shape=(size,))
        for index in range(12)
        for size, cuda in ((10, 6000.0), (20, 1200.0 if index == 7 else 400.0))
    ]
    return f.sweep(profiled, *plain)


def test_of_many_ops_only_the_profiled_get_a_section_and_the_rest_one_table():
    sections = {section.title: section for section in made.compose(many_ops()).sections}
    assert [part.title for part in sections["Results by operation"].blocks] == ["softmax"]
    text, table = sections["The other operations"].blocks
    assert "CUDA reaches 1.37× in the geometric mean of 12 workloads" in text
    assert "lowest on op7 in fp16, at 0.50×" in text
    assert [(row[0], row[2]) for row in table.rows] == [(f"op{index}", "20") for index in range(12)]


def test_the_audit_has_each_ops_time_rate_ratio_errors_and_source():
    workload = f.workload({"torch": 4000.0, "cuda": 2000.0})
    workload.results[1].timing = replace(workload.results[1].timing, rounds_us=[[2000.0] * 7] * 3)
    workload.results[1].accuracy = replace(f.ACCURACY, over_one_percent=37, elements=10**6)
    source = workload.results[1].build.source_sha256[:8]
    assert f"CUDA vectorized 2.00 ms 805 2.00× 5.0e-4 2.0e-4 0.004% {source} 2.000/2.000/2.000;" in (
        section_text(f.sweep(workload), "Accuracy audit")
    )


def test_a_large_sweeps_full_table_has_a_row_for_each_workload():
    sweep = f.sweep(*(f.workload({"torch": 800.0, "cuda": "wrong"}, shape=(n,)) for n in range(1, 102)))
    assert "fp16 101 800 µs wrong" in section_text(sweep, "Full tables")


def test_a_file_that_ops_share_is_counted_once():
    sweep = f.sweep(*(made.measured(op, "fp16", (1 << 28,)) for op in ("sin", "cos")))
    text = section_text(sweep, "What each language costs")
    assert "3 in CUDA" in text
    assert "sin and cos – 3 2 2" in text


def test_scaling_holds_the_other_dimensions_where_the_sweep_did():
    shapes = [(1, 64, 32), (8, 64, 32), (32, 64, 32), (16, 128, 512)]
    sweep = f.sweep(*(made.measured("softmax", "fp16", shape) for shape in shapes))
    assert "with one dimension varied and the others held" in section_text(sweep, "Results by operation")
    del sweep.workloads[0]
    assert "the other dimensions vary too" in section_text(sweep, "Results by operation")
