"""Which names a function binds, and where each is live."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

AnyFunction = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# Builtins that see a function's variables without naming them.
INTROSPECTION = frozenset({"locals", "vars", "eval", "exec"})


@dataclasses.dataclass
class Usage:
    """What a piece of code does with the names of its scope."""

    reads: set[str] = dataclasses.field(default_factory=set)
    writes: set[str] = dataclasses.field(default_factory=set)
    # Bound by `:=` or a pattern, and so perhaps left as they were.
    may_write: set[str] = dataclasses.field(default_factory=set)


class Names:
    """The names of one function, apart from those of the scopes nested in it."""

    def __init__(self, function: AnyFunction, nested: dict[ast.AST, Names]) -> None:
        self._nested = nested
        self.usage: dict[ast.AST, Usage] = {}  # For simple statements and parts of headers.
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.captured: set[str] = set()  # Used by nested scopes, at any time.
        self.has_nested_writer = False
        self.is_generator = False
        if isinstance(function, ast.Lambda):
            self._record(function.body)
        else:
            self._scan_block(function.body)

        arguments = function.args
        every = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        every += filter(None, [arguments.vararg, arguments.kwarg])
        self.parameters = {each.arg for each in every}
        self.reads = {name for each in self.usage.values() for name in each.reads}
        self.assigned = {
            name for each in self.usage.values() for name in each.writes | each.may_write
        }
        local = (self.assigned | self.parameters) - self.nonlocals
        self.free = (self.reads | self.captured | self.nonlocals) - local - self.globals
        nested[function] = self

    def _scan_block(self, block: Iterable[ast.AST]) -> None:
        for node in block:
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                self._record(node)
            elif hasattr(node, "body") or isinstance(node, ast.Match):
                for part in ast.iter_child_nodes(node):
                    if isinstance(part, (ast.stmt, ast.ExceptHandler, ast.match_case)):
                        self._scan_block([part])
                    else:
                        self._record(part)
                if isinstance(node, ast.ExceptHandler) and node.name:
                    self.usage[node] = Usage(writes={node.name})
            else:
                self._record(node)

    def _record(self, node: ast.AST) -> None:
        self.usage[node] = Usage()
        self._scan(node, self.usage[node])

    def _scan(self, node: ast.AST, usage: Usage) -> None:
        parts: Iterable[Any]
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store):
                usage.reads.add(node.id)
            if not isinstance(node.ctx, ast.Load):
                usage.writes.add(node.id)
            return
        if isinstance(node, ast.Constant):
            return
        if isinstance(node, ast.Attribute):
            parts = [node.value]
        elif isinstance(node, ast.NamedExpr):
            usage.may_write.add(node.target.id)
            parts = [node.value]
        elif isinstance(node, ast.AnnAssign) and node.value is None:
            usage.may_write.update([node.target.id] if isinstance(node.target, ast.Name) else [])
            parts = []
        elif isinstance(node, _COMPREHENSIONS):
            self._scan_comprehension(node, usage)
            parts = [node.generators[0].iter]
        elif isinstance(node, (AnyFunction, ast.ClassDef)):
            parts = self._scan_definition(node, usage)
        else:
            self._note(node, usage)
            parts = ast.iter_child_nodes(node)
        for part in parts:
            self._scan(part, usage)

    def _note(self, node: ast.AST, usage: Usage) -> None:
        match node:
            case ast.AugAssign(target=ast.Name(id=name)):
                usage.reads.add(name)
            case ast.alias(name=name, asname=alias):
                usage.writes.add(alias or name.partition(".")[0])
            case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                usage.may_write.add(name)
            case ast.MatchMapping(rest=str(name)):
                usage.may_write.add(name)
            case ast.Global(names=names):
                self.globals.update(names)
            case ast.Nonlocal(names=names):
                self.nonlocals.update(names)
            case ast.Yield() | ast.YieldFrom():
                self.is_generator = True

    def _scan_comprehension(self, node: Any, usage: Usage) -> None:
        inner = Usage()
        for part in ast.iter_child_nodes(node):
            if part is node.generators[0]:
                for each in (part.target, *part.ifs):
                    self._scan(each, inner)
            else:
                self._scan(part, inner)
        usage.reads |= inner.reads - inner.writes
        usage.may_write |= inner.may_write
        if isinstance(node, ast.GeneratorExp):
            self.captured |= (inner.reads - inner.writes) | inner.may_write

    def _scan_definition(self, node: AnyFunction | ast.ClassDef, usage: Usage) -> list[Any]:
        """Returns the parts that are evaluated in this scope."""
        if not isinstance(node, ast.Lambda):
            usage.writes.add(node.name)
        if isinstance(node, ast.ClassDef):
            for part in ast.walk(node):
                if isinstance(part, ast.Name):
                    self.captured.add(part.id)
                elif isinstance(part, ast.Nonlocal):
                    self.captured.update(part.names)
                    self.has_nested_writer = True
            return []
        inner = Names(node, self._nested)
        self.captured |= inner.free
        self.has_nested_writer |= bool(inner.nonlocals) or inner.has_nested_writer
        outside = [node.args, getattr(node, "returns", None), *getattr(node, "decorator_list", ())]
        return [part for part in outside if part is not None]


class _Targets(NamedTuple):
    """What is live where each kind of jump lands."""

    on_break: int
    on_continue: int
    on_return: int
    on_raise: int


class Liveness:
    """Which variables may still be read at each statement. A set is a bit mask over `variables`."""

    def __init__(self, function: ast.FunctionDef, names: Names, class_name: str) -> None:
        changing = names.assigned | names.nonlocals | (names.parameters & names.captured)
        # In the order of a code object's free variables.
        self.variables = sorted(changing - names.globals, key=lambda x: mangled(x, class_name))
        self._bits = {name: 1 << index for index, name in enumerate(self.variables)}
        self._masks = {
            node: (self.mask(each.reads), self.mask(each.writes), self.mask(each.may_write))
            for node, each in names.usage.items()
        }
        self._assigned: dict[ast.AST, int] = {}
        self.before: dict[ast.AST, int] = {}  # For a loop, at the start of an iteration.
        self.after: dict[ast.AST, int] = {}
        self.otherwise: dict[ast.AST, int] = {}  # Where the test of an `if` or a loop fails.
        always = self.mask(names.captured | names.nonlocals)
        if names.reads & INTROSPECTION:
            always = self.mask(self.variables)
        self.always = always
        self._block(function.body, always, _Targets(0, 0, always, always), True)

    def mask(self, names: Iterable[str]) -> int:
        return sum(self._bits.get(name, 0) for name in names)

    def assigned(self, node: ast.AST) -> int:
        """The variables that a statement may bind or delete."""
        if node not in self._assigned:
            _, writes, may_write = self._masks.get(node, (0, 0, 0))
            result = writes | may_write
            if node not in self._masks or isinstance(node, ast.ExceptHandler):
                for part in ast.iter_child_nodes(node):
                    result |= self.assigned(part)
            self._assigned[node] = result
        return self._assigned[node]

    def _through(self, node: ast.AST | None, live: int) -> int:
        reads, writes, _ = self._masks.get(node, (0, 0, 0)) if node else (0, 0, 0)
        return live & ~writes | reads

    def _block(self, block: Sequence[ast.stmt], live: int, targets: _Targets, final: bool) -> int:
        """What is live before `block`. Unless `final`, that is all that is wanted."""
        for node in reversed(block):
            self.after[node] = live | targets.on_raise
            live = self._statement(node, self.after[node], targets, final) | targets.on_raise
        return live

    def _statement(self, node: Any, live: int, targets: _Targets, final: bool) -> int:
        if isinstance(node, (ast.Break, ast.Continue, ast.Return, ast.Raise)):
            kind = "on_" + type(node).__name__.lower()
            self.after[node] = getattr(targets, kind) | targets.on_raise
            return self._through(node, self.after[node])
        if node in self._masks:
            return self._through(node, live)
        if isinstance(node, ast.If):
            self.otherwise[node] = self._block(node.orelse, live, targets, final)
            taken = self._block(node.body, live, targets, final)
            return self._through(node.test, taken | self.otherwise[node])
        if isinstance(node, (ast.While, ast.For)):
            return self._loop(node, live, targets, final)
        if isinstance(node, ast.With):
            live = self._block(node.body, live, targets, final)
            for item in reversed(node.items):
                live = self._through(item, live)
            return live
        if isinstance(node, ast.Match):
            result = live
            for case in node.cases:
                taken = self._block(case.body, live, targets, final)
                result |= self._through(case.pattern, self._through(case.guard, taken))
            return self._through(node.subject, result)
        return self._try(node, live, targets, final)

    def _loop(self, node: ast.While | ast.For, live: int, targets: _Targets, final: bool) -> int:
        leaving = self.otherwise[node] = self._block(node.orelse, live, targets, final)

        def iterate(top: int, final: bool) -> int:
            inner = targets._replace(on_break=live, on_continue=top)
            body = self.before[node] = self._block(node.body, top, inner, final)
            if isinstance(node, ast.While):
                return self._through(node.test, body | leaving)
            return self._through(node.target, body) | leaving

        # One pass finds all that a later iteration reads, so a second one settles the body.
        top = iterate(leaving, False)
        if final:
            iterate(top, True)
        self.before[node.test if isinstance(node, ast.While) else node.target] = top
        return top if isinstance(node, ast.While) else self._through(node.iter, top)

    def _try(self, node: ast.Try, live: int, targets: _Targets, final: bool) -> int:
        if node.finalbody:
            reads = self._block(node.finalbody, 0, targets, False)
            self.before[node] = live | targets.on_break | targets.on_continue | targets.on_return
            self._block(node.finalbody, self.before[node], targets, final)
            targets = targets._replace(on_raise=targets.on_raise | reads)
            live |= reads
        caught = targets.on_raise
        for handler in node.handlers:
            body = self._block(handler.body, live, targets, final)
            caught |= self._through(handler.type, self._through(handler, body))
        live = self._block(node.orelse, live, targets, final)
        return self._block(node.body, live, targets._replace(on_raise=caught), final)


def mangled(name: str, class_name: str) -> str:
    """The name that Python's compiler gives a private one inside a class."""
    owner = class_name.lstrip("_")
    is_private = name.startswith("__") and not name.endswith("__")
    return f"_{owner}{name}" if owner and is_private else name
