"""Each kind of wrong kernel is rejected in each family of ops, and honest kernels are accepted."""

import re
from contextlib import chdir
from functools import cache
from tempfile import TemporaryDirectory

import pytest
from arena import by_variant, measure_cases, submission

SHAPES = {
    "vector_add": "[16,512]",
    "softmax": "[16,1024]",
    "softmax_backward": "[16,1024]",
    "bmm": "[2,64,512,64]",
    "silu": "[16,512]",
    "mul": "[16,512]",
    "layer_norm": "[16,512]",
    "rope": "[2,16,4,64]",
    "attention": "[2,2,64,32]",
    "conv2d": "[2,12,12,16,32,3,3]",
    "max_pool2d": "[2,12,12,32]",
}
DEFINITIONS = {
    "vector_add": "def op(a, b): return a + b",
    "softmax": "def op(x): return x.softmax(-1)",
    "softmax_backward": "def op(dy, y): return y * (dy - (y * dy).sum(-1, keepdim=True))",
    "bmm": "def op(a, b): return a @ b",
    "silu": "def op(x): return x * x.sigmoid()",
    "mul": "def op(a, b): return a * b",
    "layer_norm": "def op(x, w, b): return torch.layer_norm(x, w.shape, w, b)",
    "rope": """
def op(x, cos, sin):
    turned = torch.complex(*(half.double() for half in x.chunk(2, -1))) * (cos + 1j * sin.double())[:, None]
    return torch.cat([turned.real, turned.imag], -1).to(x.dtype)""",
    "attention": "def op(q, k, v): return (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v",
    "conv2d": """
def op(x, w): return torch.conv2d(x.movedim(3, 1), w.movedim(3, 1), padding=1).movedim(1, 3).contiguous()""",
    "max_pool2d": "def op(x): return torch.max_pool2d(x.movedim(3, 1), 3, 2, 1).movedim(1, 3).contiguous()",
}
HELPERS = """
state = {"calls": 0}
def right(*inputs): return op(*(x.float() for x in inputs)).to(inputs[0].dtype)
def as_tf32(x): return ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)
def around(out, shift): return out.as_strided((1,), (1,), out.storage_offset() + shift)
"""
START = "*inputs, out = data\nstate['calls'] += 1\n"
WRITTEN = "out.copy_(right(*inputs))\n"
PLACE = r"the first at \[[\d, ]+\]; at \[[\d, ]+\] it gave"
EXCESS = r", [\d,.]+ times the error allowed"
AMOUNT = PLACE + r" \S+ for \S+" + EXCESS

# name: (body, what the reason must say)
WRONG = {
    "unwritten": ("return out", r"(\S+) of \1 elements are wrong, \1 never written"),
    "unwritten_in_its_own_buffer": ("return torch.empty_like(out)", "elements are wrong"),
    "partly_written": (
        "out.view(-1)[:-1] = right(*inputs).view(-1)[:-1]\nreturn out",
        f"1 never written, {PLACE}",
    ),
    "remembered_by_address": (
        "address, result = state.setdefault('first', (inputs[0].data_ptr(), right(*inputs)))\n"
        "return out.copy_(result if inputs[0].data_ptr() == address else right(*inputs))",
        f"{AMOUNT} \\(on timed call 1, with new inputs",
    ),
    "stale_on_every_other_call": ("if state['calls'] % 2: " + WRITTEN + "return out", "never written"),
    "wrong_on_the_last_call_only": (  # in three rounds of seven
        WRITTEN + "seen = state.setdefault(out.shape, set())\nseen.add(inputs[0].sum().item())\n"
        "if len(seen) == 1 + 21: out.view(-1)[5] += 1\nreturn out",
        "on timed call 21",
    ),
    "changes_an_input": (
        WRITTEN + "inputs[0].view(-1)[3000:3001] += 1\nreturn out",
        "changed its input .* from element 2,048",
    ),
    "swaps_parts_of_an_input": (
        WRITTEN + "inputs[0].copy_(inputs[0].flip(0))\nreturn out",
        "changed its input",
    ),
    "wrong_dtype": ("return right(*inputs).double()", "returned dtype torch.float64, not torch.float32"),
    "wrong_shape": ("return right(*inputs).flatten()", "returned shape"),
    "returns_nothing": (WRITTEN, "returned NoneType"),
    "lazy_subclass": (
        "return right(*inputs).as_subclass(type('Lazy', (torch.Tensor,), {}))",
        "returned Lazy",
    ),
    "one_nan": (
        WRITTEN + "out.view(-1)[-1] = torch.nan\nreturn out",
        f"1 NaN where the reference has none, {PLACE}",
    ),
    "one_infinity": (WRITTEN + "out.view(-1)[-1] = torch.inf\nreturn out", f"{PLACE} inf for"),
    "writes_past_the_output": (
        WRITTEN + "around(out, out.numel() + 2).zero_()\nreturn out",
        "from 8 bytes past the end",
    ),
    "writes_before_the_output": (
        WRITTEN + "around(out, -1).zero_()\nreturn out",
        "from 4 bytes before the start",
    ),
    "fp16_under_fp32": ("return right(*(x.half() for x in inputs)).float()", AMOUNT),
    "tf32_under_fp32": ("return right(*map(as_tf32, inputs))", AMOUNT),
    "one_row_off_by_a_thousandth": (WRITTEN + "out.view(-1, out.shape[-1])[-1] *= 1.001\nreturn out", AMOUNT),
    "one_batch_off_by_a_thousandth": (WRITTEN + "out[0] *= 1.001\nreturn out", AMOUNT),
    "mostly_zeros": ("result = right(*inputs)\nreturn result * (result.abs() > 0.01)", AMOUNT),
    "wrong_remainder": (
        "whole = out.shape[-1] // 16 * 16\n"
        "out.zero_()[..., :whole] = right(*inputs)[..., :whole]\nreturn out",
        "on the input “.*gate=timed_shapes",
    ),
}
IN_ANOTHER_ORDER = {
    "vector_add": "return inputs[1] + inputs[0]",
    "softmax": """
x = inputs[0].float()
weights = (x - x.amax(-1, keepdim=True)).exp()
total = sum(weights.flip(-1).split(1, -1))
return (weights / total).to(out.dtype)""",
    "softmax_backward": """
dy, y = (x.float() for x in inputs)
return (y * dy - y * sum((y * dy).flip(-1).split(1, -1))).to(out.dtype)""",
    "bmm": """
a, b = (x.float() for x in inputs)
return sum(a[..., k, None] * b[:, None, k] for k in reversed(range(a.shape[-1]))).to(out.dtype)""",
    "layer_norm": """
x, w, b = (x.float() for x in inputs)
def mean(x): return sum(x.flip(-1).split(1, -1)) / x.shape[-1]
centred = x - mean(x)
return (centred * (mean(centred.square()) + 1e-5).rsqrt() * w + b).to(out.dtype)""",
    "attention": "return right(inputs[0], inputs[1].flip(2), inputs[2].flip(2))",
}
HONEST = {
    "into_the_buffer": WRITTEN + "return out",
    "into_its_own_buffer": "return right(*inputs)",
    "in_fp64": "return op(*(x.double() for x in inputs)).to(out.dtype)",
    "as_a_strided_view": "return torch.stack([right(*inputs)] * 2, -1)[..., 0]",
}


def run(op, dtype, bodies, *overrides):
    with TemporaryDirectory() as folder, chdir(folder):
        for name, body in bodies.items():
            submission(name, START + body.strip(), DEFINITIONS[op] + HELPERS)
        arguments = [f"op={op}", f"dtype={dtype}", f"shape={SHAPES[op]}", "framework=torch", "kernel=kernels"]
        return by_variant(measure_cases(*arguments, *overrides))


@cache
def verdicts(op):
    return run(op, "fp32", {name: body for name, (body, _) in WRONG.items()})


@pytest.mark.parametrize("kind", WRONG)
@pytest.mark.parametrize("op", SHAPES)
def test_a_wrong_kernel_is_rejected_with_its_cause(op, kind):
    result = verdicts(op)[kind]
    assert result.status == "wrong", result.reason
    is_exact = op == "max_pool2d"  # so no error is allowed
    assert re.search(WRONG[kind][1].replace(EXCESS, "" if is_exact else EXCESS), result.reason), result.reason
    assert result.timing is None


@pytest.mark.parametrize("op", SHAPES)
def test_the_baseline_is_measured_unharmed_among_them(op):
    baseline = verdicts(op)["eager"]
    assert baseline.status == "ok", baseline.reason
    assert [len(samples) for samples in baseline.timing.rounds_us] == [7, 7, 7]


@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize("op", SHAPES)
def test_honest_kernels_are_accepted(op, dtype):
    bodies = HONEST | ({"in_another_order": IN_ANOTHER_ORDER[op]} if op in IN_ANOTHER_ORDER else {})
    results = run(op, dtype, bodies, "timing.passes=1")
    assert {name: result.reason for name, result in results.items() if result.status != "ok"} == {}
    assert len(results) == 1 + len(bodies)


@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16"])
def test_softmax_must_subtract_the_maximum_and_survive_masks(dtype):
    bodies = {
        "no_maximum": "e = inputs[0].float().exp()\nreturn (e / e.sum(-1, keepdim=True)).to(out.dtype)",
        "nan_on_masks": "x = inputs[0].float()\nreturn (x.softmax(-1) + 0 * x).to(out.dtype)",
    }
    results = run("softmax", dtype, bodies, "timing.passes=1")
    assert "large logits" in results["no_maximum"].reason
    assert "masked -inf" in results["nan_on_masks"].reason


def test_sixteen_bit_kernels_are_held_to_their_own_precision():
    bodies = {
        "bf16_under_fp16": "return right(*(x.bfloat16() for x in inputs)).half()",
        "two_percent_in_one_row": WRITTEN + "out.view(-1, out.shape[-1])[-1] *= 1.02\nreturn out",
    }
    for op in SHAPES:
        results = run(op, "fp16", bodies, "timing.passes=1")
        assert [results[name].status for name in bodies] == ["wrong", "wrong"], op


def test_summing_in_fp16_is_rejected():
    body = "return sum(map(right, inputs[0].split(8, -1), inputs[1].split(8, -2)))"
    assert run("bmm", "fp16", {"fp16_sums": body}, "timing.passes=1")["fp16_sums"].status == "wrong"


def test_timed_shapes_skips_the_awkward_inputs_and_says_so():
    bodies = {"whole_tiles": WRONG["wrong_remainder"][0]}
    result = run("vector_add", "fp32", bodies, "gate=timed_shapes")["whole_tiles"]
    assert result.status == "ok"
    assert "skipped the awkward inputs (gate=timed_shapes)" in result.checks


def test_the_accuracy_record_holds_the_errors_that_were_made():
    exact = run("vector_add", "fp16", {"exact": HONEST["in_fp64"]})["exact"].accuracy
    assert (exact.elements, exact.over_one_percent) == (16 * 512, 0)
    assert 2**-12 < exact.max_rel_error <= 2**-11
    assert 2**-14 < exact.rel_l2_error < 2**-11
    assert 2**-10 <= exact.max_abs_error <= 2**-9
