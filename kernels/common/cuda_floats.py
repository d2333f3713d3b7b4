"""CUDA functions take integers, so an op's float parameters reach them as macros."""

import numpy


def float_literal(value: float) -> str:
    """By its bits, since C++ has no literal for an infinity."""
    return f"__uint_as_float({numpy.float32(value).view(numpy.uint32):#x})"
