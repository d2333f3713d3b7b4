"""An op that takes either floats or integers, and never converts one into the other."""

import torch

from kernelscope.op import Op
from kernelscope.precision import Precision


class TypedOp(Op):
    takes_floats = True

    def input_dtypes(self, precision: Precision) -> list[torch.dtype]:
        """None for the other kind of number, so that a kernel refuses such tensors."""
        fits = precision.storage.is_floating_point == self.takes_floats
        return super().input_dtypes(precision) if fits else []
