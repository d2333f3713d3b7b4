"""The reference, baseline and error bound of scale_rows."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from kernelscope.op import Op, Probe, Shape
from kernelscope.precision import FLOATS, Precision


def as_under_loss_scaling(x: Tensor, factors: Tensor) -> None:
    """These factors overflow fp16, and their products do not."""
    x.mul_(2**-10)
    factors.mul_(2**18)


class ScaleRows(Op):
    input_names = ("x", "factors")
    precisions = FLOATS
    awkward_probes = (
        Probe("one element", (1, 1)),
        Probe("several rows in 16 bytes", (1031, 3)),
        Probe("odd size", (9, 781)),
        Probe("wide rows", (3, 20011)),
        Probe("large factors", (9, 781), as_under_loss_scaling),
    )
    large_probe = Probe("past 2^31 elements", (2**21 + 3, 1025))

    def input_shapes(self, shape: Shape) -> list[Shape]:
        return [shape, shape[:-1]]

    def input_dtypes(self, precision: Precision) -> list[torch.dtype]:
        return [precision.storage, torch.float32]

    def reference(self, *inputs: Tensor) -> Tensor:
        x, factors = inputs
        return (x * factors[..., None]).to(x.dtype)

    def baseline(self, *inputs: Tensor, out: Tensor) -> Tensor:
        x, factors = inputs
        return torch.mul(x, factors[..., None], out=out)

    def error_bound(self, inputs: Sequence[Tensor], reference: Tensor, precision: Precision) -> Tensor:
        """That of `mul`: one product, which is rounded to the dtype in any direction."""
        return 2 * precision.roundoff * reference.abs() + precision.underflow

    def flops(self, shape: Shape) -> int:
        return math.prod(shape)

    def window(self, inputs: Sequence[Tensor], first_row: int, rows: int) -> list[Tensor]:
        x, factors = inputs
        return [
            each[first_row : first_row + rows] for each in (x.reshape(-1, x.shape[-1]), factors.flatten())
        ]


SCALE_ROWS = ScaleRows("scale_rows")
