"""What `assert_correct` and `compare` cost in time and memory. It needs a GPU with 40 GB.

python tests/benchmarks/call_cost.py cpu|cuda|compare|memory

Each part takes a process of its own, so that none warms another up.
"""

import gc
import sys
import time

import torch
import torch.nn.functional as F

import kernelscope

GB = 1e9


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def peak_bytes(call):
    """Beyond what was held before."""
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before


def memory(name, function, inputs, backward=False):
    sizes = []

    def alone():
        outputs = [function(*inputs)]
        if backward:
            sources = [x for x in inputs if x.requires_grad]
            upstream = torch.ones_like(outputs[0])
            outputs += [upstream, *torch.autograd.grad(outputs[0], sources, upstream)]
        sizes.extend(x.nbytes for x in (*inputs, *outputs))

    own = peak_bytes(alone)
    needed = peak_bytes(lambda: kernelscope.assert_correct(function, function, inputs, backward)) - own
    print(
        f"{name}: {sum(sizes) / GB:.1f} GB of inputs and outputs; the check needs {needed / GB:.1f} GB beyond"
        f" the reference's {own / GB:.1f}, of an allowed {3 * sum(sizes) / GB + 2:.1f}",
        flush=True,
    )


def randn(*shape, dtype=torch.bfloat16, **options):
    return torch.randn(shape, device="cuda", dtype=dtype, **options)


def rms_norm(x, weight):
    return weight * (x.float() * (x.float().square().mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


def first_check(device):
    x = torch.randn(64, 256, device=device)
    check = lambda: kernelscope.assert_correct(lambda x: x * x.sigmoid(), F.silu, (x,))
    print(f"assert_correct on {device}: {seconds(check):.2f} s, then {seconds(check):.2f} s")


def comparisons():
    for dtype in (torch.float32, torch.bfloat16):
        x = randn(8192, 18432 // dtype.itemsize, dtype=dtype)
        for attempt in ("first", "second"):
            start = time.perf_counter()
            outcome = kernelscope.compare({"a": torch.relu, "b": lambda x: x.clamp(min=0)}, torch.relu, (x,))
            times = ", ".join(f"{row['time_us']:.0f}" for row in outcome.rows)
            print(
                f"{attempt} compare in {dtype}, of calls of {times} µs: {time.perf_counter() - start:.2f} s"
            )


def memories():
    memory("ReLU, fp32", torch.relu, (randn(4096, 1 << 18, dtype=torch.float32),))
    memory("ReLU, bf16", torch.relu, (randn(4096, 1 << 19),))
    memory("softmax of one row", lambda x: x.softmax(-1), (randn(1 << 29, dtype=torch.float32),))
    memory("matmul", torch.matmul, (randn(65536, 8192), randn(8192, 8192)))
    memory(
        "causal attention",
        lambda *x: F.scaled_dot_product_attention(*x, is_causal=True),
        [randn(4, 32, 4096, 128) for _ in "qkv"],
    )
    inputs = (randn(8, 16384, 4096, requires_grad=True), randn(4096, requires_grad=True))
    memory("RMSNorm and its gradients", rms_norm, inputs, backward=True)
    inputs = (randn(8192, 128256, requires_grad=True), torch.randint(128256, (8192,), device="cuda"))
    memory("cross entropy and its gradient", F.cross_entropy, inputs, backward=True)


if __name__ == "__main__":
    {"compare": comparisons, "memory": memories}.get(sys.argv[1], lambda: first_check(sys.argv[1]))()
