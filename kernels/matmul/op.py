import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kernelscope.kernel import Kernel, Problem
from kernelscope.op import Op, Probe, Shape
from kernelscope.precision import Precision

# Errors beyond fp32 summation, in roundoffs of the declared precision: of the element, of the output's scale.
ROUNDINGS = {
    "fp32": (2, 0),
    "tf32": (4, 6),  # both operands may be truncated, which also shrinks every product
    "fp16": (2, 2),  # the result, and partial sums of a split K
    "bf16": (2, 2),
}


def norms_of_products(a: Tensor, b: Tensor) -> Tensor:
    """For each output. A GPU finds them far faster in bf16, less the most that its rounding can add."""
    if a.is_cuda:
        return (a.bfloat16().square() @ b.bfloat16().square()).double().sqrt_().mul_(1 - 2**-6)
    return (a.square() @ b.square()).sqrt()


class Matmul(Op):
    """The shape is (batch, M, K, N), or (M, K, N) when not batched."""

    input_names: tuple[str, ...] = ("a", "b")
    multiplies_matrices = True

    def __init__(self, name: str, batched: bool) -> None:
        super().__init__(name)
        self.rank = 3 if batched else 2
        self.awkward_probes = (
            Probe("sizes of 1", (1, 1, 1, 1)[-1 - self.rank :]),
            Probe("odd sizes", (3, 67, 45, 131)[-1 - self.rank :]),
            Probe("aligned rows, ragged tiles", (2, 136, 72, 264)[-1 - self.rank :]),
        )
        self.large_probe = Probe("past 2^31 elements", (1, 2**25 + 136, 64, 64)[-1 - self.rank :])

    def input_shapes(self, shape: Shape) -> list[Shape]:
        *batch, m, k, n = shape
        return [(*batch, m, k), (*batch, k, n)]

    def output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], shape[-1])

    def shape_of(self, *inputs: Tensor) -> Shape:
        if any(x.ndim != self.rank for x in inputs):
            raise ValueError(
                f"{self.name} takes {self.rank}-D tensors, not {[list(x.shape) for x in inputs]}"
            )
        return (*inputs[0].shape, inputs[1].shape[-1])

    def reference(self, *inputs: Tensor) -> Tensor:
        return torch.matmul(*inputs)

    def baseline(self, *inputs: Tensor, out: Tensor) -> Tensor:
        return torch.matmul(*inputs, out=out)

    def error_bound(self, inputs: Sequence[Tensor], reference: Tensor, precision: Precision) -> Tensor:
        """Products cancel, so the bound follows the size that their partial sums reach."""
        a, b = inputs
        scale, size = norms_of_products(a, b), reference.abs()
        of_element, of_scale = ROUNDINGS[precision.name]
        rounding = precision.roundoff * (of_element * size + of_scale * scale)
        return rounding + precision.summation_error(a.shape[-1]) * (scale + size) + precision.underflow

    def flops(self, shape: Shape) -> int:
        return 2 * math.prod(shape)

    def sizes(self, shape: Shape) -> dict[str, int]:
        return dict(zip(("batch", "m", "k", "n")[-len(shape) :], shape, strict=True))

    def window(self, inputs: Sequence[Tensor], first_row: int, rows: int) -> list[Tensor]:
        a, b = (x.view(-1, *x.shape[-2:]) for x in inputs)
        (m, k), n = a.shape[1:], b.shape[-1]
        batch, row = divmod(first_row, m)
        rows = max(1, rows * n // max(n, k))  # a window of `a` must be no larger than one of the output
        if row == 0 and (matrices := rows // max(m, k)):
            return [a[batch : batch + matrices], b[batch : batch + matrices]]
        return [a[batch, row : row + rows], b[batch]]


class AddMatmul(Matmul):
    """bias + a @ b, as in a linear layer. The shape is (M, K, N), and the bias has N elements."""

    input_names = ("bias", "a", "b")

    def input_shapes(self, shape: Shape) -> list[Shape]:
        return [shape[-1:], *super().input_shapes(shape)]

    def shape_of(self, *inputs: Tensor) -> Shape:
        return super().shape_of(*inputs[1:])

    def reference(self, *inputs: Tensor) -> Tensor:
        bias, a, b = inputs
        return torch.addmm(bias, a, b) if a.ndim == 2 else a @ b + bias

    def baseline(self, *inputs: Tensor, out: Tensor) -> Tensor:
        return torch.addmm(*inputs, out=out)

    def error_bound(self, inputs: Sequence[Tensor], reference: Tensor, precision: Precision) -> Tensor:
        """The product may be rounded before the bias is added."""
        bias, *operands = inputs
        product_error = super().error_bound(operands, reference - bias, precision)
        return product_error + 2 * precision.roundoff * (reference.abs() + bias.abs())

    def flops(self, shape: Shape) -> int:
        return super().flops(shape) + math.prod(self.output_shape(shape))

    def window(self, inputs: Sequence[Tensor], first_row: int, rows: int) -> list[Tensor]:
        return [inputs[0], *super().window(inputs[1:], first_row, rows)]


BMM = Matmul("bmm", batched=True)
MM = Matmul("mm", batched=False)
ADDMM = AddMatmul("addmm", batched=False)


def unbatched(bmm: Kernel, op: Matmul = MM) -> Kernel:
    """mm is bmm on a batch of one, and addmm is mm with a bias."""

    def batch_of_one(problem: Problem) -> Problem:
        return Problem((1, *problem.shape), problem.precision, problem.target)

    def launch(*arguments: Any) -> None:
        *bias, a, b, c, problem, config = arguments
        bmm.launch(a[None], b[None], c[None], batch_of_one(problem), config, *bias)

    return Kernel(op, launch, lambda problem: bmm.candidates(batch_of_one(problem)), bmm.file)
