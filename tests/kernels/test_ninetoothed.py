import sys
from importlib import import_module
from importlib.util import find_spec

import pytest
import torch
import triton
from arena import DEVICE, ON_GPU, check_cases
from catalog import compile_cases, fault_of

from kernelscope.errors import Unsupported
from kernelscope.frameworks.ninetoothed import generate
from kernelscope.kernels.softmax.op import SOFTMAX, mask_most
from kernelscope.op import Probe

installed = pytest.mark.skipif(find_spec("ninetoothed") is None, reason="NineToothed is not installed")
CASES = {
    "vector_add": ["shape=[67,131]"],
    "softmax": ["shape=[9,256]"],
    # The interpreter needs a second for each tile of the generated index arithmetic.
    "mm": ["shape=[136,72,264]"] if ON_GPU else ["shape=[9,67,70]", "gate=timed_shapes"],
}


def own_results(op, *overrides):
    results = check_cases(f"op={op}", "framework=ninetoothed", *overrides)
    return [result for result in results if result.case.framework == "ninetoothed"]


@pytest.fixture(autouse=True)
def no_search(monkeypatch):
    monkeypatch.setattr(triton, "autotune", lambda *args, **kwargs: pytest.fail("a search was set up"))


@installed
@pytest.mark.parametrize("op", CASES)
def test_each_op_passes_the_gate_in_each_dtype(op):
    results = own_results(op, *CASES[op])
    emulated_wrongly = [] if ON_GPU or op != "mm" else [("bf16", "unsupported")]
    assert [(r.case.dtype, r.status) for r in results if r.status != "ok"] == emulated_wrongly, results
    assert len(results) >= 3


@installed
def test_rows_too_wide_for_registers():
    softmax = import_module("kernelscope.kernels.softmax.ninetoothed_online").softmax
    assert fault_of(SOFTMAX, "fp32", softmax, [Probe("wide", (2, 40001), mask_most)]) is None


@installed
@pytest.mark.skipif(ON_GPU, reason="there the gate's test compiles them")
def test_the_kernels_compile_and_fp32_stays_off_the_tensor_cores():
    built = compile_cases(["op=vector_add,softmax,mm", "framework=ninetoothed", "dtype=fp32,tf32"])
    assert [name.split()[:2] for name, code in built.items() if code.tensor_cores] == [["mm", "tf32"]]
    assert [code.widest_load_bytes for code in built.values()] == [16] * 4


def copy(source, to):
    to = source  # noqa: F841


@installed
def test_an_open_block_size_starts_no_search():
    import ninetoothed

    block = ninetoothed.block_size()
    tensors = [ninetoothed.Tensor(1), ninetoothed.Tensor(1)]
    with pytest.raises(ValueError, match="fixed"):
        generate(lambda *given: tuple(x.tile((block,)) for x in given), copy, tensors, num_warps=4)


@installed
def test_tensors_past_its_32_bit_offsets_are_refused():
    add = import_module("kernelscope.kernels.vector_add.ninetoothed_vectorized").vector_add
    huge = torch.empty(2**31, device="meta")
    with pytest.raises(Unsupported, match="32-bit offsets"):
        add(huge, huge)
    assert add(*torch.ones(2, 4, device=DEVICE)).tolist() == [2] * 4


def test_without_the_package_the_reason_is_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ninetoothed", None)
    (result,) = own_results("vector_add", "dtype=fp32", "shape=[8]")
    assert result.status == "unsupported"
    assert "pip install ninetoothed" in result.reason
