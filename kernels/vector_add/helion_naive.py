"""The same kernel with an element for each thread, as in naive.cu. It cannot load more at a time."""

from pathlib import Path

from kernelscope.kernel import Kernel

from .helion_vectorized import vector_add as best

vector_add = Kernel(
    best.op, best.launch, lambda problem: [{"block_sizes": [256], "num_warps": 8}], Path(__file__)
)
