"""Finds the syntax tree of a function, and proves that it is the code that runs."""

from __future__ import annotations
import __future__

import ast
import dataclasses
import io
import linecache
import types
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tracefn._values import origins

RUNTIME = "_tfn"  # The free variable through which converted code reaches its operators.

FunctionNode = ast.FunctionDef | ast.Lambda
# The definitions around a function, outermost first: each name, and whether it is a class.
Nesting = Sequence[tuple[str, bool]]

_START: dict[str, Any] = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}


class SourceError(OSError):
    """Why a function has no usable source."""


class Excerpt(NamedTuple):
    """A function's own text, and all else that it takes to compile that as it first was."""

    file: str
    line: int
    text: str
    nesting: Nesting
    imports: tuple[str, ...]


# By first line, the source that has come from other processes, oldest first.
_offered: dict[int, dict[Excerpt, None]] = {}


@dataclasses.dataclass
class Source:
    node: FunctionNode
    nesting: Nesting
    code: types.CodeType
    lines: list[str]  # Of the file.
    imports: Iterable[str] = ()  # With these, `compile` gives `code` again.

    def excerpt(self) -> Excerpt:
        """What `offer` takes in a process that lacks the file."""
        first = self.code.co_firstlineno
        text = "".join(self.lines[first - 1 : self.node.end_lineno])
        if isinstance(self.node, ast.Lambda):
            placed = "\n" * (first - 1) + text
            text = f"({ast.get_source_segment(placed, self.node)})\n"
        imports = tuple(sorted(_outer_names(self.code).intersection(self.imports)))
        return Excerpt(self.code.co_filename, first, text, tuple(self.nesting), imports)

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


def offer(excerpt: Excerpt) -> None:
    """Has `find` try it for the functions that start on its line."""
    _offered.setdefault(excerpt.line, {})[excerpt] = None


def find(function: types.FunctionType) -> Source:
    """Raises SourceError if the source is missing, or is not what the function was made from."""
    code = function.__code__
    for excerpt in reversed(tuple(_offered.get(code.co_firstlineno, ()))):
        may_fit = excerpt.file == code.co_filename or origins.has_lost_file(code)
        if may_fit and (offered := _from_excerpt(code, excerpt)):
            return offered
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


def all_code(code: types.CodeType) -> Iterator[types.CodeType]:
    """`code`, and that of the functions and classes in it."""
    yield code
    for each in _nested(code):
        yield from all_code(each)


def _outer_names(code: types.CodeType) -> set[str]:
    return {name for each in all_code(code) for name in each.co_names + each.co_freevars}


def _fingerprint(value: Any) -> Any:
    """What a code object does, apart from where it is."""
    if isinstance(value, types.CodeType):
        names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
        return value.co_code, names, [_fingerprint(each) for each in value.co_consts]
    if isinstance(value, str) and ("<locals>" in value or "<lambda>" in value):
        return None
    return type(value), value


def _last_line(code: types.CodeType) -> int:
    return max(line or 0 for each in all_code(code) for _, _, line in each.co_lines())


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


def _is_original(source: Source, imports: Collection[str]) -> bool:
    # Python compiles `name.method()` in another way where the module imports `name`.
    wanted = _fingerprint(source.code)
    try:
        for choice in (imports, ()) if imports else ((),):
            if _fingerprint(source.compile(choice)) == wanted:
                source.imports = choice
                return True
    except SyntaxError:
        return False
    return _differs_only_in_asserts(source)


def _parse_block(lines: list[str], start: int, end: int) -> ast.Module | None:
    """With the lines and columns that they have in the file."""
    is_indented = lines[start][0].isspace()
    before = "\n" * (start - 1) + "if 1:\n" if is_indented else "\n" * start
    return _parse(before + "".join(lines[start:end]))


def _from_excerpt(code: types.CodeType, excerpt: Excerpt) -> Source | None:
    lines = ["\n"] * (excerpt.line - 1) + io.StringIO(excerpt.text).readlines()
    tree = _parse_block(lines, excerpt.line - 1, len(lines))
    for node, _ in _candidates(tree, code) if tree else ():
        source = Source(node, excerpt.nesting, code.replace(co_filename=excerpt.file), lines)
        if _is_original(source, excerpt.imports):
            return source
    return None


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
    tree = _parse_block(lines, start, end)
    modules = {
        name
        for name in _outer_names(code)
        if isinstance(function.__globals__.get(name), types.ModuleType)
    }
    for node, _ in _candidates(tree, code) if tree else ():
        source = Source(node, _nesting_of(function), code, lines)
        if _is_original(source, modules):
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
    for node, nesting in _candidates(tree, code):
        source = Source(node, nesting, code, lines)
        if _is_original(source, imports):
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
        every = all_code(code)
        return {name for each in every for name in each.co_names + each.co_varnames}

    running = names(source.code)
    if not any(name.startswith("@py") for name in running):
        return False
    try:
        written = source.compile()
    except SyntaxError:
        return False
    return names(written) <= running and _last_line(source.code) <= (source.node.end_lineno or 0)
