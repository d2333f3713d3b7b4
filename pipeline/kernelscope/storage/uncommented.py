"""Source without its comments, docstrings and messages. What remains keeps its line numbers."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from pathlib import PurePosixPath

from pygments.lexers.c_like import CudaLexer
from pygments.token import Comment

CUDA_SUFFIXES = {".cu", ".cuh", ".h", ".hpp", ".cpp"}
# Strings that are code: what load_inline compiles, and inline PTX.
EMBEDDED_CODE = re.compile(r"__global__|__device__|#\s*include\b|\$\d.*;", re.DOTALL)
# Strings that are options, such as "evict_last" and ".cg".
OPTION = re.compile(r"""["'][\w.]+["']""")


def uncommented(name: str, source: str) -> str:
    """Empty for a file that is neither Python nor CUDA, or that does not parse."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in CUDA_SUFFIXES:
        return cuda_code(source)
    if suffix != ".py":
        return ""
    try:
        return _python_code(source)
    except (SyntaxError, ValueError, tokenize.TokenError):
        return ""


@lru_cache(maxsize=256)  # the ops of a family share their files
def lines_with_code(name: str, source: str) -> tuple[int, ...]:
    """Their numbers, from 1."""
    lines = uncommented(name, source).split("\n")
    return tuple(number for number, line in enumerate(lines, 1) if line.strip())


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def cuda_code(source: str) -> str:
    directives = (Comment.Preproc, Comment.PreprocFile)  # which Pygments counts as comments
    return "".join(
        _blank(text) if kind in Comment and kind not in directives else text
        for _, kind, text in CudaLexer().get_tokens_unprocessed(source + "\n")
    )[:-1]


def _python_code(source: str) -> str:
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column]

    code = bytearray("\n".join(lines).encode())  # ast counts columns in bytes
    line_starts = [0, *accumulate(len(line.encode()) + 1 for line in lines)]
    literals = [
        (line_starts[node.lineno - 1] + node.col_offset, node, is_prose)
        for node, is_prose in _string_literals(ast.parse(source))
    ]
    for start, node, is_prose in sorted(literals, key=lambda literal: -literal[0]):
        end = line_starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)
        text = code[start:end].decode()
        code[start:end] = (_blank(text) if is_prose else _code_in_string(text)).encode()
    return code.decode()


def _string_literals(parent: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """Each with whether it stands alone, as a docstring or a block that was quoted out does."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.JoinedStr) or (
            isinstance(node, ast.Constant) and isinstance(node.value, str)
        ):
            yield node, isinstance(parent, ast.Expr)
        else:
            yield from _string_literals(node)


def _code_in_string(literal: str) -> str:
    if EMBEDDED_CODE.search(literal):
        return cuda_code(re.sub("[\"']", " ", literal))
    return literal if OPTION.fullmatch(literal) else _blank(literal)
