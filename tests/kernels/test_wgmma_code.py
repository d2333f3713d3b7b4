"""What the compiler makes of the CUDA products on Hopper. A slip here costs speed, and changes no result."""

import pytest
import torch

from kernelscope.devices.chips import CHIPS
from kernelscope.kernels.matmul.cuda_best import ON_HOPPER
from kernelscope.toolchain.disassembly import sass
from kernelscope.toolchain.offline import compiling_for


@pytest.mark.parametrize("variant", ON_HOPPER)
@pytest.mark.parametrize("tokens", [5, 1000])
def test_a_product_does_not_wait_for_the_one_before(variant, tokens):
    x, weight = (torch.empty(rows, 32768, dtype=torch.bfloat16, device="meta") for rows in (tokens, 768))
    with compiling_for(CHIPS["h100"]) as binaries:
        ON_HOPPER[variant].mm(x, weight.T)
    code = sass(binaries[0])
    assert 0 < code.count("WARPGROUP.DEPBAR") < code.count("HGMMA")
