"""What torch.compile makes of the op, specialised for each shape."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kernelscope.frameworks import Contender, Request
from kernelscope.problems.function import FunctionProblem
from kernelscope.toolchain.substitution import substituted

# One for each probe and the timed shape. Past its limit, Dynamo would quietly run the eager op.
SHAPES_PER_WORKLOAD = 32


def build(request: Request) -> Contender:
    torch.compiler.reset()
    torch._dynamo.config.recompile_limit = SHAPES_PER_WORKLOAD
    if isinstance(op := request.op, FunctionProblem):
        runner = op.runner(torch.compile(op.function, fullgraph=True, dynamic=False))
        return Contender(runner, surroundings=op.surroundings)
    compiled = torch.compile(op.eager, fullgraph=True, dynamic=False)
    return Contender(lambda *inputs, out: compiled(*inputs))


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Inductor's kernels are built, and not launched.

    A first launch races a kernel's configurations and keeps the winner on disk. Beside the other compiling
    workers that race would be decided by chance, and the baseline would be timed with a poor configuration.
    """
    from torch._inductor import config
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    with (
        config.patch(compile_threads=1),  # each core has a worker already
        substituted(CachingAutotuner, "run", lambda *arguments, **options: None),
    ):
        yield
