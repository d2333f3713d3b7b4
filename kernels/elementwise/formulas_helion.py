"""What each op does to a tile of elements, widened to fp32. The functions carry the ops' names."""

import torch
from torch import Tensor

from .op import OPS

LOG2_E = 1.4426950408889634


def abs(x: Tensor) -> Tensor:
    return torch.abs(x)


def neg(x: Tensor) -> Tensor:
    return x * -1.0  # -x becomes Triton's 0 - x, which leaves +0 positive


def relu(x: Tensor) -> Tensor:
    return torch.where(x <= 0, 0.0, x)  # torch.relu would keep the sign of -0


def clamp(x: Tensor, low: float, high: float) -> Tensor:
    raised = torch.where(x < low, low, x)
    return torch.where(raised > high, high, raised)


def cos(x: Tensor) -> Tensor:
    return torch.cos(x)


def sin(x: Tensor) -> Tensor:
    return torch.sin(x)


def exp(x: Tensor) -> Tensor:
    return torch.exp(x)


def rsqrt(x: Tensor) -> Tensor:
    """Helion's math library takes subnormals for zero, so they are scaled up first."""
    is_tiny = x.abs() < 2.0**-100
    return torch.rsqrt(torch.where(is_tiny, x * 2.0**24, x)) * torch.where(is_tiny, 2.0**12, 1.0)


def sigmoid(x: Tensor) -> Tensor:
    return torch.sigmoid(x)


def silu(x: Tensor) -> Tensor:
    return x * sigmoid(x)


def tanh(x: Tensor) -> Tensor:
    """1 - 2 / (exp(2x) + 1), and a minimax polynomial where that cancels. torch.tanh branches."""
    s = x * x
    series = -0.333332819 + s * (0.13331442 + s * (-0.0537397017 + s * (0.0206390415 - s * 0.00570493353)))
    root = torch.rsqrt(torch.exp2(torch.abs(x) * (2 * LOG2_E)) + 1)  # squared, the cheapest reciprocal
    size = 1 - 2 * root * root
    return torch.where(s < 0.625**2, x * (1 + s * series), torch.where(x < 0, neg(size), size))


def gelu(x: Tensor) -> Tensor:
    """The normal distribution's tail is exp2 of a minimax polynomial, in half the instructions of erf."""
    t = torch.abs(x)
    high = -1.36937016e-4 + t * (-1.86179956e-4 + t * (3.93776281e-5 - t * 2.83490733e-6))
    slope = -1.15110521 + t * (-0.459208197 + t * (-0.0524961788 + t * (0.00706342091 + t * high)))
    tail = torch.exp2(t * slope - 1)
    return x * torch.where(x < 0, tail, 1 - tail)


def isnan(x: Tensor) -> Tensor:
    return x != x


def isinf(x: Tensor) -> Tensor:
    return torch.abs(x) == float("inf")


def bitwise_not(x: Tensor) -> Tensor:
    return ~x


def sub(a: Tensor, b: Tensor) -> Tensor:
    return a - b


def mul(a: Tensor, b: Tensor) -> Tensor:
    return a * b


def div(a: Tensor, b: Tensor) -> Tensor:
    return a / b


def pow(base: Tensor, exponent: Tensor) -> Tensor:
    """The library's pow carries its logarithm in two floats: too slow to keep up with 16-bit data."""
    size, steps = torch.abs(base), torch.abs(exponent)
    is_tiny = size < 2.0**-100  # log2 takes subnormals for zero
    octaves = torch.log2(torch.where(is_tiny, size * 2.0**24, size)) - torch.where(is_tiny, 24.0, 0.0)
    power = torch.exp2(torch.where(size == 1, 0.0, exponent) * torch.where(exponent == 0, 0.0, octaves))
    power = torch.where(exponent == 1, size, power)  # the logarithm of the largest floats rounds up to 128

    steps = torch.where(steps > 2.0**24, 0.0, steps)  # all of those are even
    parity = steps - 2 * torch.floor(steps * 0.5)
    undefined = torch.where(size * 2 == size, 1.0, float("nan"))  # -0 and -inf have every power
    sign = torch.where(parity == 0, 1.0, torch.where(parity == 1, -1.0, undefined))
    return torch.where(base.view(torch.int32) < 0, sign * power, power)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate) * up


def eq(a: Tensor, b: Tensor) -> Tensor:
    return a == b


def ne(a: Tensor, b: Tensor) -> Tensor:
    return a != b


def gt(a: Tensor, b: Tensor) -> Tensor:
    return a > b


def ge(a: Tensor, b: Tensor) -> Tensor:
    return a >= b


def lt(a: Tensor, b: Tensor) -> Tensor:
    return a < b


def le(a: Tensor, b: Tensor) -> Tensor:
    return a <= b


def bitwise_and(a: Tensor, b: Tensor) -> Tensor:
    return a & b


def bitwise_or(a: Tensor, b: Tensor) -> Tensor:
    return a | b


FORMULAS = {name: globals()[name] for name in OPS}
