"""What torch.compile makes of the op, specialised for each shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import torch

from kernelscope.errors import Unsupported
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

    Inductor races a kernel's configurations on its first launch, and a product against its padded form while
    it compiles. It keeps the winners on disk. Beside the other compiling workers a race would be decided by
    chance, and the baseline would be timed with a poor choice. So what needs a race is left for later.
    """
    from torch._inductor import config
    from torch._inductor.runtime.benchmarking import benchmarker
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    with (
        config.patch(compile_threads=1),  # each core has a worker already
        substituted(CachingAutotuner, "run", lambda *arguments, **options: None),
        substituted(benchmarker, "benchmark_gpu", _refuse_to_race),
    ):
        yield


def _refuse_to_race(*arguments: object, **options: object) -> NoReturn:
    raise Unsupported("a race needs the GPU to itself")
