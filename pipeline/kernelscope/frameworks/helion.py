"""Helion. Without a GPU its reference mode runs the kernel."""

from kernelscope.frameworks import Contender, Request
from kernelscope.frameworks.kernel_file import emulated, from_file


def build(request: Request) -> Contender:
    return emulated(request, from_file(request)) if request.on_cpu else from_file(request)
