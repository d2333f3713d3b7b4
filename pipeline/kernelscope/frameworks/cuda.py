"""CUDA C++, compiled by NVRTC. Without a GPU it is compiled and not run."""

from kernelscope.frameworks import Contender, Request
from kernelscope.frameworks.kernel_file import from_file


def build(request: Request) -> Contender:
    contender = from_file(request)
    contender.compile_only = request.on_cpu
    return contender
