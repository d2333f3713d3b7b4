import importlib
import itertools

import numpy
import pytest
import torch
from arena import DEVICE, ON_GPU, check_cases
from catalog import bench_for, fault_of, kernels_that_run, misaligned, strided
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle, tl

from kernelscope import ops
from kernelscope.devices.chips import CHIPS
from kernelscope.kernel import Problem
from kernelscope.kernels.int4_mm import cuda_streaming
from kernelscope.kernels.int4_mm.op import INT4_MM
from kernelscope.kernels.int4_mm.packing import packed, quantized, unpacked
from kernelscope.op import Probe
from kernelscope.precision import PRECISIONS
from kernelscope.toolchain.emulation import mend_bf16_constants, mend_loop_bounds


@pytest.fixture(autouse=True)
def bf16_in_tritons_interpreter(monkeypatch):
    """By itself it computes with the bits, as if they were integers."""
    binary_op, dot = InterpreterBuilder.binary_op, InterpreterBuilder.create_dot

    def widened(x):
        return TensorHandle((x.data.astype(numpy.uint32) << 16).view(numpy.float32), tl.float32)

    def rounding_op(builder, a, b, op):
        if a.dtype.scalar != tl.bfloat16:
            return binary_op(builder, a, b, op)
        result = torch.from_numpy(op(widened(a).data, widened(b).data)).bfloat16()
        return TensorHandle(result.view(torch.uint16).numpy(), tl.bfloat16)

    mend_loop_bounds(), mend_bf16_constants()
    monkeypatch.setattr(InterpreterBuilder, "binary_op", rounding_op)
    monkeypatch.setattr(
        InterpreterBuilder, "create_dot", lambda self, a, b, *rest: dot(self, widened(a), widened(b), *rest)
    )


def test_each_language_passes_the_gate():
    expected = ["ok"] * 4 if ON_GPU else ["ok", "compiled", "unsupported", "ok"]
    results = check_cases("op=int4_mm")
    assert [r.status for r in results] == expected, [r.reason for r in results]


@pytest.mark.parametrize(
    "module", [f"{language}_streaming" for language in kernels_that_run()] + ["cuda_best"] * ON_GPU
)
def test_every_configuration_passes_the_gate(module):
    kernel = importlib.import_module(f"kernelscope.kernels.int4_mm.{module}").int4_mm
    for shape in [(1, 2176, 24), *[(16, 8192, 4104), (70, 4224, 14336), (7, 28672, 1024)] * ON_GPU]:
        bench = bench_for(INT4_MM, "bf16", Probe("random", shape))
        for config in kernel.candidates(kernel.problem_of(*bench.inputs)):
            bench.check_all(kernel(*bench.inputs, config=config))


@pytest.mark.parametrize("language", kernels_that_run())
def test_awkward_inputs_in_odd_layouts_pass_the_gate(language):
    def multiply(x, weights, scales_and_zeros):
        return ops.int4_mm(
            x.mT.contiguous().mT, misaligned(weights), strided(scales_and_zeros), language=language
        )

    assert fault_of(INT4_MM, "bf16", multiply) is None


def by_hand(
    x, weights, scales_and_zeros, rounds_to=torch.bfloat16, sums_in=torch.float32, bias=0, order=None
):
    scales, zeros = scales_and_zeros.transpose(0, 1).to(rounds_to).split(1, -1)
    levels = unpacked(weights)[..., order or slice(None)]
    weight = (levels + bias - 8) * scales + (zeros - bias * scales)
    by_group = torch.einsum("mgk,ngk->gmn", x.unflatten(1, (-1, 128)).float(), weight.float())
    return sum(by_group.to(sums_in)).bfloat16()


@pytest.mark.parametrize(
    ("slip", "probe"),
    [
        ({}, None),
        ({"rounds_to": torch.float16}, "extreme scales"),
        ({"sums_in": torch.float16}, "extreme scales"),
        ({"bias": 136}, "one token, one group"),
        ({"order": [*range(126), 127, 126]}, "one token, one group"),
    ],
)
def test_the_gate_tells_wrong_kernels_from_right_ones(slip, probe):
    fault = fault_of(INT4_MM, "bf16", lambda *inputs: by_hand(*inputs, **slip))
    assert (fault and fault.partition(":")[0]) == probe


def test_levels_lie_where_the_format_says():
    levels = torch.randint(16, (16, 256), generator=torch.manual_seed(0), dtype=torch.int32)
    words, found = packed(levels).tolist(), [[None] * 256 for _ in range(16)]
    for column, group, j, i, q, h in itertools.product(*map(range, (16, 2, 4, 4, 4, 2))):
        word = words[column // 8][group][4 * (column % 8) + q][j]
        found[column][128 * group + 32 * j + 8 * i + 2 * q + h] = word >> 4 * i + 16 * h & 15
    assert found == levels.tolist() == unpacked(packed(levels)).flatten(1).tolist()


@pytest.mark.gpu
def test_the_format_is_pytorchs():
    levels = torch.randint(16, (24, 384), dtype=torch.uint8, device=DEVICE)
    assert torch.equal(
        packed(levels), torch._convert_weight_to_int4pack(levels[:, ::2] << 4 | levels[:, 1::2], 8)
    )


def test_a_quantized_weight_is_within_half_a_step():
    weight = torch.randn(8, 256, generator=torch.manual_seed(0))
    weight[0, :128], weight[1] = 0, 3
    weights, scales_and_zeros = quantized(weight)
    restored = INT4_MM.reference(torch.eye(256), weights, scales_and_zeros.float()).T
    steps = scales_and_zeros[..., 0].T.repeat_interleave(128, 1)
    assert ((restored - weight).abs() <= 0.501 * steps.float()).all()


def test_sizes_that_the_format_cannot_hold_are_named():
    x, *weight = bench_for(INT4_MM, "bf16", Probe("random", (2, 256, 8))).inputs
    with pytest.raises(ValueError, match="multiples of 128 and 8, and are 200 and 8"):
        ops.int4_mm(x[:, :200], *weight)
    with pytest.raises(ValueError, match=r"multiples of 8 and 128, and not \[2, 256\]"):
        quantized(x)


@pytest.mark.parametrize("gpu", ["a100", "rtx_3060", "h100", "b200"])
def test_cuda_has_a_tile_for_any_gpu(gpu):
    for shape in itertools.product((1, 16, 5000), (128, 28672), (8, 128256)):
        best, *_ = cuda_streaming.candidates(Problem(shape, PRECISIONS["bf16"], CHIPS[gpu]))
        assert (
            best["stages"] * cuda_streaming.stage_bytes(best, best["tokens"])
            <= CHIPS[gpu].shared_memory_bytes
        )
