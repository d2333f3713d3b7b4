"""Turns what a contender raised into a status and a one-line reason that names file and line."""

import ast
import re
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import torch
import triton
from cuda.pathfinder import DynamicLibNotFoundError
from triton.compiler.errors import CompilationError
from triton.runtime.errors import InterpreterError

from kernelscope.errors import BadKernelFile, Unsupported, WrongResult, first_line
from kernelscope.records import Status
from kernelscope.storage.sources import read_source, source_files
from kernelscope.toolchain.nvrtc import CompileError

LONGEST_REASON = 400
NO_GPU = re.compile("no NVIDIA driver|No CUDA GPUs are available|not compiled with CUDA")
# With a GPU at hand, these would be the kernel's own fault.
WANTS_GPU = re.compile(
    "0 active drivers|Expected a cuda device|driver version is insufficient|no CUDA-capable device"
    "|must be (a |on )?CUDA|CUDA_HOME environment variable is not set"
)
DEVICE_TEST = re.compile(r"\.is_cuda\b|cuda\.is_available|device.*'cuda|'cuda.*device")
INTERPRETER_GAP = re.compile("NotImplementedError|`_(semantic|builder)` argument must be provided")
COMPILER_ERROR = re.compile(r"([^/\n]+?)(?:\((\d+)\)|:(\d+):\d+): (?:\w+ )?error[^:]*: (.*)")


def judge(error: BaseException, file: Path | None) -> tuple[Status, str]:
    cause = getattr(error, "inner_exception", error)  # torch.compile wraps what its compiler raises
    if isinstance(error, WrongResult):
        return "wrong", str(error)
    if isinstance(cause, Unsupported):
        return "unsupported", str(cause)
    if isinstance(error, DynamicLibNotFoundError) and "nvrtc" in str(error):
        return (
            "unsupported",
            "there is no NVRTC, as with a CPU build of PyTorch; `kernelscope doctor` has the fix",
        )
    if (
        triton.__version__.startswith("3.5.")
        and triton.knobs.runtime.interpret
        and "stride must be" in str(error)
    ):
        return "unsupported", "the interpreter of Triton 3.5 refuses descriptors whose strides are valid"
    if NO_GPU.search(str(error)) or (not torch.cuda.is_available() and _asks_for_a_gpu(error)):
        return "unsupported", f"{_place(error, file)}it needs a GPU"
    if gap := _interpreter_gap(error):
        return "unsupported", f"{_place(error, file)}it needs a GPU, since Triton's interpreter lacks {gap}"
    if isinstance(cause, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
        return "out_of_memory", _summary(error, file)
    return "error", _summary(error, file)


def _asks_for_a_gpu(error: BaseException) -> bool:
    """By its message, or since it comes from an `assert`, or a `raise` under an `if`, that tests for one."""
    if WANTS_GPU.search(str(error)):
        return True
    for frame in traceback.extract_tb(error.__traceback__)[-1:]:
        with suppress(OSError, SyntaxError, ValueError):
            for node in ast.walk(ast.parse(read_source(Path(frame.filename)))):
                if any(
                    each.lineno <= (frame.lineno or 0) <= (each.end_lineno or 0) for each in _refusals(node)
                ):
                    return isinstance(node, ast.If) or isinstance(error, AssertionError)
    return False


def _refusals(node: ast.AST) -> list[ast.stmt]:
    if not (isinstance(node, ast.Assert | ast.If) and DEVICE_TEST.search(ast.unparse(node.test))):
        return []
    if isinstance(node, ast.Assert):
        return [node]
    return [each for each in (*node.body, *node.orelse) if isinstance(each, ast.Raise)]


def _interpreter_gap(error: BaseException) -> str | None:
    if not isinstance(error, InterpreterError):
        return None
    # There, libdevice's functions return None, and a float argument stays Python's own.
    if "NoneType" in str(error) and any("libdevice" in read_source(each) for each in _kernel_files(error)):
        return "libdevice"
    if missing := re.search(r"'float' object has no attribute '(\w+)'", str(error)):
        return f".{missing[1]} on a float argument" if hasattr(triton.language.tensor, missing[1]) else None
    return "a function that it calls" if INTERPRETER_GAP.search(str(error)) else None


def _kernel_files(error: InterpreterError) -> set[Path]:
    """Those that the interpreter was running, which may be a library's."""
    files = {Path(frame.filename) for frame in _frames(error.__cause__)}
    return {file for file in files if file.is_file() and not file.is_relative_to(triton.__path__[0])}


def _frames(error: BaseException | None) -> Iterator[traceback.FrameSummary]:
    """Of this error, and then of those behind it."""
    while error:
        yield from traceback.extract_tb(error.__traceback__)
        error = error.__cause__


def _summary(error: BaseException, file: Path | None) -> str:
    if isinstance(error, BadKernelFile):
        return str(error)
    if isinstance(error, SyntaxError) and error.filename:
        return f"{Path(error.filename).name}:{error.lineno or 1}: {type(error).__name__}: {error.msg}"
    if isinstance(error, CompilationError):
        return _in_triton_source(error, file)[:LONGEST_REASON]
    text = first_line(error)
    if found := COMPILER_ERROR.search(str(error)):
        text = f"{found[1]}:{found[2] or found[3]}: {found[4]}"
        if isinstance(error, CompileError):
            return text
    return f"{_place(error, file)}{type(error).__name__}: {text}"[:LONGEST_REASON].removesuffix(": ")


def _place(error: BaseException, file: Path | None) -> str:
    """The innermost line of the contender's own files, in this error or in those behind it."""
    own, place = set(source_files(file) if file else ()), ""
    for frame in _frames(error):
        if Path(frame.filename).resolve() in own:
            place = f"{Path(frame.filename).name}:{frame.lineno}: "
    return place


def _in_triton_source(error: CompilationError, file: Path | None) -> str:
    """Triton counts lines from the function's `def`."""
    cause: BaseException = error
    while cause.__cause__:
        cause = cause.__cause__
    message = first_line(getattr(cause, "error_message", None) or cause)
    header = (error.src or "").partition("\n")[0]
    for path in source_files(file) if file else ():
        before, found, _ = read_source(path).partition(header or "\0")
        if found:
            line = before.count("\n") + getattr(error.node, "lineno", 1)
            return f"{path.name}:{line}: CompilationError: {message}"
    return f"{_place(error, file)}CompilationError: {message}"
