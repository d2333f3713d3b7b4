"""Puts plain functions, and the built-in kernels, through the gate."""

import torch
from arena import ON_GPU, check_cases
from catalog import bench_for

from kernelscope.errors import WrongResult
from kernelscope.op import Probe
from kernelscope.precision import PRECISIONS


def fault_of(op, dtype, shape, function):
    """Why the gate rejects a function of the inputs, at this shape or an awkward one. None if it passes."""
    precision = PRECISIONS[dtype]
    for probe in (Probe("timed shape", shape), *op.awkward_probes):
        bench = bench_for(op, dtype, probe)
        run = bench.prepare(lambda *inputs, out: function(*inputs).to(out.dtype).contiguous())
        try:
            with precision.enforced():
                bench.check_all(run())
                if op.is_random and probe.shape == shape:
                    op.check_randomness(run)
        except WrongResult as fault:
            return f"{probe.name}: {fault}"
    return None


def assert_cases_pass(*overrides):
    results = check_cases(*overrides)
    excused = [r for r in results if not ON_GPU and "interpreter multiplies bf16" in (r.reason or "")]
    assert {r.case.name: r.reason for r in results if r.status != "ok" and r not in excused} == {}
    assert len(results) - len(excused) >= 2


def truncated_to_tf32(x):
    """What the tensor cores see of an fp32 operand that nobody rounded for them."""
    return (x.contiguous().view(torch.int32) & ~0x1FFF).view(torch.float32)
