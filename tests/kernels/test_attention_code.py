"""What Triton and Helion make of attention on Hopper. These slips cost speed, and change no result."""

import json
import os
import subprocess
import sys

import pytest

COUNT = """
import json, sys
from importlib import import_module
from kernelscope.devices.chips import CHIPS
from kernelscope.precision import PRECISIONS
from kernelscope.toolchain.disassembly import sass
from kernelscope.toolchain.offline import compiling_for

op, language, shape = json.loads(sys.argv[1])
kernel = getattr(import_module(f"kernelscope.kernels.{op}.{language}_flash"), op)
inputs = [spec.empty("meta") for spec in kernel.op.signature(tuple(shape), PRECISIONS["fp16"]).inputs]
with compiling_for(CHIPS["h100"]) as binaries:
    kernel(*inputs, causal=True)
names = "HGMMA", "WARPGROUP.DEPBAR", "LDGSTS"
print(json.dumps([[sass(binary).count(name) for name in names] for binary in binaries]))
"""


@pytest.mark.parametrize("language", ["triton", "helion"])
@pytest.mark.parametrize(
    ("op", "shape"), [("attention", [2, 16, 4096, 128]), ("attention_backward", [2, 16, 3001, 128])]
)
def test_products_are_not_serialised_and_the_tma_feeds_the_loops(op, shape, language):
    command = [sys.executable, "-c", COUNT, json.dumps([op, language, shape])]
    counts = json.loads(subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "0"}))
    assert counts
    for products, waits, copies_by_threads in counts:
        assert waits < products / 2
        assert copies_by_threads == 0
