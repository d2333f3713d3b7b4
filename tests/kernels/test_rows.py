from importlib import import_module

import pytest
import torch
from arena import DEVICE, ON_GPU, check_cases
from catalog import (
    DTYPES,
    assert_passes_in_each_language,
    bench_for,
    compile_cases,
    fault_of,
    kernels_that_run,
    misaligned,
    strided,
)

from kernelscope.kernels.norms.op import LAYER_NORM, RMS_NORM, move_off_center
from kernelscope.kernels.rope.op import ROPE
from kernelscope.op import Probe

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, in Triton's interpreter

OPS = {op.name: op for op in (LAYER_NORM, RMS_NORM, ROPE)}
WIDE = {
    "layer_norm": Probe("timed width", (5, 4096)),
    "rms_norm": Probe("timed width", (5, 4096)),
    "rope": Probe("timed width", (2, 3, 32, 128)),
}


def kernel_of(language, name):
    folder = "rope" if name == "rope" else "norms"
    return getattr(import_module(f"kernelscope.kernels.{folder}.{language}_fused"), name)


def every_probe(name):
    return [WIDE[name], *OPS[name].awkward_probes]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", OPS)
def test_each_op_passes_the_gate_in_each_language(name, dtype):
    assert_passes_in_each_language(f"op={name}", f"dtype={dtype}", f"shape={list(WIDE[name].shape)}")


@pytest.mark.skipif(ON_GPU, reason="there the gate's test compiles them")
def test_the_kernels_compile_to_wide_loads_without_spills():
    """The emulators accept code that the compilers do not."""
    languages = ["framework=triton,helion", "dtype=fp16"]
    built = compile_cases(
        ["op=" + ",".join(OPS), *languages], ["op=layer_norm", "shape=[8,65536]", *languages]
    )
    assert len(built) == 8
    assert {(code.widest_load_bytes, code.spill_bytes) for code in built.values()} == {(16, 0)}


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("width", [16384, 70001])
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_rows_in_pieces_and_rows_too_wide_for_registers(name, width, language):
    def slope(x, *weights):
        """Each piece of a row gets its own mean, so that merging them matters."""
        x += torch.linspace(-5, 5, width, device=DEVICE)

    probes = [Probe("sloped", (3, width), slope), Probe("large mean", (3, width), move_off_center)]
    assert fault_of(OPS[name], "fp32", kernel_of(language, name), probes) is None


@pytest.mark.parametrize("language", kernels_that_run())
def test_a_head_wider_than_a_block(language):
    assert fault_of(ROPE, "fp32", kernel_of(language, "rope"), [Probe("wide", (2, 3, 1, 4100))]) is None


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_eps_is_a_parameter(name, language):
    kernel, op, probes = kernel_of(language, name), OPS[name].with_params(eps=0.5), [WIDE[name]]
    assert fault_of(op, "fp32", lambda *inputs: kernel(*inputs, eps=0.5), probes) is None
    assert fault_of(op, "fp32", kernel, probes)


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("layout", [strided, misaligned])
@pytest.mark.parametrize("name", OPS)
def test_any_layout_gives_the_same_result(name, layout, language):
    kernel, inputs = kernel_of(language, name), bench_for(OPS[name], "fp16", WIDE[name]).inputs
    assert torch.equal(kernel(*map(layout, inputs)), kernel(*inputs))


def mean(x):
    return x.mean(-1, keepdim=True)


def norm(average=mean, variance=None, eps=None, keep=torch.float32):
    """Either norm in fp32, with parts to swap. `keep` is the dtype of the statistics."""

    def function(x, weight, bias=None):
        values = x.float()
        center = 0 if bias is None else average(values).to(keep).float()
        spread = variance(values) if variance else average((values - center) ** 2)
        added = (1e-6 if bias is None else 1e-5) if eps is None else eps
        y = (values - center) * (spread.to(keep).float() + added).rsqrt() * weight.float()
        return (y if bias is None else y + bias.float()).to(x.dtype)

    return function


def one_by_one(x):
    total = torch.zeros_like(x[..., :1])
    for column in x.flip(-1).split(1, dim=-1):
        total += column
    return total / x.shape[-1]


def whole_packs_only(x):
    return x[..., : x.shape[-1] // 8 * 8].sum(-1, keepdim=True) / x.shape[-1]


def one_row_off(op, by):
    def function(*inputs):
        y = op.eager(*inputs)
        y.flatten(0, -2)[-2] *= 1 + by
        return y

    return function


def interleaved(x, cos, sin):
    return ROPE.eager(torch.cat([x[..., 0::2], x[..., 1::2]], dim=-1), cos, sin)


def last_pair_unturned(x, cos, sin):
    y = ROPE.eager(x, cos, sin)
    y[..., -1] = x[..., -1]
    return y


ONE_PASS = norm(variance=lambda x: mean(x * x) - mean(x) ** 2)
WRONG = {
    "one-pass variance in fp32": ("layer_norm", "fp32", ONE_PASS, "large mean"),
    "one-pass variance in fp16": ("layer_norm", "fp16", ONE_PASS, "large mean"),
    "unbiased variance": ("layer_norm", "fp32", norm(variance=lambda x: x.var(-1, True, True)), "odd size"),
    "fp32 with fp16 statistics": ("layer_norm", "fp32", norm(keep=torch.float16), "odd size"),
    "fp16 with bf16 statistics": ("layer_norm", "fp16", norm(keep=torch.bfloat16), "large mean"),
    "squares in fp16": ("rms_norm", "fp16", norm(keep=torch.float16), "extreme scales"),
    "another eps": ("rms_norm", "bf16", norm(eps=1e-5), "extreme scales"),
    "no remainder in the sum": ("rms_norm", "fp16", norm(whole_packs_only), "odd size"),
    "no remainder in the mean": ("layer_norm", "bf16", norm(whole_packs_only), "large mean"),
    "a layer_norm row off": ("layer_norm", "fp32", one_row_off(LAYER_NORM, 1e-4), "timed width"),
    "an rms_norm row off": ("rms_norm", "fp16", one_row_off(RMS_NORM, 3e-3), "timed width"),
    "a head off": ("rope", "fp32", one_row_off(ROPE, 1e-6), "timed width"),
    "fp16 angles": ("rope", "fp32", lambda x, c, s: ROPE.eager(x, c.half(), s.half()), "odd sizes"),
    "the next token's angles": ("rope", "bf16", lambda x, c, s: ROPE.eager(x, c.roll(1, 0), s), "odd sizes"),
    "neighbours paired": ("rope", "bf16", interleaved, "odd sizes"),
    "no remainder in a head": ("rope", "bf16", last_pair_unturned, "odd sizes"),
}


@pytest.mark.parametrize("fault", WRONG)
def test_wrong_kernels_are_rejected(fault):
    name, dtype, function, probe_name = WRONG[fault]
    probes = [probe for probe in every_probe(name) if probe.name == probe_name]
    assert "elements are wrong" in fault_of(OPS[name], dtype, function, probes)


def rounded_before_the_weight(x, weight):
    return norm()(x, torch.ones_like(weight)) * weight


def complex_product(x, cos, sin):
    turned = torch.complex(*x.float().chunk(2, -1)) * torch.complex(cos.float(), sin.float())[:, None]
    return torch.cat([turned.real, turned.imag], dim=-1).to(x.dtype)


HONEST = {
    "layer_norm in two passes": ("layer_norm", norm()),
    "layer_norm summed backwards": ("layer_norm", norm(one_by_one)),
    "rms_norm summed backwards": ("rms_norm", norm(one_by_one)),
    "rms_norm rounded before the weight": ("rms_norm", rounded_before_the_weight),
    "rope as a complex product": ("rope", complex_product),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("way", HONEST)
def test_other_honest_orders_are_accepted(way, dtype):
    name, function = HONEST[way]
    assert fault_of(OPS[name], dtype, function, every_probe(name)) is None


def test_a_window_of_rope_may_start_within_a_sequence():
    inputs = bench_for(ROPE, "fp32", Probe("three sequences", (3, 5, 2, 8))).inputs
    whole = ROPE.reference(*inputs).flatten(0, 1)
    assert torch.equal(ROPE.reference(*ROPE.window(inputs, 3, 9))[0], whole[3:12])


def test_bad_arguments_are_named():
    x, table = torch.ones(1, 2, 3, 5, device=DEVICE), torch.ones(2, 2, device=DEVICE)
    with pytest.raises(ValueError, match="an even head size"):
        kernel_of("triton", "rope")(x, table, table)
    with pytest.raises(ValueError, match="cannot take shapes"):
        kernel_of("triton", "rms_norm")(x, table[0])
    with pytest.raises(TypeError, match="cannot take dtypes"):
        kernel_of("triton", "rms_norm")(table.int(), table[0].int())
    results = check_cases("op=rope", "dtype=fp32", "shape=[1,2,3,5]")
    assert {(r.status, "must be even" in r.reason) for r in results} == {("unsupported", True)}
