"""Questions about Python source, and edits that keep its comments and layout."""

import ast
import re
import symtable
from collections.abc import Collection, Mapping
from functools import cache

LINE_LENGTH = 110
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


@cache
def globals_used(node: ast.AST) -> list[str]:
    tables, used = [_symbols(node)], []
    for table in tables:
        tables += table.get_children()
        used += [s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()]
    return used


@cache
def globals_set(statement: ast.stmt) -> set[str]:
    """Those that it binds, or changes as `table[key] = ...` and `table.update(...)` do."""
    match statement:
        case (
            ast.Assign(
                targets=[ast.Subscript(value=ast.Name(id=name)) | ast.Attribute(value=ast.Name(id=name))]
            )
            | ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
        ):
            return {name}
        case ast.Assign(targets=[ast.Name(id=name)]):
            return {name}  # from Python 3.12 on, its symbols include a comprehension's variables
    return {s.get_name() for s in _symbols(statement).get_symbols() if s.is_assigned() or s.is_imported()}


def _symbols(node: ast.AST) -> symtable.SymbolTable:
    return symtable.symtable(ast.unparse(node), "excerpt", "exec")


def line_range(lines: list[str], statement: ast.stmt) -> range:
    """From 0, with its decorators and the comment above."""
    first = min(part.lineno for part in [statement, *getattr(statement, "decorator_list", [])]) - 1
    while first and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    return range(first, statement.end_lineno or 0)


def renamed(lines: list[str], node: ast.AST, names: Mapping[str, str]) -> list[str]:
    """The file's lines, with these names replaced within `node`."""
    edited = [line.encode() for line in lines]  # columns count bytes
    found = [
        (part.lineno - 1, part.col_offset, name)
        for part in ast.walk(node)
        if isinstance(part, ast.Name | ast.arg)
        and (name := part.id if isinstance(part, ast.Name) else part.arg) in names
    ]
    for row, column, name in sorted(found, reverse=True):
        edited[row] = edited[row][:column] + names[name].encode() + edited[row][column + len(name.encode()) :]
    result = [line.decode() for line in edited]
    if isinstance(node, DEFINITIONS) and node.name in names:
        row = node.lineno - 1
        result[row] = re.sub(rf"\b(def|class)\s+{node.name}\b", rf"\1 {names[node.name]}", result[row])
    return result


def call_text(function: str, arguments: Collection[str], indent: int = 4) -> str:
    """On one line if it fits behind `indent`."""
    line = f"{function}({', '.join(arguments)})"
    if indent + len(line) <= LINE_LENGTH:
        return line
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def string_literal(text: str) -> str:
    """Over many lines, and verbatim where its quotes allow."""
    text = text.rstrip("\n") + "\n"
    for quotes in ('"""', "'''"):
        if quotes not in text:
            return f"r{quotes}{text}{quotes}"
    return '"""' + text.replace("\\", "\\\\").replace('"', '\\"') + '"""'
