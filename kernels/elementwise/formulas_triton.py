"""What each op does to a block of elements, widened to fp32. The functions carry the ops' names."""

import triton
import triton.language as tl

from .op import OPS

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def abs(x: tl.tensor) -> tl.tensor:
    return tl.abs(x)


@triton.jit
def neg(x: tl.tensor) -> tl.tensor:
    return x * -1.0  # Triton's -x is 0 - x, which leaves +0 positive


@triton.jit
def relu(x: tl.tensor) -> tl.tensor:
    return tl.where(x <= 0, 0.0, x)  # a comparison lets NaN through, which tl.maximum would drop


@triton.jit
def clamp(x: tl.tensor, low: float, high: float) -> tl.tensor:
    raised = tl.where(x < low, low, x)
    return tl.where(raised > high, high, raised)


@triton.jit
def cos(x: tl.tensor) -> tl.tensor:
    return tl.cos(x)


@triton.jit
def sin(x: tl.tensor) -> tl.tensor:
    return tl.sin(x)


@triton.jit
def exp(x: tl.tensor) -> tl.tensor:
    return tl.exp(x)


@triton.jit
def rsqrt(x: tl.tensor) -> tl.tensor:
    """Triton's math library takes subnormals for zero, so they are scaled up first."""
    is_tiny = tl.abs(x) < 2.0**-100
    return tl.rsqrt(tl.where(is_tiny, x * 2.0**24, x)) * tl.where(is_tiny, 2.0**12, 1.0)


@triton.jit
def sigmoid(x: tl.tensor) -> tl.tensor:
    return 1 / (1 + tl.exp2(x * -LOG2_E))


@triton.jit
def silu(x: tl.tensor) -> tl.tensor:
    return x * sigmoid(x)


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    """Triton has none. Near zero, where 1 - 2 / (exp(2x) + 1) cancels, a minimax polynomial takes over."""
    s = x * x
    series = -0.333332819 + s * (0.13331442 + s * (-0.0537397017 + s * (0.0206390415 - s * 0.00570493353)))
    root = tl.rsqrt(tl.exp2(tl.abs(x) * (2 * LOG2_E)) + 1)  # squared, the cheapest reciprocal
    size = 1 - 2 * root * root
    return tl.where(s < 0.625**2, x * (1 + s * series), tl.where(x < 0, neg(size), size))


@triton.jit
def gelu(x: tl.tensor) -> tl.tensor:
    """The normal distribution's tail is exp2 of a minimax polynomial, in half the instructions of erf."""
    t = tl.abs(x)
    high = -1.36937016e-4 + t * (-1.86179956e-4 + t * (3.93776281e-5 - t * 2.83490733e-6))
    slope = -1.15110521 + t * (-0.459208197 + t * (-0.0524961788 + t * (0.00706342091 + t * high)))
    tail = tl.exp2(t * slope - 1)
    return x * tl.where(x < 0, tail, 1 - tail)


@triton.jit
def isnan(x: tl.tensor) -> tl.tensor:
    return x != x


@triton.jit
def isinf(x: tl.tensor) -> tl.tensor:
    return tl.abs(x) == float("inf")


@triton.jit
def bitwise_not(x: tl.tensor) -> tl.tensor:
    return ~x


@triton.jit
def sub(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a - b


@triton.jit
def mul(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a * b


@triton.jit
def div(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.div_rn(a, b)


@triton.jit
def pow(base: tl.tensor, exponent: tl.tensor) -> tl.tensor:
    """The library's pow carries its logarithm in two floats: too slow to keep up with 16-bit data."""
    size, steps = tl.abs(base), tl.abs(exponent)
    is_tiny = size < 2.0**-100  # log2 takes subnormals for zero
    octaves = tl.log2(tl.where(is_tiny, size * 2.0**24, size)) - tl.where(is_tiny, 24.0, 0.0)
    power = tl.exp2(tl.where(size == 1, 0.0, exponent) * tl.where(exponent == 0, 0.0, octaves))
    power = tl.where(exponent == 1, size, power)  # the logarithm of the largest floats rounds up to 128

    steps = tl.where(steps > 2.0**24, 0.0, steps)  # all of those are even
    parity = steps - 2 * tl.floor(steps * 0.5)
    undefined = tl.where(size * 2 == size, 1.0, float("nan"))  # -0 and -inf have every power
    sign = tl.where(parity == 0, 1.0, tl.where(parity == 1, -1.0, undefined))
    return tl.where(base.to(tl.int32, bitcast=True) < 0, sign * power, power)


@triton.jit
def swiglu(gate: tl.tensor, up: tl.tensor) -> tl.tensor:
    return silu(gate) * up


@triton.jit
def eq(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a == b


@triton.jit
def ne(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a != b


@triton.jit
def gt(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a > b


@triton.jit
def ge(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a >= b


@triton.jit
def lt(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a < b


@triton.jit
def le(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a <= b


@triton.jit
def bitwise_and(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a & b


@triton.jit
def bitwise_or(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a | b


FORMULAS = {name: globals()[name] for name in OPS}
