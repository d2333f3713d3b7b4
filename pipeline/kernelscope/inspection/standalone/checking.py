"""Runs a script's call, and compares its result with the op's reference."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor

from kernelscope.errors import WrongResult
from kernelscope.op import Op, Shape
from kernelscope.precision import Precision

WINDOW_ELEMENTS = 1 << 24  # compared at a time, so that their fp64 copies fit in memory


def run_and_check(
    call: Callable[..., Tensor], op: Op, shape: Shape, precision: Precision, device: torch.device, seed: int
) -> None:
    layouts = op.layouts(shape, precision)
    *inputs, out = [torch.empty(sizes, dtype=dtype, device=device) for sizes, dtype in layouts]
    synchronize = torch.get_device_module(device).synchronize

    def fill() -> None:
        torch.manual_seed(seed)
        op.fill(*inputs)

    with torch.no_grad(), precision.enforced():
        fill()
        call(*inputs, out=out)  # compiles
        out.view(-1).view(torch.uint8).fill_(0xFF)  # NaN, wherever the next call writes nothing
        synchronize()
        with torch.cuda.profiler.profile() if out.is_cuda else nullcontext():  # all that ncu captures
            result = call(*inputs, out=out)
            synchronize()
        fill()  # a call that changed its inputs must not change the reference too
        try:
            if not isinstance(result, Tensor) or (result.shape, result.dtype) != (out.shape, out.dtype):
                raise WrongResult(f"it did not return a {out.dtype} tensor of shape {list(out.shape)}")
            used = compare(result.reshape(-1), inputs, op, op.row_length(shape), precision)
            if op.is_random:
                op.check_randomness(lambda: call(*inputs, out=out))
        except WrongResult as fault:
            raise SystemExit(f"wrong: {fault}") from None
    print(f"ok on {device}: {out.numel():,} elements, and the worst uses {used:.0%} of its error bound")


def compare(result: Tensor, inputs: list[Tensor], op: Op, row_length: int, precision: Precision) -> float:
    """Every element against the fp64 reference. Returns the largest error, as a share of its bound."""
    done, used = 0, 0.0
    while done < len(result):
        window = op.window(inputs, done // row_length, max(1, WINDOW_ELEMENTS // row_length))
        window = [x.double() if x.is_floating_point() else x for x in window]
        reference = op.expected(window, result[done:]).double()
        bound = op.error_bound(window, reference, precision).expand_as(reference).reshape(-1)
        reference, piece = reference.reshape(-1), result[done : done + reference.numel()]
        got = (piece.view(torch.uint8) if piece.dtype == torch.bool else piece).double()
        error = (got - reference).abs()
        special = (got.isnan() & reference.isnan()) | (got.isinf() & (got == reference.to(piece.dtype)))
        wrong = ~special & ~((error <= bound) & (error < math.inf))
        if wrong.any():
            at = int(wrong.byte().argmax())
            raise WrongResult(
                f"element {done + at:,} is {got[at]:.9g}, not {reference[at]:.9g} within {bound[at]:.3g}"
            )
        used = max(used, float((error / bound).nan_to_num(0, 0).max()))
        done += len(reference)
    return used
