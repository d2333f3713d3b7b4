"""Without a GPU, only what the compiler makes of the CUDA kernels can be checked."""

import re

import pytest
import torch
from catalog import fault_of

from kernelscope.devices.chips import ARCHITECTURES, CHIPS
from kernelscope.errors import Unsupported
from kernelscope.kernels.attention import cuda_best, cuda_mma, cuda_overlapped, cuda_wgmma
from kernelscope.kernels.attention_backward import cuda_best as backward_best
from kernelscope.kernels.attention_backward import cuda_mma as backward_mma
from kernelscope.kernels.attention_backward import cuda_overlapped as backward_overlapped
from kernelscope.op import Probe
from kernelscope.precision import PRECISIONS
from kernelscope.toolchain import catalog
from kernelscope.toolchain.disassembly import code_facts, sass
from kernelscope.toolchain.offline import compiling_for

FORWARD, BACKWARD = cuda_best.attention_forward, backward_best.attention_backward
KERNELS = {
    "mma": cuda_mma.attention_forward,
    "wgmma": cuda_wgmma.attention_forward,
    "overlapped": cuda_overlapped.attention_forward,
    "backward mma": backward_mma.attention_backward,
    "backward overlapped": backward_overlapped.attention_backward,
}


def compiled(kernel, arch, head_size, dtype="bf16"):
    signature = kernel.op.signature((2, 16, 4000, head_size), PRECISIONS[dtype])
    with compiling_for(ARCHITECTURES[arch]) as binaries:
        kernel(*(spec.empty("meta") for spec in signature.inputs), causal=True)
    return {binary.name: binary for binary in binaries}


@pytest.mark.parametrize(("kernel", "head_size"), [(FORWARD, 128), (BACKWARD, 64), (BACKWARD, 128)])
def test_on_hopper_the_exponentials_run_beside_a_product(kernel, head_size):
    """ptxas may wait after each wgmma, or move a wait up, and the results stay the same."""
    (binary,) = (x for name, x in compiled(kernel, "sm_90a", head_size).items() if "overlapped" in name)
    _, *after_each_wait = re.split(r"WARPGROUP\.DEPBAR\.LE gsb0, ", sass(binary))
    assert len(after_each_wait) == 4
    assert any(code.startswith("0x1") and code.count("MUFU.EX2") >= 32 for code in after_each_wait)
    assert code_facts(binary).spill_bytes == 0


def test_other_gpus_take_the_portable_kernels():
    binaries = compiled(FORWARD, "sm_80", 100, "fp16") | compiled(BACKWARD, "sm_80", 100, "fp16")
    assert [name for name, binary in binaries.items() if "mma.sync" in binary.ptx] == [
        "attention_mma",
        "attention_query_gradients",
        "attention_key_gradients",
    ]


@pytest.mark.parametrize(
    ("kernel", "arch", "head_size", "dtype", "reason"),
    [
        (KERNELS["wgmma"], "sm_100", 64, "bf16", "needs Hopper"),
        (KERNELS["backward overlapped"], "sm_80", 64, "bf16", "needs Hopper"),
        (FORWARD, "sm_90a", 256, "bf16", "up to 128, not 256"),
        (BACKWARD, "sm_80", 64, "fp32", "fp16 and bf16, not fp32"),
    ],
)
def test_what_they_cannot_take_is_named(kernel, arch, head_size, dtype, reason):
    with pytest.raises(Unsupported, match=reason):
        compiled(kernel, arch, head_size, dtype)


@pytest.mark.parametrize("name", ["attention", "attention_forward", "attention_backward"])
@pytest.mark.parametrize(
    ("gpu", "dtype", "head_size", "language"),
    [
        ("h100", torch.bfloat16, 128, "cuda"),
        ("h100", torch.float16, 40, "cuda"),
        ("h100", torch.bfloat16, 136, "triton"),
        ("h100", torch.float32, 64, "triton"),
        ("a100", torch.bfloat16, 64, "triton"),
    ],
)
def test_cuda_is_the_default_where_it_is_known_to_be_faster(
    monkeypatch, name, gpu, dtype, head_size, language
):
    monkeypatch.setattr(catalog, "target_of", lambda device: CHIPS[gpu])
    choose = catalog.fastest_language.__wrapped__
    assert choose(name, dtype, torch.device("cuda"), False, head_size) == language


@pytest.mark.gpu
@pytest.mark.parametrize("params", [{}, {"causal": True, "group": 3}], ids=["plain", "masked"])
@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
@pytest.mark.parametrize("name", KERNELS)
def test_every_configuration_passes_the_gate(name, dtype, params):
    kernel = KERNELS[name]
    op = kernel.op.with_params(**params)
    if "mma" not in name.split() and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs Hopper")
    shapes = [(2, 9, 4096, 64), (2, 9, 4096, 128), (1, 3, 16384, 128), (3, 33, 1100, 80)]
    for probe in [*op.awkward_probes, *(Probe(str(shape), shape) for shape in shapes)]:
        inputs = [spec.empty("cuda") for spec in op.signature(probe.shape, PRECISIONS[dtype]).inputs]
        for config in kernel.candidates(kernel.problem_of(*inputs, **params)):
            run = lambda *inputs, config=config: kernel(*inputs, config=config, **params)
            assert fault_of(op, dtype, run, [probe]) is None, config
