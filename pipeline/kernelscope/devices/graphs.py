"""Captures a call in a CUDA graph, and survives one that cannot be captured."""

from collections.abc import Callable
from contextlib import suppress

import torch

from kernelscope.errors import Unsupported, first_line


def captured(call: Callable[[], object]) -> Callable[[], object]:
    graph, pool, stream = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        call()  # libraries set up their workspace for each stream
        try:
            with torch.cuda.graph(graph, pool, stream):
                returned = call()
        except RuntimeError as error:
            _end_failed_capture(pool)
            cause = first_line(error.__context__ or error)
            raise Unsupported(f"it cannot be captured in a CUDA graph: {cause}") from error

    def replay() -> object:
        graph.replay()
        return returned

    return replay


def _end_failed_capture(pool: tuple[int, int]) -> None:
    """PyTorch leaves its allocator and its generator in the state of capturing."""
    with suppress(RuntimeError):
        torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.zeros(1, device="cuda")
