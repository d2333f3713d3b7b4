"""The matrix products on transposed, row-strided and ragged operands."""

import runpy
from pathlib import Path

import pytest
import torch
from arena import DEVICE, ON_GPU, check_cases
from catalog import kernels_that_run

from kernelscope import ops
from kernelscope.sweep.planning import make_plan

LANGUAGES = ["cuda", "triton", "helion"]
# Aligned; ragged everywhere; few rows with a long, ragged K.
SHAPES = ["[72,40,136]", "[67,45,131]", "[3,1033,40]"]
ON_A_GPU_TOO = ["[264,4104,136]", "[261,2057,257]", "[1,1024,50257]", "[1555,520,2999]", "[2000,1,1000]"]
ON_A_GPU_TOO += ["[1000,21,520]", "[1191,1032,2304]"]


@pytest.mark.parametrize("layout", ["nn"] * ON_GPU + ["nt", "tn"])
@pytest.mark.parametrize("dtype", ["bf16", "tf32", "fp32"] if ON_GPU else ["fp16"])
@pytest.mark.parametrize("language", LANGUAGES if ON_GPU else LANGUAGES[1:])
def test_each_layout_passes_the_gate(language, dtype, layout):
    shapes = ",".join(SHAPES + ON_A_GPU_TOO * ON_GPU)
    overrides = [f"framework={language}", f"dtype={dtype}", f"op.params.layout={layout}", f"shape={shapes}"]
    results = check_cases("op=addmm", "gate=timed_shapes", *overrides)
    assert {result.status for result in results} == {"ok"}, [
        (r.case.name, r.reason) for r in results if r.reason
    ]


@pytest.mark.parametrize("dtype", [torch.float16] + [torch.float32] * ON_GPU)
@pytest.mark.parametrize("language", kernels_that_run())
def test_any_strides_give_the_right_product(language, dtype):
    torch.manual_seed(0)
    big = torch.randn(3, 96, 96, device=DEVICE).to(dtype)
    square = big[:, :48, :48]
    views = [
        square,
        square.mT,
        square[:1].expand(3, -1, -1),
        square[:, :1].expand(-1, 48, -1),
        big[:, ::2, 1::2],
    ]
    views.append(big.view(-1, 3, 48)[:48].transpose(0, 1))  # as the heads of a projection lie
    for a, b in zip(views, [*views[1:], views[1]], strict=True):
        expected = (a.float() @ b.float()).to(dtype)
        torch.testing.assert_close(ops.bmm(a, b, language=language), expected, atol=1e-2, rtol=2e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("language", LANGUAGES)
def test_aligned_operands_are_not_copied(language):
    x = torch.randn(4096, 8192, device=DEVICE).bfloat16()[:, 1024:5120]
    for a, b in ((x[:32], x.T), (x.T, x[:, :512])):
        ops.mm(a, b, language=language)
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        result = ops.mm(a, b, language=language)
        assert torch.cuda.max_memory_allocated() - before < result.nbytes + x.nbytes // 4


def test_the_default_layout_leaves_a_case_as_it_was():
    def cases(*overrides):
        return [task.case for task in make_plan(["op=mm", "dtype=fp16", *overrides]).tasks]

    default, transposed = cases("op.params.layout=nn,nt")
    assert [default] == cases()
    assert (default.params, transposed.params) == ({}, {"layout": "nt"})


def test_the_models_experiment_is_what_its_rule_draws():
    products = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "model_shapes.py")["products"]
    cases = [task.case for task in make_plan(["experiment=models"]).tasks]
    planned = [(case.params.get("layout", "nn"), list(case.shape)) for case in cases]
    assert sorted(planned) == sorted((layout, shape) for _, layout, shape in products(seed=0))
