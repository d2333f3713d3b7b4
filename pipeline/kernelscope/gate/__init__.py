"""Decides whether one call was right: its buffers, the comparison with the reference, and the verdict."""

from kernelscope.gate.bench import Bench

__all__ = ["Bench"]
