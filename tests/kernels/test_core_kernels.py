"""vector_add, bmm, softmax and its backward pass the gate: emulated here, and for real on a GPU."""

import pytest
import torch
from arena import DEVICE, ON_GPU, check_cases
from catalog import assert_all_pass

OPS = ["vector_add", "softmax", "softmax_backward", "bmm"]
LANGUAGES = ["cuda", "triton", "helion"]
SMALL = {
    "vector_add": "[5,4099]",
    "softmax": "[9,256]",
    "softmax_backward": "[9,256]",
    "bmm": "[2,72,40,136]",
}
LADDER = ["naive", "coalesced", "tiled", "blocktile_2d", "vectorized", "vectorized_transposed", "warptile"]
LADDER += ["tensor_core", "wgmma", "wgmma_persistent"]
# One of each kind of team: part of a warp, a block, several blocks, and too wide for registers.
WIDTHS = [2, 5, 24, 256, 5000, 8192, 32768, 50257, 131072, 600001]
MATRICES = [
    "[1,1,4096,512]",
    "[2,40,4104,264]",
    "[1,130,2048,2056]",
    "[1,512,64,11008]",
    "[3,64,1,64]",
    "[3,1,777,1]",
    "[2,300,8,264]",
    "[1,1025,1027,1029]",
    "[5,1160,520,2056]",
]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("op", OPS)
def test_every_dtype_passes_the_gate(op, language):
    assert_all_pass(check_cases(f"op={op}", f"framework={language}", f"shape={SMALL[op]}"))


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("op", ["softmax", "softmax_backward"])
def test_rows_too_wide_for_registers(op, language):
    arguments = [f"op={op}", f"framework={language}", "dtype=fp32", "shape=[2,600001]", "gate=timed_shapes"]
    assert_all_pass(check_cases(*arguments))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("op", ["softmax", "softmax_backward"])
def test_every_kind_of_row_team(op, language, dtype):
    shapes = ",".join(f"[37,{width}]" for width in WIDTHS)
    arguments = [
        f"op={op}",
        f"framework={language}",
        f"dtype={dtype}",
        f"shape={shapes}",
        "gate=timed_shapes",
    ]
    assert_all_pass(check_cases(*arguments))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["fp32", "tf32", "fp16"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_thin_odd_and_ragged_matrices(language, dtype):
    shapes = ",".join(MATRICES)
    arguments = ["op=bmm", f"framework={language}", f"dtype={dtype}", f"shape={shapes}", "gate=timed_shapes"]
    assert_all_pass(check_cases(*arguments))


@pytest.mark.gpu
@pytest.mark.xdist_group("most of the card's memory")
@pytest.mark.parametrize("op", OPS)
def test_past_two_billion_elements(op):
    results = check_cases(f"op={op}", "dtype=fp16", f"shape={SMALL[op]}", "gate=large")
    assert_all_pass(results)
    assert all("past 2^31 elements" in result.checks for result in results)


@pytest.mark.parametrize("language", LANGUAGES)
def test_mm_and_addmm(language):
    # The second is long and thin, so that K is split.
    arguments = ["op=mm,addmm", f"framework={language}", "shape=[72,40,136],[3,2056,40]"]
    assert_all_pass(check_cases(*arguments, *["dtype=fp16", "gate=timed_shapes"] * (not ON_GPU)))


def test_swiglu_backward():
    dtypes = "fp32,fp16,bf16" if ON_GPU else "fp32"
    assert_all_pass(check_cases("op=swiglu_backward", f"dtype={dtypes}", "shape=[3,1027]"))


def test_scale_rows():
    dtypes = "fp32,fp16,bf16" if ON_GPU else "bf16"
    assert_all_pass(check_cases("op=scale_rows", f"dtype={dtypes}", "shape=[5,1027],[7,2048]"))


@pytest.mark.parametrize("variant", LADDER)
def test_each_step_of_the_ladder(variant):
    dtypes = "fp16,bf16,tf32" if "wgmma" in variant or "tensor" in variant else "fp32,bf16"
    arguments = ["op=bmm", "framework=cuda", f"variant={variant}", "shape=[5,1160,520,2056]"]
    assert_all_pass(
        check_cases(*arguments, f"dtype={dtypes}") if ON_GPU else check_cases(*arguments[:3], "dtype=fp16")
    )


@pytest.mark.parametrize("variant", ["wgmma_split", "wgmma_deep_split"])
def test_each_way_to_split_k(variant):
    arguments = ["op=addmm", "framework=cuda", f"variant={variant}", "shape=[261,4107,257],[5,8200,136]"]
    assert_all_pass(check_cases(*arguments, "dtype=fp16,bf16,tf32" if ON_GPU else "dtype=fp16"))


@pytest.mark.parametrize("op", ["vector_add", "softmax"])
def test_the_naive_variants(op):
    assert_all_pass(check_cases(f"op={op}", "variant=naive", "dtype=fp16", "shape=[3,300]"))


@pytest.mark.gpu
def test_cublaslt_times_its_algorithms_and_keeps_one():
    pytest.importorskip("nvmath")
    results = check_cases("op=mm,bmm", "framework=cublaslt")
    assert_all_pass(results)
    assert all(
        r.build.config["of"] > 1 and r.build.search_s for r in results if r.case.framework == "cublaslt"
    )


class TestCallingFromPython:
    @pytest.fixture
    def softmax(self):
        from kernelscope.kernels.softmax.triton_online import softmax

        return softmax

    def test_strided_and_misaligned_inputs_give_the_right_result(self, softmax):
        torch.manual_seed(0)
        x = torch.randn(33, 70, device=DEVICE)
        for view in (x.T, x[:, ::2], x.view(-1)[1:65].view(2, 32), x[:1].expand(3, 70)):
            torch.testing.assert_close(softmax(view), view.softmax(-1))

    def test_an_empty_input_gives_an_empty_result(self, softmax):
        assert softmax(torch.empty(0, 8, device=DEVICE)).shape == (0, 8)

    def test_bad_arguments_are_named(self, softmax):
        from kernelscope.kernels.matmul.triton_tiled import bmm

        x = torch.ones(2, 4, 8, device=DEVICE)
        with pytest.raises(TypeError, match=r"cannot take dtypes .*float64"):
            softmax(x.double())
        with pytest.raises(ValueError, match="out must be a contiguous"):
            softmax(x, out=x.mT)
        with pytest.raises(ValueError, match="out must not overlap"):
            softmax(x, out=x)
        with pytest.raises(ValueError, match="cannot take shapes"):
            bmm(x, x)
