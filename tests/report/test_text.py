"""Every comparative word follows from the stored times."""

import factories as f
import pytest
import report_factories as made
from msgspec.structs import replace
from report_factories import section_text, text_of

from kernelscope import records as r
from kernelscope.report import words

pytestmark = pytest.mark.usefixtures("without_figures")


def abstract(*workloads):
    return made.compose(f.sweep(*workloads)).abstract


def highlights(*workloads):
    rows = made.compose(f.sweep(*workloads)).highlight.rows
    return [row[3:] for row in rows if not isinstance(row, str)]


def test_swapped_times_swap_the_whole_text():
    def report(cuda, triton):
        workloads = [
            f.workload({"torch": 500.0 * scale, "cuda": cuda * scale, "triton": triton * scale}, dtype=dtype)
            for dtype, scale in (("fp32", 2), ("fp16", 1))
        ]
        return text_of(f.sweep(*workloads))

    cuda_wins = "CUDA is the fastest; PyTorch takes 1.25× as long and Triton 1.50×."
    triton_wins = "Triton is the fastest; PyTorch takes 1.25× as long and CUDA 1.50×."
    before, after = report(400.0, 600.0), report(600.0, 400.0)
    assert (before.count(cuda_wins), before.count("is the fastest")) == (3, 3)
    assert (after.count(triton_wins), after.count("is the fastest")) == (3, 3)


@pytest.mark.parametrize("triton", [399.0, 400.0, 401.0])
def test_a_tie_reads_as_a_tie_whoever_is_ahead(triton):
    workload = f.workload({"torch": 600.0, "cuda": 400.0, "triton": triton})
    assert "CUDA and Triton tie, within 1%; PyTorch takes 1.50× as long." in abstract(workload)
    assert "is the fastest" not in text_of(f.sweep(workload))
    assert [cell.style for cell in highlights(workload)[0]] == ["", "best", "best"]


def test_noise_is_neither_a_win_nor_a_tie():
    workload = f.workload({"torch": 400.0, "cuda": 390.0})
    workload.results[1].timing = f.timing(390.0, noise=0.1)
    assert "PyTorch and CUDA lead, too close to call." in abstract(workload)


def test_speed_ups_are_over_the_faster_of_eager_and_compiled_and_say_which():
    def last_row(*compiled_us):
        runs = [
            f.workload({"torch": 1000.0, "torch_compile": time_us, "cuda": 400.0}, shape=(size,))
            for size, time_us in enumerate(compiled_us, start=1)
        ]
        against, *cells = highlights(*runs)[-1]
        return against, cells[-1].text

    assert last_row(400.0) == ("compiled", "1.00×")
    assert last_row(2000.0) == ("eager", "2.50×")
    assert last_row(400.0, 2000.0) == ("compiled on 1 of 2", "1.58×")
    assert last_row(999.0) == ("both alike", "2.50×")
    assert last_row(999.0, 400.0)[0] == "compiled on 1 of 2"
    assert last_row(999.0, 2000.0)[0] == "eager on 1 of 2"


def test_highlights_are_shares_of_dram_and_of_cublas():
    add = f.workload({"torch": 500.0, "cuda": 400.0}, r.Work(bytes=1.2e9, flops=1, multiplies_matrices=False))
    work = r.Work(bytes=1, flops=10**9, multiplies_matrices=True)
    products = [
        f.workload({"torch": torch, "cuda": cuda}, work, op="bmm", dtype=dtype)
        for dtype, torch, cuda in (("fp32", 800.0, 1600.0), ("fp16", 100.0, 400.0))
    ]
    rows = [[getattr(cell, "text", cell) for cell in row] for row in highlights(add, *products)]
    figures = [float(text.rstrip("%×")) for row in rows for text in row]
    # Of the 1,200 MB, L2 can hold 63.
    assert figures == pytest.approx([47.4, 59.2, 100, 50, 100, 25, 1, 1.25, 8, 4], rel=0.005)


@pytest.mark.parametrize(
    ("outcome", "row"), [("wrong", ["2 shapes", "1 timed, 1 wrong"]), ("unsupported", ["1", "1.50×"])]
)
def test_the_figures_of_a_row_cover_the_same_named_workloads(outcome, row):
    workloads = [
        f.workload({"torch": 600.0, "cuda": cuda}, shape=(size,)) for size, cuda in ((1, 400.0), (2, outcome))
    ]
    _, _, named, _, cuda = made.compose(f.sweep(*workloads)).highlight.rows[-1]
    assert [named, cuda.text] == row


def test_an_impossible_time_wins_nothing():
    workload = f.workload({"torch": 500.0, "cuda": 400.0, "triton": 4.0})
    assert "CUDA is the fastest; PyTorch takes 1.25× as long." in abstract(workload)
    assert highlights(workload)[0][2].text == "not ranked"
    assert "above the GPU's theoretical peak" in section_text(f.sweep(workload), "Limits of this study")


def test_timing_modes_never_share_a_ranking():
    cold = f.workload({"torch": 500.0, "cuda": 400.0})
    sustained = f.workload({"torch": 500.0, "cuda": 1000.0}, timing="sustained")
    assert "CUDA is the fastest; PyTorch takes 1.25× as long." in abstract(cold, sustained)


def test_a_case_measured_again_replaces_its_old_result():
    old = f.sweep(f.workload({"torch": 500.0, "cuda": "wrong", "triton": 400.0}), id="old")
    new = f.sweep(f.workload({"torch": 1000.0, "cuda": 500.0}, measured_at=1.9e9), id="new")
    document = made.compose(old, new)
    speedups = document.highlight.rows[-1][3:]
    assert [cell.text for cell in speedups] == ["1.00×", "2.00×", "1.25×"]  # each against its own baseline
    assert "Every case passed" in document.abstract


def test_one_case():
    sweep = f.sweep(f.workload({"torch": 400.0}))
    document = made.compose(sweep)
    assert document.title == "PyTorch kernels on H200"
    assert "1 case in 1 workload" in document.abstract
    assert "is the fastest" not in text_of(sweep)
    titles = {section.title for section in document.sections}
    assert not titles & {"Precision", "Failures", "Leaderboards", "The GEMM ladder", "Energy per call"}


def test_all_failed():
    sweep = f.sweep(f.workload({"torch": "out_of_memory", "cuda": "wrong", "triton": "timeout"}))
    assert "Every case failed" in made.compose(sweep).abstract
    failures = section_text(sweep, "Failures")
    assert all(f"made to be {status}" in failures for status in ("out_of_memory", "wrong", "timeout"))
    assert "fastest" not in text_of(sweep)


def test_workloads_that_died_before_anything_was_known():
    workload = f.workload({"torch": "error"})
    workload.environment = workload.work = workload.results[0].build = None
    assert "made to be error" in section_text(f.sweep(workload), "Failures")


def test_an_op_that_declares_no_work_is_still_compared():
    workload = f.workload(
        {"torch": 500.0, "user": 400.0}, r.Work(bytes=None, flops=None, multiplies_matrices=False)
    )
    workload.results[1].case = replace(workload.results[1].case, variant="my_kernel")
    assert "my_kernel is the fastest; PyTorch takes 1.25× as long." in abstract(workload)
    assert [cell.text for cell in highlights(workload)[0]] == ["1.00×", "1.25×"]


def test_a_cpu_sweep_says_what_it_is():
    sweep = f.sweep(made.on_cpu())
    document = made.compose(sweep)
    assert document.title.endswith("without a GPU")
    assert (
        "No GPU was used, so this report says nothing about GPU speed: 2 cases were checked in an emulator "
        "and not timed, 1 case was compiled and not run and 1 case was timed by the host’s clock."
    ) in document.abstract
    cells = document.highlight.rows[0][1:]
    assert [cell.text for cell in cells] == ["host-timed", "compiled", "emulated", "emulated"]
    assert not any(word in text_of(sweep) for word in ("fastest", "CUPTI", "DRAM"))


def test_an_unfinished_sweep_says_so():
    sweep = f.sweep(f.workload({"torch": 400.0}), complete=False, cases=[f.case(), f.case(dtype="fp32")])
    assert "results for 1 of 2 planned cases" in section_text(sweep, "Limits of this study")
    assert made.compose(sweep).abstract.endswith("The results include 1 unfinished sweep.")


def test_a_sweep_with_no_results():
    assert made.compose(f.sweep()).abstract == "This report holds no benchmark results."


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "–"), (0, "0"), (0.01234, "0.0123"), (9.996, "10.0"), (999.7, "1,000"), (4281.4, "4,281")],
)
def test_numbers(value, text):
    assert words.number(value) == text


def test_small_workloads_stay_out_of_the_highlights_unless_they_are_all_there_is():
    tiny = r.Work(bytes=1 << 20, flops=None, multiplies_matrices=False)
    small = f.workload({"torch": 2.0, "cuda": 8.0}, tiny, shape=(1000,))
    assert highlights(small, f.workload({"torch": 500.0, "cuda": 400.0}))[-1][1].text == "1.25×"
    assert highlights(small)[-1][1].text == "0.25×"


def test_beside_large_workloads_a_dtype_without_one_counts_at_its_largest_size():
    def half(elements, cuda):
        work = r.Work(bytes=6 * elements, flops=None, multiplies_matrices=False)
        return f.workload({"torch": 8.0, "cuda": cuda}, work, shape=(elements,), dtype="fp16")

    def speedup(*workloads):
        return next(row[-1].text for row in highlights(*workloads) if row[-1].text.endswith("×"))

    small = half(1000, cuda=32.0), half(1_000_000, cuda=8.0)
    assert speedup(*small, f.workload({"torch": 2000.0, "cuda": 500.0}, dtype="fp32")) == "2.00×"
    assert speedup(*small) == "0.50×"


def test_the_highest_rate_is_not_one_that_the_cache_lifted():
    in_cache = r.Work(bytes=50_000_000, flops=None, multiplies_matrices=False)
    sweep = f.sweep(f.workload({"torch": 10.0}, in_cache, shape=(1000,)), f.workload({"torch": 500.0}))
    assert "The highest rate on a large workload is 3,22" in text_of(sweep)


def test_a_debug_build_is_named_as_one():
    workload = f.workload({"torch": 500.0, "cuda": 5000.0})
    workload.results[1].case = replace(workload.results[1].case, variant="vectorized_debug")
    assert "CUDA (debug build) takes 10.0× as long" in abstract(workload)
    assert "1 case ran as a debug build" in section_text(f.sweep(workload), "Limits of this study")


def test_a_kernelbench_problem_has_no_shape_and_its_own_bound():
    nothing = r.Work(bytes=None, flops=None, multiplies_matrices=False)
    text = text_of(f.sweep(f.workload({"torch": 500.0, "user": 400.0}, nothing, op="19_ReLU", shape=())))
    assert "19_ReLU ran on its own inputs, in fp16." in text
    assert "a multiple of the reference’s own error" in text
    assert "conditioning" not in text


def test_a_workload_without_an_interval_leaves_the_others_their_verdict():
    sampled = f.workload({"torch": 500.0, "cuda": 400.0})
    long = made.undersampled(f.workload({"torch": 5e6, "cuda": 1e6}, shape=(1 << 30,)))
    text = text_of(f.sweep(sampled, long))
    assert text.count("CUDA is the fastest; PyTorch takes 1.25× as long.") == 2
    assert "too long to be sampled for an interval are left out" in text
    assert highlights(sampled, long)[-1][1].text == "1.25×"
    assert "too close to call" in abstract(long)


def test_a_workload_that_two_experiments_share_counts_once_in_the_highlights():
    shared = f.workload({"torch": 1600.0, "cuda": 400.0})
    first = f.sweep(shared, f.workload({"torch": 400.0, "cuda": 400.0}, shape=(1 << 29,)))
    rows = made.compose(first, f.sweep(shared, id="other", experiment="peak")).highlight.rows
    assert rows[-1][-1].text == "2.00×"


def test_the_shape_that_spoils_a_mean_is_named():
    workloads = [
        f.workload({"torch": 600.0, "cuda": cuda}, shape=(size,))
        for size, cuda in ((1, 500.0), (2, 2400.0), (3, 700.0))
    ]
    assert "The lowest ratio is 0.25×, for CUDA on 2 fp16." in text_of(f.sweep(*workloads))
    assert "lowest ratio" not in text_of(f.sweep(workloads[0]))


def test_a_sentence_starts_with_a_capital_unless_a_name_forbids_it():
    parts = "the user kernel leads.", None, "torch.compile follows."
    assert words.sentences(*parts) == "The user kernel leads. torch.compile follows."
