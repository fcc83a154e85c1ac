"""Rewrites the expressions of one function into calls of those in expressions.py."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from tracefn._autograph.analysis import INTROSPECTION, AnyFunction, Names
from tracefn._autograph.messages import messages_of, show_numbers
from tracefn._autograph.sources import RUNTIME
from tracefn._autograph.syntax import At

_COMPARISONS = {ast.Is: "is_", ast.IsNot: "is_", ast.In: "in_", ast.NotIn: "in_"}
# Expressions that may give a mutable object which did not exist before.
_CREATING = (
    *(ast.Call, ast.BinOp, ast.Subscript, ast.IfExp, ast.BoolOp, ast.Tuple, ast.GeneratorExp),
    *(ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp, ast.Attribute),
)


def is_harmless(node: ast.expr) -> bool:
    """Whether evaluating `node` needlessly can have no effect and cannot fail at run time."""
    if isinstance(node, ast.Compare):
        plain = not any(isinstance(op, (ast.In, ast.NotIn)) for op in node.ops)
        return plain and all(map(is_harmless, [node.left, *node.comparators]))
    if isinstance(node, ast.BoolOp):
        return all(map(is_harmless, node.values))
    if isinstance(node, ast.UnaryOp):
        return is_harmless(node.operand)
    return isinstance(node, (ast.Name, ast.Constant))


def bindings_if_true(node: ast.AST, is_true: bool = True) -> Iterator[ast.NamedExpr]:
    """The `:=` in a test that have certainly run if it is true."""
    if isinstance(node, ast.NamedExpr):
        yield node
    if is_true and isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        for part in node.values:
            yield from bindings_if_true(part)
    elif isinstance(node, (ast.NamedExpr, ast.Compare, ast.BinOp, ast.UnaryOp, ast.Call)):
        for each in ast.iter_child_nodes(node) if len(getattr(node, "ops", ())) < 2 else ():
            yield from bindings_if_true(each, False)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and its parts, outside any lambda."""
    yield node
    if not isinstance(node, ast.Lambda):
        for part in ast.iter_child_nodes(node):
            yield from _own_nodes(part)


def _mark_storing(container: ast.expr, method: str, *key: ast.expr) -> None:
    """See `context.storing`."""
    if isinstance(container, ast.Attribute):
        container.value = At(container.value).operator("storing", container.value, method, *key)


def _is_plain_key(node: ast.expr) -> bool:
    """Whether to evaluate it twice changes nothing."""
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.operand, ast.Constant)
    return isinstance(node, (ast.Name, ast.Constant))


class ExpressionRewriter(ast.NodeTransformer):
    """Rewrites expressions. An operand that may go unevaluated is deferred, as a lambda's body."""

    def __init__(self, function: AnyFunction, scopes: dict[ast.AST, Names]) -> None:
        self.function = function
        self.scopes = scopes
        self.names = scopes.get(function) or Names(function, scopes)
        self.deferred_targets: set[str] = set()  # Bound by a `:=` in a deferred operand.
        self.optional_bindings: set[ast.NamedExpr] = set()  # Read only where they were made.
        self._depth = 0
        self._temporaries = 0
        self._has_hazards = (
            self.names.is_generator
            or bool(self.names.reads & INTROSPECTION)
            or bool(self.names.globals)
            or isinstance(function, ast.Lambda)
        )

    def temporary(self) -> str:
        self._temporaries += 1
        return f"{RUNTIME}_{self._temporaries}"

    def kept(self, node: ast.expr) -> ast.expr:
        """Rewrites an expression whose value may be stored, and so must be noted if it is new."""
        result = self.visit(node)
        return At(node).new(result) if isinstance(node, _CREATING) else result

    def test(self, node: ast.expr) -> ast.expr:
        """Rewrites an expression of which only the truth matters."""
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            return self._chain(node, True)
        return self._boolean(node, True) if isinstance(node, ast.BoolOp) else self.visit(node)

    def can_defer(self, *nodes: ast.AST) -> bool:
        if not self._has_hazards:
            return True
        for part in (part for node in nodes for part in _own_nodes(node)):
            if isinstance(part, (ast.Yield, ast.YieldFrom)):
                return False
            if isinstance(part, ast.Name) and part.id in INTROSPECTION:
                return False
            if isinstance(part, ast.NamedExpr) and (
                isinstance(self.function, ast.Lambda) or part.target.id in self.names.globals
            ):
                return False
        return True

    def deferred(self, node: ast.expr, as_test: bool = False) -> ast.Lambda:
        self._depth += 1
        body = self.test(node) if as_test else self.visit(node)
        self._depth -= 1
        return At(node).function(body)

    def visit_Name(self, node: ast.expr) -> ast.expr:
        return node  # As `generic_visit` would, but sooner.

    visit_Constant = visit_Name

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.visit_defaults(node.args)
        node.body = ExpressionRewriter(node, self.scopes).visit(node.body)
        return node

    def visit_defaults(self, arguments: ast.arguments) -> None:
        arguments.defaults = [self.kept(each) for each in arguments.defaults]
        arguments.kw_defaults = [each and self.kept(each) for each in arguments.kw_defaults]

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._boolean(node, False)

    def _boolean(self, node: ast.BoolOp, as_test: bool) -> Any:
        first, *rest = node.values
        if not self.can_defer(*rest):
            return self.generic_visit(node)
        at = At(node)
        second = rest[0] if len(rest) == 1 else at.make(ast.BoolOp, node.op, rest)
        harmless = is_harmless(second)
        return at.operator(
            "logical_test" if as_test else "logical",
            isinstance(node.op, ast.And),
            self.test(first) if as_test else self.visit(first),
            self.deferred(second, as_test),
            harmless,
        )

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return At(node).operator("not_", self.test(node.operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if not self.can_defer(node.body, node.orelse):
            return self.generic_visit(node)
        test = self.test(node.test)
        return At(node).operator("if_else", test, *map(self.deferred, (node.body, node.orelse)))

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1:
            return self._chain(node, False)
        is_in = isinstance(node.ops[0], ast.In | ast.NotIn)
        node.left = self.visit(node.left)
        node.comparators = [(self.kept if is_in else self.visit)(node.comparators[0])]
        if isinstance(node.ops[0], ast.Eq | ast.NotEq) and isinstance(
            node.comparators[0], ast.List
        ):
            node.left = At(node).operator("unrolled", node.left)
        name = _COMPARISONS.get(type(node.ops[0]))
        if name is None:
            return node
        test = At(node).operator(name, node.left, node.comparators[0])
        is_negated = isinstance(node.ops[0], ast.IsNot | ast.NotIn)
        return At(node).operator("not_", test) if is_negated else test

    def _chain(self, node: ast.Compare, as_test: bool) -> Any:
        """`a < b < c` is `a < b and b < c`, with `b` evaluated once."""
        if not self.can_defer(*node.comparators[1:]):
            return self.generic_visit(node)
        at = At(node)
        middle, *others = node.comparators

        def both(left: ast.expr, middle: ast.expr) -> ast.expr:
            first = at.make(ast.Compare, left, node.ops[:1], [middle])
            second = at.make(ast.Compare, middle, node.ops[1:], others)
            return self._boolean(at.make(ast.BoolOp, ast.And(), [first, second]), as_test)

        if isinstance(middle, (ast.Name, ast.Constant)):
            return both(node.left, middle)
        names = self.temporary(), self.temporary()
        operands = [self.visit(node.left), self.visit(middle)]
        return at.make(ast.Call, at.function(both(*map(at.load, names)), names), operands, [])

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = self.kept(node.value)
        if not self._depth:
            return node
        at, name = At(node), node.target.id
        self.deferred_targets.add(name)
        return at.operator("assign", at.cells([name]), node.value, node in self.optional_bindings)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        at = At(node.func)
        if isinstance(node.func, ast.Attribute) and getattr(node.func.value, "id", "") == RUNTIME:
            return self.generic_visit(node)  # type: ignore[return-value]
        for each in messages_of(node):
            show_numbers(each)
        if isinstance(node.func, ast.Name) and not node.args and not node.keywords:
            if node.func.id in ("locals", "vars"):
                return at.operator("visible", node)
            if node.func.id == "super":
                positional = [*self.function.args.posonlyargs, *self.function.args.args]
                if self._depth and positional:
                    node.args = [at.load("__class__"), at.load(positional[0].arg)]
                return node
        is_type = isinstance(node.func, ast.Name) and node.func.id == "type"
        is_type = is_type and len(node.args) == 1 and not isinstance(node.args[0], ast.Starred)
        values = [*node.args, *(keyword.value for keyword in node.keywords)]
        may_grow_lists = [True] * any(isinstance(x, (ast.Call, ast.ListComp)) for x in values)
        function = self.visit(node.func)
        if isinstance(function, ast.Attribute) and function.attr in ("append", "clear"):
            _mark_storing(function.value, function.attr)
        node.func = at.operator("callee", function, *may_grow_lists)
        node.args = [self.kept(each) for each in node.args]
        for keyword in node.keywords:
            keyword.value = self.kept(keyword.value)
        if is_type:
            node.args = [at.operator("typed", node.args[0])]
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        self.generic_visit(node)
        if node.conversion == -1:
            node.value = At(node.value).operator("formatted", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        node.value = self.visit(node.value)
        if not isinstance(node.ctx, ast.Load):
            node.value = At(node.value).operator("changing", node.value)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            _mark_storing(node.value, "__setitem__")
        elif isinstance(node.ctx, ast.Load) and _is_plain_key(node.slice):
            _mark_storing(node.value, "__getitem__", node.slice)
        name = "indexed" if isinstance(node.ctx, ast.Load) else "changing_item"
        node.value = At(node.value).operator(name, node.value)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        if isinstance(node.ctx, ast.Load):
            node.value = At(node).operator("unrolled", self.kept(node.value))
        else:
            node.value = self.visit(node.value)
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        node.generators = [self.visit(each) for each in node.generators]
        node.elt = self.kept(node.elt)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        node.iter = At(node.iter).operator("unrolled", self.kept(node.iter))
        node.ifs = [self.visit(each) for each in node.ifs]
        return node

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        loop = node.generators[0]
        binds = any(isinstance(part, ast.NamedExpr) for part in _own_nodes(node))
        if len(node.generators) > 1 or binds or not self.can_defer(node.elt, *loop.ifs):
            return self.generic_visit(node)
        at, items = At(node), self.temporary()
        iterable, loop.iter = self.kept(loop.iter), at.load(items)
        self._depth += 1
        if loop.ifs:
            many = len(loop.ifs) > 1
            test = self.test(at.make(ast.BoolOp, ast.And(), loop.ifs) if many else loop.ifs[0])
            chosen, item = at.operator("filtered", test, self.deferred(node.elt)), self.temporary()
            node.generators.append(ast.comprehension(at.store(item), chosen, [], 0))
            node.elt, loop.ifs = at.load(item), []
        else:
            node.elt = self.visit(node.elt)
        self._depth -= 1
        return at.operator("collect", at.function(node, [items]), iterable)
