"""Rewrites a function so that a Frame steers its statements.

Every statement stays in the function's own frame, and every jump stays a Python jump. With
Python conditions the function therefore means what it did. With a tensor condition, the Frame
sends it through both branches in turn, or through a loop's body, while they are traced:

    if test:                with frame.if_(...) as chain:
        a                       if chain.test(test): a
    else:                   with chain:
        b                       if chain.test(True, last): b

    for x in items:         for loop in For(frame, items, ...):
        body                    with loop: x = loop.item; body

    break                   frame.break_(...); break
"""

from __future__ import annotations

import ast
from typing import Any

from tracefn._autograph.analysis import Liveness, Names
from tracefn._autograph.messages import is_output, show_in_variables, show_numbers
from tracefn._autograph.sources import RUNTIME, FunctionNode
from tracefn._autograph.syntax import At, last_name
from tracefn._autograph.transform_expressions import (
    ExpressionRewriter,
    bindings_if_true,
    is_harmless,
)

_FRAME = f"{RUNTIME}_frame"
_PLAIN_CALLS = frozenset(
    "add_note append discard format getattr isinstance join len pop print_exc remove repr str "
    "type".split()
)
Block = list[ast.stmt]


def transform(function: FunctionNode, class_name: str) -> None:
    """Rewrites the body of `function` in place."""
    if isinstance(function, ast.Lambda):
        function.body = ExpressionRewriter(function, {}).visit(function.body)
    else:
        _FunctionRewriter(function, {}, class_name).rewrite()


def _only_reports(handler: ast.ExceptHandler) -> bool:
    """Whether a handler raises again, and before that calls nothing that could run an op."""
    *before, last = handler.body
    calls = (part for each in before for part in ast.walk(each) if isinstance(part, ast.Call))
    return isinstance(last, ast.Raise) and all(
        is_output(call) or last_name(call) in _PLAIN_CALLS for call in calls
    )


def _rewrite_definition(node: ast.AST, scopes: dict[ast.AST, Names], class_name: str) -> None:
    """Rewrites a function, or the methods of a class. Coroutines are left as they are."""
    if isinstance(node, ast.FunctionDef):
        if "do_not_convert" not in map(last_name, node.decorator_list):
            _FunctionRewriter(node, scopes, class_name).rewrite()
    elif isinstance(node, ast.ClassDef):
        for member in node.body:
            _rewrite_definition(member, scopes, node.name)


class _FunctionRewriter(ExpressionRewriter):
    function: ast.FunctionDef

    def __init__(self, node: ast.FunctionDef, scopes: dict[ast.AST, Names], owner: str) -> None:
        super().__init__(node, scopes)
        self._class_name = owner
        self._live = Liveness(node, self.names, owner)
        self._steered = 0  # Statements so far that need the frame.
        self._yields = 0
        self._nesting = 0  # Enclosing compound statements,
        self._managers = 0  # and how many of them are `with`.
        self._jumps: set[type] = set()  # Those that leave the statement being rewritten.
        self._returns_early = False

    def rewrite(self) -> None:
        node, names, at = self.function, self.names, At(self.function, header=True)
        show_in_variables(node)
        has_docstring = ast.get_docstring(node, clean=False) is not None
        prologue, body = node.body[:has_docstring], self._block(node.body[has_docstring:])
        for name in sorted(self.deferred_targets - names.nonlocals - names.parameters):
            # An annotation keeps the name local, now that no statement binds it.
            prologue.append(at.make(ast.AnnAssign, at.store(name), at.load("object"), None, 1))
        if node.args.kwarg:
            prologue.append(at.statement(at.operator("made", at.load(node.args.kwarg.arg))))
        writes_globals = bool(names.globals & names.assigned)
        shares = writes_globals or names.nonlocals or names.has_nested_writer
        if self._steered or shares or self.deferred_targets:
            cells, outer = at.cells(self._live.variables), self._live.mask(names.nonlocals)
            frame = at.operator("Frame", cells, outer, self._live.always, writes_globals)
            if self._returns_early:
                end = At(node.body[-1], header=True)
                body.append(
                    end.make(ast.Return, end.method(_FRAME, "return_", None, self._live.always))
                )
            body = [at.within(frame, body, _FRAME)] if body else []
            if self._returns_early:
                body.append(at.make(ast.Return, at.attribute(_FRAME, "result")))
        node.body = prologue + body

    def _block(self, statements: Block) -> Block:
        result: Block = []
        for statement in statements:
            rewritten = self.visit(statement)
            result += rewritten if isinstance(rewritten, list) else [rewritten]
        return result

    def _nested(self, statements: Block) -> tuple[Block, set[type]]:
        """A block inside a steered statement, and the kinds of jump that leave it."""
        outer, self._jumps = self._jumps, set()
        self._nesting += 1
        block = self._block(statements)
        self._nesting -= 1
        jumps, self._jumps = self._jumps, outer
        return block, jumps

    def _condition(self, node: ast.If | ast.While) -> ast.expr:
        if self.names.usage[node.test].may_write:
            for binding in bindings_if_true(node.test):
                if not self._live.otherwise[node] & self._live.mask([binding.target.id]):
                    self.optional_bindings.add(binding)
        return self.test(node.test)

    def _is_pinned(self, yields_before: int, jumps: set[type]) -> bool:
        """Whether a statement may suspend a generator, which it must not do in mid-trace."""
        return self._yields > yields_before or (self.names.is_generator and bool(jumps))

    def visit_If(self, node: ast.If) -> Block:
        # The chain of `elif` is flat, as Python allows only twenty nested blocks.
        clauses = [node]
        while len(clauses[-1].orelse) == 1 and isinstance(clauses[-1].orelse[0], ast.If):
            clauses.append(clauses[-1].orelse[0])
        assigned, yields = self._live.assigned(node), self._yields
        chain, last = self.temporary(), clauses[-1]
        arms, jumps = [], set()
        for clause in clauses:
            at = At(clause.test)
            test = self._condition(clause)
            test = at.method(chain, "test", test, clause is last and not last.orelse)
            if clause is not node:
                test = at.make(ast.BoolOp, ast.And(), [at.attribute(chain, "undecided"), test])
            body, leaving = self._nested(clause.body)
            arms.append((At(clause, header=True), at.when(test, body)))
            jumps |= leaving
        at = At(node, header=True)
        if last.orelse:
            body, leaving = self._nested(last.orelse)
            arms.append((at, at.when(at.method(chain, "otherwise"), body)))
            jumps |= leaving
        self._jumps |= jumps
        self._steered += 1
        pinned = self._is_pinned(yields, jumps)
        start = at.method(_FRAME, "if_", self._live.after[node], assigned, pinned)
        return [at.within(start, [arms[0][1]], chain)] + [
            at.within(at.load(chain), [arm]) for at, arm in arms[1:]
        ]

    def visit_While(self, node: ast.While) -> ast.stmt:
        at, loop, yields = At(node.test), self.temporary(), self._yields
        assigned, harmless = self._live.assigned(node), is_harmless(node.test)
        test = at.method(loop, "test", self._condition(node))
        step = at.when(at.attribute(loop, "testing"), [at.statement(test)])
        analysis, step.orelse = self._loop_body(node, node.test, assigned, yields)
        return self._loop(
            node, loop, at.operator("While", at.load(_FRAME), harmless, *analysis), [step]
        )

    def visit_For(self, node: ast.For) -> ast.stmt:
        at, loop, assigned = At(node.iter), self.temporary(), self._live.assigned(node)
        items = self.kept(node.iter)
        bind = At(node.target).make(
            ast.Assign, [self.visit(node.target)], at.attribute(loop, "item")
        )
        analysis, body = self._loop_body(node, node.target, assigned, self._yields)
        return self._loop(
            node, loop, at.operator("For", at.load(_FRAME), items, *analysis), [bind, *body]
        )

    def _loop_body(
        self, node: ast.While | ast.For, head: ast.expr, assigned: int, yields: int
    ) -> tuple[list[Any], Block]:
        """The fields of `loops._Analysis`, and the rewritten body."""
        options = None
        statements = node.body
        if isinstance(first := statements[0], ast.Expr) and isinstance(first.value, ast.Call):
            if last_name(first.value) == "set_loop_options":
                at, call = At(first), first.value
                call.func = at.attribute(RUNTIME, "LoopOptions")
                options, statements = at.function(call), statements[1:]
        body, jumps = self._nested(statements)
        self._jumps |= jumps & {ast.Return}
        live = self._live
        masks = [live.before[head], live.before[node], live.otherwise[node], assigned]
        return [*masks, bool(node.orelse), self._is_pinned(yields, jumps), options], body

    def _loop(self, node: ast.While | ast.For, loop: str, steps: ast.expr, body: Block) -> ast.stmt:
        at = At(node, header=True)
        self._steered += 1
        otherwise = []
        if node.orelse:
            chain, yields = self.temporary(), self._yields
            assigned = 0
            for statement in node.orelse:
                assigned |= self._live.assigned(statement)
            block, jumps = self._nested(node.orelse)
            self._jumps |= jumps
            pinned = self._is_pinned(yields, jumps)
            start = at.method(_FRAME, "if_", self._live.after[node], assigned, pinned)
            test = at.method(chain, "test", at.attribute(_FRAME, "completed"), True)
            otherwise = [at.within(start, [at.when(test, block)], chain)]
        step = at.within(at.load(loop), body)
        return at.make(ast.For, at.store(loop), steps, [step], otherwise)

    def visit_Break(self, node: ast.Break | ast.Continue) -> Block:
        at, name = At(node), type(node).__name__.lower() + "_"
        self._jumps.add(type(node))
        return [at.statement(at.method(_FRAME, name, self._live.after[node])), node]

    visit_Continue = visit_Break

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        self._jumps.add(ast.Return)
        if self._returns_early or self._nesting > self._managers:
            self._returns_early = True
            self._steered += 1
            node.value = At(node).method(_FRAME, "return_", node.value, self._live.after[node])
        return node

    def _region(self, at: At, statements: Block, handled: ast.expr | None = None) -> Block:
        """A block that must leave no trace open, as the user's own code runs at its exit."""
        if not statements:
            return []
        steered, yields, live = self._steered, self._yields, self._live.after[statements[-1]]
        if isinstance(statements[-1], (ast.Break, ast.Continue, ast.Return, ast.Raise)):
            live = 0
        body, jumps = self._nested(statements)
        self._jumps |= jumps
        if self._steered == steered and not jumps - {ast.Return} and handled is None:
            return body
        self._steered += 1
        if handled is None:
            return [at.within(at.method(_FRAME, "region", live), body)]
        return [at.within(at.method(_FRAME, "try_", live, handled, self._yields > yields), body)]

    def _resumed(self, at: At, statement: ast.stmt, steered_before: int) -> Block:
        if self._steered == steered_before:
            return [statement]
        return [statement, at.statement(at.method(_FRAME, "resume"))]

    def visit_With(self, node: ast.With) -> Block:
        at, steered = At(node, header=True), self._steered
        for item in node.items:
            item.context_expr = At(item.context_expr).operator(
                "managed", self.kept(item.context_expr)
            )
            item.optional_vars = item.optional_vars and self.visit(item.optional_vars)
        self._managers += 1
        node.body = self._region(at, node.body)
        self._managers -= 1
        return self._resumed(at, node, steered)

    def visit_Try(self, node: Any) -> Block:
        at, steered = At(node, header=True), self._steered
        caught = [
            handler.type or at.load("BaseException")
            for handler in node.handlers
            if not _only_reports(handler)
        ]
        handled = at.function(at.tuple(caught)) if node.handlers else None
        node.body = self._region(at, node.body, handled if self.can_defer(*caught) else None)
        for handler in node.handlers:
            handler.body = self._region(at, handler.body)
        if node.orelse:
            live, (body, jumps) = self._live.after[node.orelse[-1]], self._nested(node.orelse)
            self._jumps |= jumps
            self._steered += 1
            resume = at.statement(at.method(_FRAME, "resume"))
            node.orelse = [at.within(at.method(_FRAME, "region", live), [resume, *body])]
        if not node.finalbody:
            return self._resumed(at, node, steered)
        live, (body, jumps) = self._live.before[node], self._nested(node.finalbody)
        self._jumps |= jumps
        self._steered += 1
        block = self.temporary()
        node.finalbody = [at.within(at.method(_FRAME, "finally_", live, at.load(block)), body)]
        start = at.make(ast.Assign, [at.store(block)], at.operator("Block"))
        return [start, *self._resumed(at, node, steered)]

    visit_TryStar = visit_Try

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        node.subject = At(node.subject).operator("subject", self.visit(node.subject))
        for case in node.cases:
            case.guard = case.guard and self.visit(case.guard)
            case.body = self._block(case.body)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        at = At(node.test)
        describes = node.msg is not None and not any(
            isinstance(part, (ast.NamedExpr, ast.Yield, ast.YieldFrom))
            for part in ast.walk(node.msg)
        )
        if node.msg:
            show_numbers(node.msg)
        message = at.function(node.msg) if node.msg and describes else None
        node.test = at.operator("assertion", self.test(node.test), message)
        return node

    def visit_Raise(self, node: ast.Raise) -> Any:
        for each in node.exc.args if isinstance(node.exc, ast.Call) else ():
            show_numbers(each)
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> Block:
        at = At(node)
        starred = [
            part.value.id
            for target in node.targets
            if isinstance(target, (ast.Tuple, ast.List))
            for part in ast.walk(target)
            if isinstance(part, ast.Starred) and isinstance(part.value, ast.Name)
        ]
        node.value = self.kept(node.value)
        if isinstance(node.targets[0], (ast.Tuple, ast.List)):
            node.value = at.operator("unrolled", node.value)
        node.targets = [self.visit(target) for target in node.targets]
        return [node, *(at.statement(at.operator("made", at.load(name))) for name in starred)]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        if node.value:
            node.value, node.target = self.kept(node.value), self.visit(node.target)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Block:
        at, target = At(node.target), node.target
        node.value = self.kept(node.value)
        if isinstance(target, ast.Name):
            return [at.statement(at.operator("augmenting", at.load(target.id))), node]
        self.generic_visit(target)
        target.value = at.operator("updating", target.value)
        return [node]

    def visit_Yield(self, node: Any) -> Any:
        self._yields += 1
        node.value = node.value and self.kept(node.value)
        return node

    visit_YieldFrom = visit_Yield

    def visit_FunctionDef(self, node: Any) -> ast.stmt:
        _rewrite_definition(node, self.scopes, self._class_name)
        if not isinstance(node, ast.ClassDef):
            self.visit_defaults(node.args)
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef
