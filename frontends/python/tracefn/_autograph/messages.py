"""Finds the text in a function that is only for people to read: messages, and the names of ops.

A number that has no value while tracing may be part of such text, as the program cannot act on it.
"""

from __future__ import annotations

import ast

from tracefn._autograph.syntax import At, last_name

_LOG_LEVELS = frozenset("critical debug error exception fatal info log warn warning".split())
# How many arguments come before the text. The other assertions compare two.
_FIRST_MESSAGE = {"name_scope": 0} | dict.fromkeys(
    ("Assert", "assert_non_negative", "assert_positive", "check_numerics"), 1
)


def is_output(call: ast.Call) -> bool:
    """Whether it looks like `print(...)`, `logger.info(...)` or `sys.stderr.write(...)`."""
    name = last_name(call)
    owner = last_name(call.func.value).lower() if isinstance(call.func, ast.Attribute) else ""
    if name in _LOG_LEVELS:
        return "log" in owner or owner == "warnings"
    return name == "print" or (name == "write" and owner in ("stdout", "stderr"))


def _is_of_tracefn(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and node.id in ("tf", "tracefn")


def messages_of(call: ast.Call) -> list[ast.expr]:
    """The arguments in which text is a message or a name."""
    if is_output(call):
        return call.args
    if not _is_of_tracefn(call.func):
        return []
    name = last_name(call)
    found = [each.value for each in call.keywords if each.arg in ("name", "message", "data")]
    if name in _FIRST_MESSAGE or name.startswith("assert_"):
        found += call.args[_FIRST_MESSAGE.get(name, 2) :]
    lists = [each.elts for each in found if isinstance(each, (ast.List, ast.Tuple))]
    return found + [item for items in lists for item in items]


def show_in_variables(function: ast.AST) -> None:
    """Applies `show_numbers` to the values of the variables that are read only as messages."""
    nodes = list(ast.walk(function))
    messages: set[ast.AST | None] = set()
    for node in nodes:
        if isinstance(node, ast.Call):
            messages.update(messages_of(node))
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            messages.update(node.exc.args)
        elif isinstance(node, ast.Assert):
            messages.add(node.msg)
    names = {node.id for node in messages if isinstance(node, ast.Name)}
    for node in nodes:
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            names.difference_update(node.names)
        elif isinstance(node, ast.Name) and type(node.ctx) is ast.Load and node not in messages:
            names.discard(node.id)
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(target=ast.Name(id=name)):
                if name in names:
                    show_numbers(node.value)


def show_numbers(node: ast.expr) -> None:
    """Lets the text that `node` builds for a message hold numbers that have no value yet."""

    def shown(value: ast.expr) -> ast.expr:
        show_numbers(value)
        is_plain = isinstance(value, (ast.Constant, ast.Starred, ast.JoinedStr))
        return value if is_plain else At(value).operator("shown", value)

    match node:
        case ast.JoinedStr(values=parts):
            for part in parts:
                if isinstance(part, ast.FormattedValue):
                    part.value = shown(part.value)
        case ast.BinOp(op=ast.Add()):
            show_numbers(node.left)
            show_numbers(node.right)
        case ast.BinOp(op=ast.Mod(), left=ast.Constant(value=str())):
            node.right = shown(node.right)
        case (
            ast.Call(func=ast.Name(id="format" | "repr" | "str"))
            | ast.Call(func=ast.Attribute(value=ast.Constant(value=str()), attr="format"))
        ):
            node.args = [shown(each) for each in node.args]
            for keyword in node.keywords:
                keyword.value = shown(keyword.value)
