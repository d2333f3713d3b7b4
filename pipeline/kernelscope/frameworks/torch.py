"""The baseline."""

from kernelscope.frameworks import Contender, Request


def build(request: Request) -> Contender:
    return Contender(request.op.baseline)
