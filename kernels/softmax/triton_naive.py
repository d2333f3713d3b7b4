"""The streaming kernel with an element for each thread, as in naive.cu: narrow loads, and two passes."""

from pathlib import Path

from kernelscope.kernel import Kernel

from .triton_online import softmax as best

softmax = Kernel(
    best.op, best.launch, lambda problem: [{"ROWS": 1, "COLUMNS": 128, "num_warps": 4}], Path(__file__)
)
