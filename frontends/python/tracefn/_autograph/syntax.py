"""Builds syntax that carries the position of the user's code."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

from tracefn._autograph.sources import RUNTIME, parameters

_LOAD, _STORE = ast.Load(), ast.Store()


def last_name(node: ast.expr) -> str:
    """`c` for `a.b.c` and for `a.b.c()`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


class At:
    """Makes nodes at the position of `node`, or with `header` at the start of its first line."""

    def __init__(self, node: Any, header: bool = False) -> None:
        self.position: dict[str, Any] = {
            "lineno": node.lineno,
            "col_offset": node.col_offset,
            "end_lineno": node.lineno if header else node.end_lineno,
            "end_col_offset": node.col_offset if header else node.end_col_offset,
        }

    def make(self, kind: Any, *fields: Any) -> Any:
        return kind(*fields, **self.position)

    def load(self, name: str) -> ast.Name:
        return ast.Name(name, _LOAD, **self.position)

    def store(self, name: str) -> ast.Name:
        return ast.Name(name, _STORE, **self.position)

    def attribute(self, name: str, attribute: str) -> ast.expr:
        return ast.Attribute(self.load(name), attribute, _LOAD, **self.position)

    def method(self, name: str, method: str, *arguments: Any) -> ast.Call:
        """An argument that is not syntax is a constant."""
        nodes = [
            each if isinstance(each, ast.expr) else ast.Constant(each, **self.position)
            for each in arguments
        ]
        return ast.Call(self.attribute(name, method), nodes, [], **self.position)

    def operator(self, name: str, *arguments: Any) -> ast.Call:
        """A call of an attribute of the Converter."""
        return self.method(RUNTIME, name, *arguments)

    def function(self, body: ast.expr, names: Iterable[str] = ()) -> ast.Lambda:
        return ast.Lambda(parameters(names), body, **self.position)

    def tuple(self, items: Iterable[ast.expr]) -> ast.expr:
        return ast.Tuple(list(items), _LOAD, **self.position)

    def new(self, value: ast.expr) -> ast.expr:
        """`value`, which is noted as a new object if it is one."""
        return self.operator("new", ast.List([value], _LOAD, **self.position))

    def cells(self, names: Iterable[str]) -> ast.Lambda:
        """A function whose closure holds the variables with these names."""
        return self.function(self.tuple(map(self.load, names)))

    def statement(self, value: ast.expr) -> ast.stmt:
        return ast.Expr(value, **self.position)

    def when(self, test: ast.expr, body: list[ast.stmt]) -> ast.If:
        return ast.If(test, body or [ast.Pass(**self.position)], [], **self.position)

    def within(self, manager: ast.expr, body: list[ast.stmt], name: str = "") -> ast.stmt:
        item = ast.withitem(manager, self.store(name) if name else None)
        return ast.With([item], body, **self.position)
