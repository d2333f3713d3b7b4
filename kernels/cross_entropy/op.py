"""Cross entropy's reference, baseline, error bound and gradient."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from kernelscope.op import Op, Probe, Shape, Signature, TensorSpec
from kernelscope.precision import FLOATS, FP32_ROUNDOFF, Precision
from kernelscope.toolchain.gradients import Differentiable, Gradients, Run

ODD_SHAPE = (9, 781)  # its rows start at every offset from a 16-byte boundary
WIDE_SHAPE = (3, 20011)  # more than one block holds


def aim_at_the_ends(logits: Tensor, target: Tensor) -> None:
    target[0::2], target[1::2] = 0, logits.shape[-1] - 1


def spread_far(logits: Tensor, target: Tensor) -> None:
    """exp overflows or underflows unless the maximum is subtracted. One target is certain, one hopeless."""
    logits.mul_(4)
    logits[0::2] += 200
    logits[1::2] -= 200
    logits[0, target[0]] += 100
    logits[1, target[1]] -= 150


class CrossEntropy(Op, Differentiable):
    """Gives each row's loss in fp32, and the gradient of that loss by the row's logits.

    Both are zero where the target is `ignore_index`, and NaN where it is any other number that is no class.
    """

    input_names = ("logits", "target")
    precisions = FLOATS
    large_probe = Probe("past 2^31 elements", (2**21 + 3, 1024))

    @property
    def awkward_probes(self) -> Sequence[Probe]:  # type: ignore[override]
        def ignore_all(logits: Tensor, target: Tensor) -> None:
            target.fill_(self.params["ignore_index"])

        def ignore_and_mask(logits: Tensor, target: Tensor) -> None:
            """Whole blocks of the last row are -inf, as where a vocabulary is padded or constrained."""
            target[0], target[-1] = self.params["ignore_index"], logits.shape[-1] - 7
            logits[-1, : logits.shape[-1] * 2 // 3] = -math.inf

        return (
            Probe("one token of one class", (1, 1)),
            Probe("odd size, targets at the ends", ODD_SHAPE, aim_at_the_ends),
            Probe("large logits", ODD_SHAPE, spread_far),
            Probe("all targets ignored", ODD_SHAPE, ignore_all),
            Probe("wide rows, one ignored, one masked", WIDE_SHAPE, ignore_and_mask),
        )

    def signature(self, shape: Shape, precision: Precision) -> Signature:
        inputs = TensorSpec("logits", shape, precision.storage), TensorSpec("target", shape[:1], torch.int64)
        loss = TensorSpec("loss", shape[:1], torch.float32, role="output")
        return Signature(inputs, (loss, TensorSpec("d_logits", shape, precision.storage, role="output")))

    def shape_of(self, *inputs: Tensor) -> Shape:
        if inputs[0].ndim != 2 or inputs[0].shape[1] == 0:
            raise ValueError(f"cross_entropy takes logits of [rows, classes], not {list(inputs[0].shape)}")
        return tuple(inputs[0].shape)

    def fill(self, *inputs: Tensor) -> None:
        """No target is ignored, so that a kernel cannot skip any of the bytes that it is credited with."""
        logits, target = inputs
        logits.normal_()
        target.random_(logits.shape[-1])

    def reference(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        logits, target = inputs
        is_target = torch.arange(logits.shape[-1], device=logits.device) == target[:, None]
        log_probabilities = logits.log_softmax(-1).where(is_target.any(-1, keepdim=True), math.nan)
        loss = -log_probabilities.gather(-1, target.clamp(0, logits.shape[-1] - 1)[:, None])[:, 0]
        counts = target != self.params["ignore_index"]
        return loss.where(counts, 0), (log_probabilities.exp() - is_target.to(logits.dtype)).where(
            counts[:, None], 0
        )

    def eager(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The forward pass in fp32, as language models have it, and autograd's backward pass."""
        logits, target = inputs

        def forward(logits: Tensor) -> Tensor:
            ignored = self.params["ignore_index"]
            return functional.cross_entropy(logits.float(), target, ignore_index=ignored, reduction="none")

        loss, backward, *_ = torch.func.vjp(forward, logits)
        return loss, backward(torch.ones_like(loss))[0]

    def error_bound(self, inputs: Sequence[Tensor], reference: Any, precision: Precision) -> list[Tensor]:
        """All is computed in fp32, and only the gradient is rounded to the dtype."""
        (logits, target), (loss, d_logits) = inputs, reference
        classes, peak = logits.shape[-1], logits.amax(-1, keepdim=True)
        # The sum of the exponentials, relatively, and so its logarithm absolutely. Then the rounding of
        # logits scaled by log2(e), and of that logarithm; and the hardware's approximate exp2 and log2.
        of_sum = precision.summation_error(classes) + FP32_ROUNDOFF * (
            4 * (peak.abs() + math.log(classes)) + 16
        )
        of_probability = of_sum + 4 * FP32_ROUNDOFF * (peak - logits).nan_to_num(posinf=0)
        # At the target, 1 is subtracted from the probability, whose error stays.
        of_gradient = logits.softmax(-1) * of_probability + 2 * precision.roundoff * d_logits.abs()
        counts = (target != self.params["ignore_index"])[:, None]
        of_loss = of_sum.where(counts, 0)[:, 0] + 4 * FP32_ROUNDOFF * loss.abs()
        return [of_loss, (of_gradient + precision.underflow).where(counts, 0)]

    def saved(self, inputs: Sequence[Tensor], output: Any, needed: Sequence[bool]) -> Gradients:
        return [output[1]]

    def gradients(self, run: Run, grad: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]) -> Gradients:
        """The forward kernel has made it. What is left is to weigh each row."""
        if torch.is_grad_enabled():
            raise NotImplementedError("kernelscope's cross_entropy has no second derivative; use PyTorch's")
        return run("scale_rows", saved[0], grad), None

    def flops(self, shape: Shape) -> int:
        return 5 * math.prod(shape)  # compare, subtract, exponentiate, add, scale

    def sizes(self, shape: Shape) -> dict[str, int]:
        return {"rows": shape[0], "classes": shape[1], "ignore_index": self.params["ignore_index"]}

    def row_length(self, shape: Shape) -> int:
        return 1  # of the first output, the loss

    def window(self, inputs: Sequence[Tensor], first_row: int, rows: int) -> list[Tensor]:
        return [x[first_row : first_row + rows] for x in inputs]


CROSS_ENTROPY = CrossEntropy("cross_entropy", ignore_index=-100)
