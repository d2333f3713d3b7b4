"""Rows that are no multiple of 16 bytes, by each way in which a kernel reads them."""

import math
import runpy
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
import torch
from arena import DEVICE, ON_GPU
from catalog import bench_for, compile_cases, fault_of, kernels_that_run

from kernelscope.devices.chips import CHIPS
from kernelscope.kernel import Problem
from kernelscope.op import Probe
from kernelscope.precision import PRECISIONS
from kernelscope.sweep.planning import make_plan

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, in Triton's interpreter

MODULES = {
    "softmax": "softmax.{}_online",
    "softmax_backward": "softmax_backward.{}_fused",
    "layer_norm": "norms.{}_fused",
    "rms_norm": "norms.{}_fused",
}
# More rows than one program takes, and among them every alignment. The last width spans a further pack.
SHAPES = [(139, 3), (1029, 13), (139, 42), (19, 197), (9, 1021), (9, 8191)]


def kernel_of(name, language):
    return getattr(import_module("kernelscope.kernels." + MODULES[name].format(language)), name)


def each_way(kernel, inputs):
    """A call with the first configuration of each kind."""
    configs = kernel.candidates(kernel.problem_of(*inputs))
    kinds = {(*config, config.get("ACCESS")): config for config in reversed(configs)}
    return [partial(kernel, config=config) for config in kinds.values()]


@pytest.mark.parametrize("dtype", ["fp16", "fp32"] if ON_GPU else ["fp16"])
@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("name", MODULES)
def test_each_way_passes_the_gate(name, language, dtype):
    kernel = kernel_of(name, language)
    for probe in (Probe(str(shape), shape) for shape in SHAPES):
        for call in each_way(kernel, bench_for(kernel.op, dtype, probe).inputs):
            assert fault_of(kernel.op, dtype, call, [probe]) is None, call.keywords


@pytest.mark.parametrize("width", [13, 197])
@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("name", MODULES)
def test_a_row_is_not_spoilt_by_the_neighbours_that_share_its_packs(name, language, width):
    kernel = kernel_of(name, language)
    inputs = bench_for(kernel.op, "fp16", Probe("ragged", (17, width))).inputs
    spoilt = [x.clone() for x in inputs]
    for x in (x for x in spoilt if x.ndim == 2):
        x[1::2] = math.nan
    for call in each_way(kernel, inputs):
        assert torch.equal(call(*spoilt)[::2], call(*inputs)[::2]), call.keywords


@pytest.mark.parametrize("language", kernels_that_run())
def test_a_last_piece_may_hold_nothing_of_its_row(language):
    x = torch.randn(9, 5 * 4096 - 1, device=DEVICE).half()
    weight, kernel = torch.ones_like(x[0]), kernel_of("layer_norm", language)
    expected = torch.nn.functional.layer_norm(x.float(), weight.shape) + 1
    torch.testing.assert_close(kernel(x, weight, weight), expected.half(), atol=2e-3, rtol=2e-3)


@pytest.mark.skipif(ON_GPU, reason="there the tests above compile them")
def test_they_are_read_sixteen_bytes_at_a_time():
    sweep = ["op=softmax_backward", "dtype=bf16"]
    built = compile_cases([*sweep, "shape=[2048,13],[999,197],[9,50257]"])
    assert len(built) == 9
    assert {(code.widest_load_bytes, code.spill_bytes) for code in built.values()} == {(16, 0)}


@pytest.mark.parametrize(
    ("width", "pieces", "threads"), [(36906, 5, 128), (131072, 8, 256), (148084, 10, 256)]
)
def test_cuda_cuts_a_wide_row_into_few_and_full_pieces(width, pieces, threads):
    problem = Problem((9, width), PRECISIONS["bf16"], CHIPS["h100"])
    config = kernel_of("softmax", "cuda").candidates(problem)[0]
    assert config == {"team": pieces * threads, "threads": threads, "pack": 8, "packs": 8}


def test_the_rows_experiment_is_what_its_rule_draws():
    widths = list(runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "row_widths.py")["widths"]())
    planned = [task.case.shape[-1] for task in make_plan(["experiment=rows", "op=softmax"]).tasks]
    assert sorted(planned) == widths
    assert sum(width % 2 for width in widths) == 10
