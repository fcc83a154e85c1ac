"""Finds the syntax tree of a function, and proves that it is the code that runs."""

from __future__ import annotations
import __future__

import ast
import dataclasses
import linecache
import types
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

RUNTIME = "_tfn"  # The free variable through which converted code reaches its operators.

FunctionNode = ast.FunctionDef | ast.Lambda
# The definitions around a function, outermost first: each name, and whether it is a class.
Nesting = Sequence[tuple[str, bool]]

_START: dict[str, Any] = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}


class SourceError(OSError):
    """Why a function has no usable source."""


@dataclasses.dataclass
class Source:
    node: FunctionNode
    nesting: Nesting
    code: types.CodeType

    @property
    def class_name(self) -> str:
        """The class whose private names the function uses, if any."""
        return next((name for name, is_class in reversed(self.nesting) if is_class), "")

    def compile(self, imports: Iterable[str] = ()) -> types.CodeType:
        """The code of `node` as it is now, with the original's file name and free variables."""
        free = [name for name in self.code.co_freevars if name != "__class__"]
        inner: ast.stmt
        inner = ast.Expr(self.node, **_START) if isinstance(self.node, ast.Lambda) else self.node
        for name, is_class in reversed(self.nesting):
            if is_class:
                inner = _define(ast.ClassDef, name, bases=[], keywords=[], body=[inner])
            else:
                inner = _define(ast.FunctionDef, name, args=parameters(free), body=[inner])
                free = []
        body = [inner]
        # A global declaration keeps the wrapper out of qualified names.
        if isinstance(inner, (ast.FunctionDef, ast.ClassDef)) and inner.name not in free:
            body.insert(0, ast.Global([inner.name], **_START))
        wrapper = _define(ast.FunctionDef, RUNTIME, args=parameters([RUNTIME, *free]), body=body)
        header = [ast.Import([ast.alias(name, **_START)], **_START) for name in imports]
        code = _compile(ast.Module([*header, wrapper], []), self.code)
        for _ in range(len(self.nesting) + 2):
            code = _nested(code)[-1]
            while code.co_name.startswith("<generic parameters"):
                code = _nested(code)[-1]
        return code


def parameters(names: Iterable[str]) -> ast.arguments:
    """A plain list of parameters."""
    return ast.arguments([], [ast.arg(name, **_START) for name in names], None, [], [], None, [])


def find(function: types.FunctionType) -> Source:
    """Raises SourceError if the source is missing, or is not what the function was made from."""
    code = function.__code__
    found = False
    for stale in (False, True):
        if stale:
            linecache.checkcache(code.co_filename)
        lines = linecache.getlines(code.co_filename, function.__globals__)
        found = found or bool(lines)
        source = lines and (_from_block(function, lines) or _from_file(function, lines))
        if source:
            return source
    if not found:
        raise SourceError(
            f"AutoGraph cannot find the source of `{code.co_name}` ({code.co_filename}). Define "
            "it in a file or a notebook cell, or use tf.cond and tf.while_loop in it."
        )
    raise SourceError(
        f"AutoGraph cannot read the source of `{code.co_name}`: {code.co_filename} has changed "
        "since it was loaded. Load it again."
    )


def _define(kind: Any, name: str, **fields: Any) -> ast.stmt:
    if "type_params" in kind._fields:
        fields["type_params"] = []
    return kind(name=name, decorator_list=[], **fields, **_START)


def _compile(tree: ast.Module, like: types.CodeType) -> types.CodeType:
    flags = like.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings():  # Python gave them when it first compiled the text.
        warnings.simplefilter("ignore")
        return compile(tree, like.co_filename, "exec", flags, dont_inherit=True)


def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _nested(code: types.CodeType) -> list[types.CodeType]:
    return [each for each in code.co_consts if isinstance(each, types.CodeType)]


def _all_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in _nested(code):
        yield from _all_code(each)


def _fingerprint(value: Any) -> Any:
    """What a code object does, apart from where it is."""
    if isinstance(value, types.CodeType):
        names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
        return value.co_code, names, [_fingerprint(each) for each in value.co_consts]
    if isinstance(value, str) and ("<locals>" in value or "<lambda>" in value):
        return None
    return type(value), value


def _last_line(code: types.CodeType) -> int:
    return max(line or 0 for each in _all_code(code) for _, _, line in each.co_lines())


def _nesting_of(function: types.FunctionType) -> Nesting:
    parts = getattr(function.__code__, "co_qualname", function.__qualname__).split(".")
    return [
        (name, after != "<locals>" and not name.startswith("<"))
        for name, after in zip(parts, parts[1:], strict=False)
        if name != "<locals>"
    ]


def _candidates(
    tree: ast.AST, code: types.CodeType, nesting: Nesting = ()
) -> Iterator[tuple[FunctionNode, Nesting]]:
    """The functions in `tree` with the name and first line of `code`."""
    line = code.co_firstlineno
    for node in ast.iter_child_nodes(tree):
        first = getattr(node, "lineno", 0)
        for decorator in getattr(node, "decorator_list", ())[:1]:
            first = decorator.lineno
        if first and not first <= line <= node.end_lineno:  # type: ignore[attr-defined]
            continue
        inside = nesting
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)):
            name = getattr(node, "name", "<lambda>")
            if isinstance(node, FunctionNode) and (name, first) == (code.co_name, line):
                yield node, nesting
                if name != "<lambda>":
                    return
            inside = [*nesting, (name, isinstance(node, ast.ClassDef))]
        yield from _candidates(node, code, inside)


def _compiles_to_original(source: Source, namespace: dict[str, Any]) -> bool:
    # Python compiles `name.method()` in another way where the module imports `name`.
    modules = {
        name
        for each in _all_code(source.code)
        for name in each.co_names + each.co_freevars
        if isinstance(namespace.get(name), types.ModuleType)
    }
    wanted = _fingerprint(source.code)
    try:
        return _fingerprint(source.compile(modules)) == wanted or (
            bool(modules) and _fingerprint(source.compile()) == wanted
        )
    except SyntaxError:
        return False


def _from_block(function: types.FunctionType, lines: list[str]) -> Source | None:
    """Parses only the function's own lines, which in a large file is much faster."""
    code = function.__code__
    start, end = code.co_firstlineno - 1, _last_line(code)
    if not 0 <= start < end <= len(lines):
        return None
    indent = len(lines[start]) - len(lines[start].lstrip())
    while end < len(lines):
        text = lines[end].lstrip()
        if text and text[0] not in "#)]}" and len(lines[end]) - len(text) <= indent:
            break
        end += 1
    before = "\n" * (start - 1) + "if 1:\n" if indent else "\n" * start
    tree = _parse(before + "".join(lines[start:end]))
    for node, _ in _candidates(tree, code) if tree else ():
        source = Source(node, _nesting_of(function), code)
        if _compiles_to_original(source, function.__globals__):
            return source
        if _differs_only_in_asserts(source):
            return source
    return None


def _from_file(function: types.FunctionType, lines: list[str]) -> Source | None:
    code = function.__code__
    tree = _parse("".join(lines))
    if tree is None:
        return None
    imports = {
        (node.asname or node.name).partition(".")[0]
        for statement in _module_statements(tree)
        if isinstance(statement, (ast.Import, ast.ImportFrom))
        for node in statement.names
    } - {"*"}
    wanted = _fingerprint(code)
    for node, nesting in _candidates(tree, code):
        source = Source(node, nesting, code)
        try:
            if any(_fingerprint(source.compile(each)) == wanted for each in (imports, ())):
                return source
        except SyntaxError:
            continue
        if _differs_only_in_asserts(source):
            return source
    return None


def _module_statements(tree: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(tree):
        if not isinstance(node, (ast.expr, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield node
            yield from _module_statements(node)


def _differs_only_in_asserts(source: Source) -> bool:
    """pytest rewrites asserts on import, so only the names and lines of such code can be held."""

    def names(code: types.CodeType) -> set[str]:
        every = _all_code(code)
        return {name for each in every for name in each.co_names + each.co_varnames}

    running = names(source.code)
    if not any(name.startswith("@py") for name in running):
        return False
    try:
        written = source.compile()
    except SyntaxError:
        return False
    return names(written) <= running and _last_line(source.code) <= (source.node.end_lineno or 0)
