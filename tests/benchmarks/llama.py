"""Trains a small Llama twice from the same weights: on PyTorch's ops, and on kernelscope's. Needs a GPU.

The embedding and the optimizer are PyTorch's in both.

python tests/benchmarks/llama.py
"""

import statistics
import time
from types import SimpleNamespace

import torch
from torch import nn
from torch.nn import functional

from kernelscope import ops
from kernelscope.kernels.rope.op import ROPE

LAYERS, HIDDEN, HEADS, INNER, VOCABULARY = 4, 2048, 16, 5632, 32000
BATCH, TOKENS, STEPS = 8, 1000, 50
DEVICE = "cuda"

PYTORCH = SimpleNamespace(
    mm=torch.mm,
    vector_add=torch.add,
    swiglu=lambda gate, up: functional.silu(gate) * up,
    rope=ROPE.reference,
    rms_norm=lambda x, weight: functional.rms_norm(x, weight.shape, weight, eps=1e-6),
    attention=lambda q, k, v, causal: functional.scaled_dot_product_attention(q, k, v, is_causal=causal),
    cross_entropy=lambda logits, wanted: [functional.cross_entropy(logits.float(), wanted, reduction="none")],
)


class Block(nn.Module):
    def __init__(self, kernels):
        super().__init__()
        self.kernels = kernels
        self.q, self.k, self.v, self.o = (weight(HIDDEN, HIDDEN) for _ in range(4))
        self.gate, self.up, self.down = weight(INNER, HIDDEN), weight(INNER, HIDDEN), weight(HIDDEN, INNER)
        self.first_norm, self.second_norm = (nn.Parameter(torch.ones(HIDDEN)) for _ in range(2))

    def forward(self, x, cos, sin):
        mm, add, rope = self.kernels.mm, self.kernels.vector_add, self.kernels.rope
        normed = self.kernels.rms_norm(x, self.first_norm)
        q, k, v = (mm(normed, w.T).view(BATCH, TOKENS, HEADS, -1) for w in (self.q, self.k, self.v))
        heads = [part.transpose(1, 2) for part in (rope(q, cos, sin), rope(k, cos, sin), v)]
        attended = self.kernels.attention(*heads, causal=True)
        x = add(x, mm(attended.transpose(1, 2).reshape(x.shape), self.o.T))
        normed = self.kernels.rms_norm(x, self.second_norm)
        return add(x, mm(self.kernels.swiglu(mm(normed, self.gate.T), mm(normed, self.up.T)), self.down.T))


class Llama(nn.Module):
    def __init__(self, kernels):
        super().__init__()
        self.kernels = kernels
        self.embedding, self.head = weight(VOCABULARY, HIDDEN), weight(VOCABULARY, HIDDEN)
        self.blocks = nn.ModuleList(Block(kernels) for _ in range(LAYERS))
        self.norm = nn.Parameter(torch.ones(HIDDEN))
        pairs = HIDDEN // HEADS // 2
        angles = torch.arange(TOKENS)[:, None] * 10000 ** (-torch.arange(pairs) / pairs)
        self.cos, self.sin = nn.Buffer(angles.cos()), nn.Buffer(angles.sin())

    def forward(self, text):
        x = functional.embedding(text[:, :-1].flatten(), self.embedding)
        for block in self.blocks:
            x = block(x, self.cos, self.sin)
        logits = self.kernels.mm(self.kernels.rms_norm(x, self.norm), self.head.T)
        return self.kernels.cross_entropy(logits, text[:, 1:].flatten())[0].mean()


def weight(outputs, inputs):
    return nn.Parameter(0.02 * torch.randn(outputs, inputs))


def batches():
    """Made-up text with something to learn: each token is 1 to 4 more than the last."""
    torch.manual_seed(1)
    steps = torch.randint(1, 5, (STEPS, BATCH, TOKENS + 1), device=DEVICE)
    return steps.cumsum(-1) % VOCABULARY


class Training:
    def __init__(self, kernels, compiled):
        torch.manual_seed(0)
        with torch.device(DEVICE):
            model = Llama(kernels).bfloat16()
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=2e-4, fused=True)
        self.model = torch.compile(model, fullgraph=True) if compiled else model
        self.losses, self.times_ms = [], []

    def step(self, text):
        start = time.perf_counter()
        loss = self.model(text)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.losses.append(loss.item())
        self.times_ms.append(1e3 * (time.perf_counter() - start))


def main():
    trainings = {
        (name, "compiled" if compiled else "eager"): Training(kernels, compiled)
        for compiled in (False, True)
        for name, kernels in (("PyTorch", PYTORCH), ("kernelscope", ops))
    }
    for step, text in enumerate(batches()):
        in_turn = list(trainings.values())[:: (-1) ** step]  # so that all meet the same clocks
        for training in in_turn:
            training.step(text)
    print("| Ops | Mode | Step (ms) | First loss | Last loss | Largest gap to PyTorch's eager loss |")
    print("|---|---|--:|--:|--:|--:|")
    for (name, mode), training in trainings.items():
        losses, step_ms = training.losses, statistics.median(training.times_ms[5:])
        gap = max(abs(a - b) for a, b in zip(losses, trainings["PyTorch", "eager"].losses, strict=True))
        print(f"| {name} | {mode} | {step_ms:.1f} | {losses[0]:.3f} | {losses[-1]:.3f} | {gap:.3f} |")


if __name__ == "__main__":
    main()
