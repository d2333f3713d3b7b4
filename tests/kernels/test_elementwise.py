import math
from importlib import import_module

import pytest
import torch
from arena import DEVICE, ON_GPU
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
from torch.nn import functional

from kernelscope.kernels.elementwise.inputs import every_special_pair
from kernelscope.kernels.elementwise.op import ODD_SHAPE, OPS, Predicate
from kernelscope.op import Probe

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, in Triton's interpreter

FLOAT_OPS = [name for name, op in OPS.items() if op.takes_floats]
OWN_APPROXIMATIONS = ["tanh", "gelu", "pow", "rsqrt"]
ODD = f"shape=[{ODD_SHAPE[0]},{ODD_SHAPE[1]}]"  # a probe's, which saves a compilation


def kernel_of(language, name):
    return import_module(f"kernelscope.kernels.elementwise.{language}_vectorized").KERNELS[name]


def some_dtype(name):
    """The ops take turns, so that each dtype meets each kind of op."""
    return list(DTYPES)[FLOAT_OPS.index(name) % 3] if name in FLOAT_OPS else "int32"


@pytest.mark.parametrize("name", OPS)
def test_each_op_passes_the_gate_in_each_language(name):
    assert_passes_in_each_language(f"op={name}", f"dtype={some_dtype(name)}", ODD)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FLOAT_OPS)
def test_pytorch_passes_every_probe(name, dtype):
    op = OPS[name]
    assert fault_of(op, dtype, lambda *inputs: op.baseline(*inputs, out=torch.empty_like(inputs[0]))) is None


@pytest.mark.skipif(ON_GPU, reason="there the gate's test compiles them")
def test_the_formulas_compile_to_wide_loads():
    """The emulators accept code that the compilers do not."""
    every_op = ["op=" + ",".join(OPS), "framework=triton", "dtype=bf16,int32"]
    hardest = ["op=pow,clamp,isinf,bitwise_or", "framework=helion", "dtype=fp16,int32"]
    built = compile_cases(every_op, hardest)
    assert len(built) == len(OPS) + 4
    assert {name: code.widest_load_bytes for name, code in built.items()} == dict.fromkeys(built, 16)
    assert not any(code.shared_memory_bytes for code in built.values())


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("name", OWN_APPROXIMATIONS)
def test_approximations_hold_in_fp32_where_their_errors_show(name, language):
    kernel, op = kernel_of(language, name), OPS[name]
    dense = Probe("dense", ODD_SHAPE, lambda x, *_: x.view(-1).copy_(torch.linspace(-9, 9, x.numel())))
    assert fault_of(op, "fp32", kernel, [dense, *op.awkward_probes[1:]]) is None


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("name", [name for name in FLOAT_OPS if not isinstance(OPS[name], Predicate)])
def test_zeros_keep_their_signs(name, language):
    """The gate compares numbers, and -0 equals +0."""
    op, dtype = OPS[name], DTYPES[some_dtype(name)]
    inputs = [torch.empty(ODD_SHAPE, dtype=dtype, device=DEVICE) for _ in op.input_names]
    every_special_pair(*inputs)
    expected = op.reference(*(x.double() for x in inputs))
    if name == "relu":  # PyTorch's relu(-0) depends on the device
        expected = expected.abs()
    got = kernel_of(language, name)(*inputs)
    zeros = (expected == 0) & (got == 0)
    assert zeros.any() or name == "cos"
    assert torch.equal(got.signbit()[zeros], expected.signbit()[zeros])


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
def test_arithmetic_keeps_subnormals(dtype, language):
    if (language, dtype, ON_GPU) == ("triton", torch.bfloat16, False):
        pytest.skip("Triton's interpreter garbles subnormals when it rounds to bf16")
    tiny = torch.full(ODD_SHAPE, torch.finfo(dtype).tiny, dtype=dtype, device=DEVICE)
    for name, other in (("sub", tiny * 0.75), ("mul", tiny * 0 + 0.25), ("div", tiny * 0 + 4)):
        assert (kernel_of(language, name)(tiny, other).double() == torch.finfo(dtype).tiny / 4).all(), name


def through(dtype, function):
    return lambda *inputs: function(*(x.to(dtype) for x in inputs)).to(inputs[0].dtype)


def one_row_off(x):
    y = torch.sigmoid(x)
    y.view(-1)[x.numel() // 2 :][:131] *= 1 + 1e-5
    return y


def whole_packs_only(a, b):
    out = a.clone()
    packed = a.numel() // 4 * 4
    out.view(-1)[:packed] = (a & b).view(-1)[:packed]
    return out


def flushed(x):
    return x * (x.abs() >= torch.finfo(x.dtype).tiny)


WRONG = {
    "fp32 through fp16": ("cos", "fp32", through(torch.float16, torch.cos), "odd size"),
    "fp16 through bf16": ("mul", "fp16", through(torch.bfloat16, torch.mul), "odd size"),
    "compared in fp16": ("gt", "fp32", lambda a, b: a.half() > b.half(), "special values"),
    "gelu by tanh": ("gelu", "fp16", lambda x: functional.gelu(x, approximate="tanh"), "odd size"),
    "a unary row off by 1e-5": ("sigmoid", "fp32", one_row_off, "odd size"),
    "a binary row off by 1e-5": ("swiglu", "fp32", lambda x, up: x * one_row_off(x) * up, "odd size"),
    "no remainder": ("bitwise_and", "int32", whole_packs_only, "odd size"),
    "> for >=": ("ge", "bf16", torch.gt, "odd size"),
    "not < for >=": ("ge", "fp32", lambda a, b: ~(a < b), "special values"),
    "relu drops NaN": ("relu", "fp16", lambda x: torch.fmax(x, x.new_zeros(())), "special values"),
    "tanh cancels": ("tanh", "fp32", lambda x: 2 * torch.sigmoid(2 * x) - 1, "odd size"),
    "sigmoid overflows": ("sigmoid", "fp32", lambda x: x.exp() / (1 + x.exp()), "every magnitude"),
    "sin wraps in fp32": ("sin", "fp32", lambda x: (x % math.tau).sin(), "every magnitude"),
    "subnormals flushed": ("rsqrt", "bf16", lambda x: flushed(x).rsqrt(), "special values"),
    "no negative bases": ("pow", "fp32", lambda x, y: (y * x.log()).exp(), "special values"),
}


@pytest.mark.parametrize("fault", WRONG)
def test_wrong_kernels_are_rejected(fault):
    name, dtype, function, probe_name = WRONG[fault]
    probes = [probe for probe in OPS[name].awkward_probes if probe.name == probe_name]
    assert "elements are wrong" in fault_of(OPS[name], dtype, function, probes)


HONEST = {
    "sigmoid": lambda x: torch.where(x < 0, x.exp() / (1 + x.exp()), 1 / (1 + (-x).exp())),
    "exp": lambda x: torch.exp2(x * math.log2(math.e)),
    "gelu": lambda x: x * (torch.erfc(-x / math.sqrt(2)) / 2),
    "rsqrt": lambda x: 1 / x.sqrt(),
    "swiglu": lambda gate, up: gate * torch.sigmoid(gate) * up,
    "sub": lambda a, b: -b + a,
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", HONEST)
def test_other_honest_formulas_are_accepted(name, dtype):
    assert fault_of(OPS[name], dtype, through(torch.float32, HONEST[name])) is None


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("layout", [strided, misaligned])
@pytest.mark.parametrize("name", ["neg", "le"])
def test_any_layout_gives_the_same_result(name, layout, language):
    inputs = bench_for(OPS[name], some_dtype(name), Probe("odd", ODD_SHAPE)).inputs
    kernel, expected = kernel_of(language, name), OPS[name].reference(*inputs)
    assert torch.equal(kernel(*map(layout, inputs)), expected)
    with pytest.raises(ValueError, match="contiguous, 16-byte aligned"):
        kernel(*inputs, out=layout(expected))


@pytest.mark.parametrize("language", kernels_that_run())
@pytest.mark.parametrize("limits", [(-0.3, 0.1), (0, math.inf), (1, -1)], ids=str)
def test_clamp_takes_its_limits(limits, language):
    x = torch.linspace(-2, 2, 99, dtype=torch.bfloat16, device=DEVICE)
    assert torch.equal(kernel_of(language, "clamp")(x, min=limits[0], max=limits[1]), x.clamp(*limits))


def test_bad_arguments_are_named():
    floats, integers = torch.ones(4, device=DEVICE), torch.ones(4, dtype=torch.int32, device=DEVICE)
    with pytest.raises(TypeError, match=r"cos cannot take dtypes \[torch.int32\]"):
        kernel_of("triton", "cos")(integers)
    with pytest.raises(TypeError, match="bitwise_not cannot take dtypes"):
        kernel_of("triton", "bitwise_not")(floats)
    with pytest.raises(ValueError, match="cannot take shapes"):
        kernel_of("triton", "mul")(floats, floats[:1])
    with pytest.raises(ValueError, match="limits must be numbers"):
        kernel_of("triton", "clamp")(floats, min=math.nan)


@pytest.mark.gpu
@pytest.mark.parametrize("language", kernels_that_run())
def test_offsets_past_2_to_the_31(language):
    if torch.cuda.mem_get_info()[0] < 24 << 30:
        pytest.skip("it needs 7 GB, beside the other tests")
    x = torch.zeros(2**31 + 4099, dtype=torch.float16, device=DEVICE)
    x[-4200::3] = math.nan
    found = kernel_of(language, "isnan")(x)
    assert torch.equal(found[-5000:], x[-5000:].isnan())
    assert not found[:-5000].any()
    del x, found
    torch.cuda.empty_cache()
