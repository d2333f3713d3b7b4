"""Times Liger's cross entropy and RMSNorm beside ours, through `compare`, as a user would.

pip install liger-kernel && python tests/benchmarks/liger_speed.py

Both cross entropies compute their gradient in the forward pass. Of RMSNorm, the backward pass is of interest.
"""

from functools import partial

import torch
import torch.nn.functional as F
from liger_kernel.transformers import functional as liger

import kernelscope
from kernelscope import ops

LANGUAGES = ("cuda", "triton", "helion")
EPS = 1e-6  # that of ops.rms_norm


def leaf(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16, requires_grad=True)


def mean_loss(logits, targets, language):
    return ops.cross_entropy(logits, targets, language=language)[0].mean().to(logits.dtype)


def rms_norm(x, weight):
    return F.rms_norm(x, weight.shape, weight, EPS)


def compare(ours, ligers, reference, inputs):
    candidates = {language: partial(ours, language=language) for language in LANGUAGES} | {"liger": ligers}
    print(kernelscope.compare(candidates, reference, inputs, backward=True, may_overwrite=True), flush=True)


compare(ops.rms_norm, partial(liger.liger_rms_norm, eps=EPS), rms_norm, (leaf(32768, 4096), leaf(4096)))
targets = torch.randint(128256, (8192,), device="cuda")
compare(mean_loss, liger.liger_cross_entropy, F.cross_entropy, (leaf(8192, 128256), targets))
