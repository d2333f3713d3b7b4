"""The paper's findings follow the stored times, and take up whatever further bundles hold."""

import re

import factories as f
import pytest
import report_factories as made
from msgspec.structs import replace

from kernelscope import records as r
from kernelscope.paper import front_page
from kernelscope.paper.questions import baseline, costs
from kernelscope.paper.results import Results
from kernelscope.report.study import Study

pytestmark = pytest.mark.usefixtures("without_figures")

PRODUCT = r.Work(bytes=1 << 20, flops=10**10, multiplies_matrices=True)
LEVEL = {"cuda": 500.0, "triton": 500.0, "helion": 500.0}


def body(*sweeps):
    paper = made.paper(*sweeps)
    paper.sections = []
    return made.plain_text(paper)


def table(*sweeps):
    """By kind of work, without the column of operations."""
    rows = front_page.table(Results.of(Study.of(list(sweeps), made.Shelf().read_file))).rows
    return {row[0]: [getattr(cell, "text", cell) for cell in row[2:]] for row in rows}


def softmax(outcomes, shape=(65536, 4096), **fields):
    return f.workload({"torch": 1000.0, **outcomes}, op="softmax", shape=shape, **fields)


def product(op, outcomes, shape=(4096, 4096, 4096), **fields):
    return f.workload(outcomes, PRODUCT, op=op, shape=shape, **fields)


def test_swapped_times_swap_the_whole_text():
    def text(fast, slow):
        times = {fast: 400.0, slow: 800.0}
        return body(f.sweep(softmax(times), product("bmm", {"torch": 300.0, **times}, (8, 512, 512, 512))))

    before, after = text("cuda", "triton"), text("triton", "cuda")
    for claim in ("where {1} takes 2.00× as long as {0}", "{0} leads on", "choose {0} for softmax"):
        assert claim.format("CUDA", "Triton") in before
        assert claim.format("Triton", "CUDA") in after
        assert claim.format("Triton", "CUDA") not in before
    assert "Keep PyTorch for 16-bit GEMM." in before


def test_what_was_not_measured_is_said():
    text = body(
        f.sweep(softmax(LEVEL), product("attention", {"torch": 400.0, "triton": 500.0}, (2, 8, 512, 64)))
    )
    assert "The languages tie, within 1%, on softmax." in text
    assert text.count("We did not time torch.compile, so our gains are upper bounds.") == 2
    assert "Wall times were not taken on any workload" in text
    assert "No CUDA kernel was timed for 16-bit attention." in text
    assert re.search("no results for [^.]*training GEMM, ragged GEMM, fp8 GEMM, int4 GEMM", text)
    assert "These measurements do not answer this question." in text
    assert "None" not in text


def test_a_check_of_the_timed_shapes_alone_is_owned_up_to():
    sweep = f.sweep(softmax(LEVEL))
    assert "only the timed shape" not in body(sweep)
    sweep.info.config["gate"] = "timed_shapes"
    assert "For 4 cases the check covered only the timed shape" in body(sweep)


def test_workloads_that_no_mean_holds_are_owned_up_to():
    too_fast = softmax({"torch": 100.0, **LEVEL}, (32768, 8192))
    text = body(f.sweep(softmax(LEVEL), too_fast, softmax(LEVEL | {"cuda": "wrong"}, dtype="bf16")))
    assert "A kernel failed on 1 workload of bf16 softmax." in text
    assert "On 1 workload of fp16 softmax, PyTorch has no rank" in text
    assert "runs there at 0.20× its speed" in text


def test_later_bundles_are_taken_up():
    times = {"torch": (1000.0, 1010.0), "torch_compile": (500.0, 560.0)}
    times |= dict.fromkeys(LEVEL, (500.0, 700.0))
    sweeps = [f.sweep(softmax(LEVEL))]
    for gpu in ("h100", "h200"):
        transformer = [
            softmax(times, gpu=gpu),
            *(product(op, times, gpu=gpu) for op in ("scaled_mm", "int4_mm")),
            *(product(op, times, (2, 8, 512, 64), gpu=gpu) for op in ("attention", "attention_backward")),
        ]
        layers = [
            product("mm", times, (776, 768, 768), params={"layout": way}, gpu=gpu) for way in ("nt", "tn")
        ]
        sweeps += [
            f.sweep(*transformer, id=f"transformer-{gpu}", experiment="transformer"),
            f.sweep(*layers, id=f"models-{gpu}", experiment="models"),
        ]
    rows, text = table(*sweeps), body(*sweeps)
    kinds = ["softmax", "training GEMM", "fp8 GEMM", "int4 GEMM", "16-bit attention", "attention backward"]
    assert list(rows) == kinds
    assert {(row[1], *row[-3:]) for row in rows.values()} == {("compiled", "1.00×", "1.00×", "1.00×")}
    assert table(sweeps[0])["softmax"][-1] == "2.00×"
    assert (
        "Against the faster of eager and compiled PyTorch, the fastest language is level throughout" in text
    )
    assert "By itself, torch.compile gains 2.00× on softmax" in text
    assert "By the wall clock alone, kernels fall behind PyTorch on softmax (CUDA, Triton and Helion)" in text
    assert "the languages reach 1.00× on training GEMM (2 workloads)." in text
    assert "On H200 every gap is the same, within 5%." in text
    assert "Moving from H100 to H200 gives" in text
    for gap in (
        "not time torch.compile",
        "not timed on",
        "no wall times",
        "Wall times were not",
        "has no speed-ups",
    ):
        assert gap not in text


@pytest.mark.parametrize(
    ("shape", "layout", "kind"),
    [
        ((777, 768, 768), "nn", "training GEMM"),
        ((777, 768, 768), "nt", "training GEMM"),
        ((777, 768, 768), "tn", "ragged GEMM"),
        ((768, 777, 768), "tn", "training GEMM"),
        ((768, 777, 768), "tt", "ragged GEMM"),
        ((768, 777, 768), "nn", "ragged GEMM"),
        ((768, 768, 50257), "nt", "ragged GEMM"),
    ],
)
def test_a_layer_is_ragged_where_a_row_in_memory_is(shape, layout, kind):
    layer = product("mm", {"torch": 1000.0, **LEVEL}, shape, params={"layout": layout})
    assert list(table(f.sweep(layer, experiment="models"))) == [kind]


def test_a_ragged_product_is_set_beside_its_rounded_shape_alone():
    def text(aligned_shape):
        ragged = product("mm", {"torch": 2500.0, "cuda": 1000.0}, (4097, 4097, 4097))
        return body(f.sweep(product("mm", {"torch": 500.0, "cuda": 500.0}, aligned_shape), ragged))

    assert "keeps is 20% for PyTorch and 50% for CUDA" in text((4096, 4096, 4096))
    assert "each keeps" not in text((8192, 2048, 4096))


def test_a_gap_that_the_second_gpu_changes_is_named():
    def text(first_us, second_us):
        times = {"h100": first_us, "h200": second_us}
        return body(f.sweep(*(softmax(LEVEL | {"helion": us}, gpu=gpu) for gpu, us in times.items())))

    assert "On H200 the gap is wider on softmax (1.50×)." in text(600.0, 750.0)
    assert "On H200 the gap is narrower on softmax (1.20×)." in text(750.0, 600.0)


def test_the_wall_clock_is_said_to_favour_a_kernel_only_where_pytorch_is_slow_to_launch():
    def text(pytorch_wall_us):
        return body(f.sweep(softmax({"torch": (1000.0, pytorch_wall_us), "cuda": (1000.0, 1020.0)})))

    assert "The wall clock raises the best speed-up on softmax." in text(1200.0)
    assert "raises the best" not in text(1020.0)


def test_the_speed_up_that_loses_most_by_the_wall_clock_is_given_by_both_clocks():
    def text(wall_us):
        rows = softmax({"torch": (1000.0, 1000.0), "cuda": (500.0, wall_us)})
        return body(f.sweep(rows, product("mm", {"torch": (1000.0, 1000.0), "cuda": (500.0, 510.0)})))

    assert "CUDA’s speed-up on softmax: 2.00× on the device is 1.25× by the wall clock." in text(800.0)
    assert "The host takes most" not in text(505.0)


@pytest.mark.parametrize(("fp16_us", "bf16_us"), [(500.0, 400.0), (400.0, 500.0)])
def test_the_precision_is_worth_up_to_the_greatest_of_its_gains(fp16_us, bf16_us):
    times = {"fp32": 1000.0, "fp16": fp16_us, "bf16": bf16_us}
    runs = (softmax(dict.fromkeys(LEVEL, us), dtype=dtype) for dtype, us in times.items())
    assert "the precision is worth up to 2.50×" in body(f.sweep(*runs))


def test_a_median_of_quick_compilations_does_not_hide_a_slow_one():
    workloads = [f.workload({"torch": 1000.0, "cuda": 500.0}, op=op) for op in ("abs", "neg", "softmax")]
    for workload, seconds in zip(workloads, (0.1, 0.2, 5.0), strict=True):
        workload.results[1].build.compile_s = seconds
    text = " ".join(body(f.sweep(*workloads)).split())
    assert "Compiling, the longest of all 5.00 s Compiling, an op’s longest 200 ms" in text


def test_launch_times_are_compared_on_the_workloads_that_every_language_ran():
    without_cuda = [f.workload({"torch": 1000.0, "triton": 500.0}, op=op) for op in ("abs", "neg")]
    for result in (result for workload in without_cuda for result in workload.results):
        result.timing = replace(result.timing, launch_overhead_us=90.0)
    text = body(f.sweep(softmax(LEVEL), *without_cuda))
    assert "a launch took the host 12.0 µs in PyTorch, 12.0 µs in CUDA, 12.0 µs in Triton and" in text


def test_languages_that_tie_ahead_of_the_third_share_the_lead():
    assert "CUDA and Helion lead on softmax." in body(f.sweep(softmax(LEVEL | {"triton": 700.0})))


def test_a_sweep_over_odd_widths_stays_out_of_the_row_for_softmax():
    odd = f.sweep(softmax(dict.fromkeys(LEVEL, 4000.0), (65536, 4097)), id="odd", experiment="rows")
    assert table(f.sweep(softmax(LEVEL)), odd) == table(f.sweep(softmax(LEVEL)))


def test_every_cell_of_a_row_covers_the_same_workloads_on_both_gpus():
    shared = [softmax(LEVEL, gpu=gpu) for gpu in ("h100", "h200")]
    on_one_gpu = softmax(dict.fromkeys(LEVEL, 4000.0), (32768, 8192), gpu="h100")
    without_cuda = softmax({"cuda": "wrong", "triton": 9000.0, "helion": 9000.0}, (16384, 16384), gpu="h100")
    count, _, *speedups = table(f.sweep(*shared, on_one_gpu, without_cuda))["softmax"]
    assert (count, speedups) == ("1", ["2.00×"] * 3)


def test_a_gpu_that_alone_ran_torch_compile_joins_on_the_same_baseline():
    times, shapes = {"torch": 800.0, "cuda": 400.0}, [(65536, 4096), (65536, 8192), (65536, 16384)]
    on_h100 = [softmax(times, shape, gpu="h100") for shape in shapes]
    on_h200 = [softmax(times, shape, gpu="h200") for shape in shapes[1:]]
    on_h200.append(softmax(times | {"torch_compile": 400.0}, shapes[0], gpu="h200"))
    (by_gpu,) = Results.of(Study.of([f.sweep(*on_h100, *on_h200)], made.Shelf().read_file)).families.values()
    assert [len(each.contests) for each in by_gpu.values()] == [3, 3]
    assert [each.speedups["cuda"].value for each in by_gpu.values()] == pytest.approx([2, 2], rel=0.01)


def test_an_op_in_two_kinds_of_work_has_the_same_workloads_on_every_gpu():
    odd = [softmax(LEVEL, (65536, 4097), gpu=gpu) for gpu in ("h100", "h200")]
    sweeps = [f.sweep(softmax(LEVEL, gpu="h100")), f.sweep(*odd, id="odd", experiment="rows")]
    ops = baseline._memory_bound_ops(Results.of(Study.of(sweeps, made.Shelf().read_file)))
    assert {gpu: [c.case.shape for c in each.contests] for gpu, each in ops["softmax"].items()} == {
        "H100": [(65536, 4096)]
    }


def test_counters_explain_a_gain_only_where_there_is_one():
    def text(profiled_us):
        profiled = softmax({"torch_compile": 900.0, "cuda": profiled_us}, (32768, 8192))
        for result in profiled.results:
            result.profile = made.profile(500.0)
        return body(f.sweep(softmax({"torch_compile": 900.0, "cuda": 400.0}), profiled))

    assert "where the gain is 2.00×, compiled PyTorch launches 1 kernel" in text(450.0)
    assert "where the gain is" not in text(900.0)


def test_a_search_is_credited_with_what_it_gains_over_the_same_source_by_default():
    def sweep(experiment, origin, source, **times):
        workload = product("mm", {"torch": 1000.0, **times})
        for result in workload.results[1:]:
            result.build = r.Build(source_sha256=source, config_origin=origin)
        return f.sweep(workload, id=experiment, experiment=experiment)

    default = sweep("llm", "default", "a", cuda=500.0, triton=600.0)
    tuned = sweep("tuning", "tuned", "a", cuda=500.0, triton=500.0)
    text = body(default, tuned)
    assert "On mm, a search for configurations gives 1.00× in CUDA and 1.20× in Triton." in text
    assert "The largest gain is 1.20×, in Triton on mm fp16 4096×4096×4096" in text
    assert table(default, tuned) == table(default)
    assert "a search for" not in body(default, sweep("tuning", "tuned", "b", cuda=400.0))
    assert "The speed-ups use searched configurations for no kernel." in text


@pytest.mark.parametrize(
    ("on_h100", "on_h200", "said"),
    [(980.0, 800.0, "gains on softmax (1.25×)"), (800.0, 1000.0, "is level on softmax (1.00×)")],
)
def test_an_outcome_that_differs_on_the_second_gpu_qualifies_the_answer_and_the_advice(
    on_h100, on_h200, said
):
    def text(*times):
        gpus = zip(("h100", "h200"), times, strict=True)
        return body(f.sweep(*(softmax(dict.fromkeys(LEVEL, time_us), gpu=gpu) for gpu, time_us in gpus)))

    assert text(on_h100, on_h200).count(f"On H200, however, the fastest language {said}.") == 2
    assert "On H200, however" not in text(on_h100, on_h100)


def test_two_gpus_are_compared_on_what_both_ran_even_if_the_first_page_takes_other_runs():
    faster = {name: time_us / 1.25 for name, time_us in LEVEL.items()}
    both = f.sweep(softmax(LEVEL, gpu="h100"), softmax(faster, gpu="h200"), id="both", experiment="study")
    compiled = f.sweep(softmax(LEVEL | {"torch_compile": 600.0}, (32768, 8192), gpu="h100"))
    assert "Moving from H100 to H200 gives 1.25× on softmax." in body(both, compiled)


def test_a_workload_of_two_experiments_counts_once_between_the_gpus():
    def both(shape, gain):
        faster = {name: time_us / gain for name, time_us in LEVEL.items()}
        return softmax(LEVEL, shape, gpu="h100"), softmax(faster, shape, gpu="h200")

    peak = f.sweep(*both((65536, 4096), 1.0), *both((32768, 8192), 1.21), id="peak", experiment="peak")
    study = f.sweep(*both((32768, 8192), 1.21), id="study", experiment="study")
    assert "Moving from H100 to H200 gives 1.10× on softmax." in body(peak, study)


def test_the_language_is_said_to_matter_less_only_where_it_does():
    def abstract(cuda):
        full = softmax(dict.fromkeys(LEVEL, 2000.0) | {"cuda": 2 * cuda}, dtype="fp32")
        return made.paper(f.sweep(full, softmax(dict.fromkeys(LEVEL, 1000.0) | {"cuda": cuda}))).abstract

    assert "The language matters less than the precision." in abstract(1200.0)
    assert "matters less" not in abstract(3000.0)


def test_of_level_languages_the_shortest_is_chosen():
    workload = softmax({"cuda": 490.0, "triton": 500.0})
    for result, path in zip(workload.results[1:], ("files/1/add.cu", "files/2/add.py"), strict=True):
        made.with_sources(result, path)
    assert "choose Triton for softmax" in body(f.sweep(workload))
    workload.results[1].timing = f.timing(400.0)
    assert "choose CUDA for softmax" in body(f.sweep(workload))


def test_of_two_versions_of_a_kernel_only_the_later_is_counted():
    texts = {"old/k.py": b"a = 1\nb = 2\nc = 3\n", "new/k.py": b"a = 4\nb = 5\n"}
    runs = [softmax({"triton": 500.0}, (65536, width)) for width in (8192, 4096)]
    for day, (run, path) in enumerate(zip(runs, texts, strict=True)):
        run.measured_at += day
        made.with_sources(run.results[1], path)
    study = Study.of([f.sweep(*runs)], lambda sweep_id, path: texts[path])
    assert list(costs.lines_of(Results.of(study)).values()) == [{"triton": 2}]


def test_a_study_without_a_gpu_claims_nothing():
    paper = made.paper(f.sweep(made.on_cpu()))
    assert "no kernel in CUDA, Triton or Helion that was timed on a GPU" in paper.abstract
    assert "fastest language" not in made.plain_text(paper)
