"""The lines that a kernel needs of its stored sources. Of a shared Python file, only what it uses."""

import ast
import posixpath
from collections.abc import Iterator, Mapping
from functools import lru_cache

from kernelscope.storage.sources import NAME_IN_C
from kernelscope.storage.uncommented import lines_with_code

Line = tuple[str, int]  # a file, and a line's number in it
Need = tuple[str, str | None]  # a file, and a name at its top level; None stands for all of the file


def needed_lines(sources: Mapping[str, str]) -> set[Line]:
    """The first file is the kernel's own. Comments and blank lines are left out."""
    needs: list[Need] = [(file, None) for file in list(sources)[:1]]
    lines: set[Line] = set()
    for file, name in needs:
        text = sources[file]
        code = list(lines_with_code(file, text))
        if file.endswith(".py"):
            statements = [each for each in _statements(text) if name is None or name in _bound_by(each)]
            found = [need for each in statements for need in _needed_by(each, file, name, text)]
            code = [n for n in code if any(n in _span(each) for each in statements)]
        else:
            found = [(_beside(file, max(names)), None) for names in NAME_IN_C.findall(text)]
        lines |= {(file, number) for number in code}
        needs += [need for need in dict.fromkeys(found) if need[0] in sources and need not in needs]
    return lines


@lru_cache(maxsize=256)
def _statements(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


def _span(statement: ast.stmt) -> range:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
    return range(first, (statement.end_lineno or first) + 1)


def _bound_by(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return {alias.asname or alias.name for alias in aliases}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}


@lru_cache(maxsize=256)
def _modules_imported(file: str, text: str) -> dict[str, str]:
    """For each imported name, the file that it would be if it is a module."""
    return {
        alias.asname or alias.name: posixpath.normpath(f"{_source_of(each, file)}/{alias.name}.py")
        for each in _statements(text)
        if isinstance(each, ast.ImportFrom)
        for alias in each.names
    }


def _needed_by(statement: ast.stmt, file: str, name: str | None, text: str) -> Iterator[Need]:
    """Of an import, only `name` is followed."""
    modules = _modules_imported(file, text)
    members = {node.value: node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute)}
    for node in ast.walk(statement):
        match node:
            case ast.ImportFrom(names=aliases):
                wanted = (alias for alias in aliases if name in (None, alias.asname or alias.name))
                yield from ((f"{_source_of(node, file)}.py", alias.name) for alias in wanted)
            case ast.Name(id="globals"):
                yield file, None
            case ast.Name(id=used):
                yield file, used
                if used in modules:  # one that is passed on as a whole is needed as a whole
                    yield modules[used], members.get(node)
            case ast.Constant(value=str(named)):
                yield _beside(file, named), None


def _source_of(statement: ast.ImportFrom, file: str) -> str:
    """The path of the module or package, without a suffix."""
    return _beside(file, "../" * (statement.level - 1) + (statement.module or "").replace(".", "/"))


def _beside(file: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), name))
