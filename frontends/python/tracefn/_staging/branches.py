"""Traces alternatives one after another, then merges what they did."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging import flags, forms, holders
from tracefn._staging import scope as scopes
from tracefn._staging.context import Context, here, refuse
from tracefn._staging.forms import UNUSED, Builder, Form, Mismatch, Tree
from tracefn._staging.holders import ABSENT
from tracefn._staging.numbers import Number
from tracefn._staging.scope import Scope, Slot

# Whether the value that the branch with this index left in a slot may be read.
Needs = Callable[[Slot, int], bool]


class Branches:
    """The branches of one condition. The first opens at once; then call `next`, and last `merge`.

    `selector` is a Number for an `if`, or an int32 index for a switch.
    """

    def __init__(self, context: Context, selector: Number | Tensor, place: str = "") -> None:
        self._context = context
        self._selector = selector
        # Made here, as it must not be a node of a branch.
        self._input = flags.predicate(selector) if isinstance(selector, Number) else selector
        self.place = place or here()
        self._scopes = [Scope(context, "then_branch" if isinstance(selector, Number) else "branch")]
        # By the ids of the leaves: their form, the leaves, and whether a tag goes with them.
        self._outputs: dict[tuple[int, ...], tuple[Form, Sequence[Any], bool]] = {}
        self._has_tags = True
        self._merged: dict[tuple[int, ...], Any] = {}
        self._replaced: dict[int, Tensor] = {}  # By the id of a leaf, what was in its place.

    def next(self) -> None:
        """Starts another branch from the same state as the first."""
        self.abandon()
        name = "else_branch" if isinstance(self._selector, Number) else "branch"
        self._scopes.append(Scope(self._context, name))

    def abandon(self) -> None:
        self._scopes[-1].close()
        self._scopes[-1].undo()

    def fail(self, error: BaseException) -> None:
        """Ends an `if` whose first branch raised. What follows needs no branch of its own."""
        self.abandon()
        assert isinstance(self._selector, Number)
        first = self._scopes[0]
        if first.trace.has_effects:
            _core.emit_cond(self._input, [first.trace, _core.Trace("else_branch")], [[], []])
        scopes.fail_unless(self._context, flags.predicate(flags.negated(self._selector)), error)

    def merge(
        self, results: Sequence[Sequence[Any]], needs: Needs, what: str, as_tensors: bool = False
    ) -> list[Any]:
        """Ends the last branch. `results` has a value from each branch for each result.

        With `as_tensors`, a result that is a tensor or a variable on some path is a plain tensor.
        """
        self.abandon()
        slots = {key: slot for scope in self._scopes for key, slot in scope.changed.items()}
        result_trees: list[list[Tree]] = [[] for _ in results]
        slot_trees: dict[Any, list[Tree]] = {key: [] for key in slots}
        for index, scope in enumerate(self._scopes):
            scope.redo()
            for trees, values in zip(result_trees, results, strict=True):
                trees.append(Tree.of(values[index]))
            for key, slot in slots.items():
                slot_trees[key].append(Tree.of(slot.get() if needs(slot, index) else UNUSED))
            scope.undo()
        self._has_tags = not as_tensors
        try:
            builders = [self._join(trees) for trees in result_trees]
        except Mismatch as mismatch:
            refuse(self._explain(what, mismatch))
        self._has_tags = True
        updates = [self._update(slot, slot_trees[key]) for key, slot in slots.items()]
        self._emit()
        for update in updates:
            update()
        return [build() for build in builders]

    def changed(self, slot: Slot, index: int) -> bool:
        return slot.id in self._scopes[index].changed

    def _explain(self, what: str, mismatch: Mismatch) -> str:
        first, second = mismatch.args
        if "not set" in mismatch.args:
            return (
                f"{self.place}: {what} is set in only one branch of this tensor condition, and "
                "is used later. Give it a value before the condition."
            )
        if first == second:
            second = "another"
        return (
            f"{self.place}: {what} has {first} in one branch of this tensor condition, and "
            f"{second} in the other. The branches must agree in structure and dtype, and may "
            "differ only in tensors, numbers and strings."
        )

    def _update(self, slot: Slot, trees: list[Tree]) -> Callable[[], None]:
        context, holder = self._context, slot.holder
        if all(tree.value is UNUSED for tree in trees):
            reason = f"{self.place}: {slot} is set under this tensor condition, and is not kept"
            return lambda: context.lose(holder, slot.key, reason)
        outputs = len(self._outputs)
        if isinstance(holder, holders.Cell) and any(tree.value is UNUSED for tree in trees):
            for tree in trees:
                self._pair(tree, Tree.of(slot.get()))
        try:
            if isinstance(holder, holders.Contents) and all(t.value is not UNUSED for t in trees):
                raise Mismatch("some contents", "other contents")
            build = self._join(trees, is_contents=isinstance(holder, holders.Elements))
        except Mismatch as mismatch:
            while len(self._outputs) > outputs:
                self._outputs.popitem()
            old = slot.get()
            new = [tree.value for tree in trees if tree.value is not old]
            if len(new) == 1 and scopes.is_side_effect(context, slot, old, new[0]):
                return lambda: context.set(holder, slot.key, new[0])
            reason = self._explain(str(slot), mismatch)
            if (
                isinstance(holder, holders.Cell)
                and old is not ABSENT
                and "not set" in mismatch.args
            ):
                reason = context.missing.get(holder.name, reason)
            return lambda: context.lose(holder, slot.key, reason)
        return lambda: context.set(holder, slot.key, build())

    def _pair(self, new: Tree, old: Tree) -> None:
        if new.parts and old.parts and new.is_like(old):
            for key, part in new.parts.items():
                self._pair(part, old.parts[key])
        elif isinstance(new.value, Tensor) and isinstance(old.value, Tensor):
            self._replaced[id(new.value)] = old.value

    def _filled(self, form: Form, leaves: Sequence[Any]) -> Sequence[Any]:
        """`leaves`, with run-time sizes for the unused ones if `form` leaves sizes open.

        They are those of the value before the condition. A branch or loop is compiled only if its
        shapes are the same on all paths, as those of a loop's state are likely to be.
        """
        old = next((self._replaced[id(x)] for x in leaves if id(x) in self._replaced), None)
        if old is None or None not in (form.shape or ()) or old.shape.rank != len(form.shape or ()):
            return leaves
        sizes = ops.shape(old)
        shape = [
            sizes[axis] if size is None else size for axis, size in enumerate(form.shape or ())
        ]
        return [forms.Filler(shape) if leaf is UNUSED else leaf for leaf in leaves]

    def _join(self, trees: list[Tree], is_contents: bool = False) -> Builder:
        used = [tree for tree in trees if tree.value is not UNUSED]
        first = used[0] if used else trees[0]
        if len(used) == 1:
            index = next(index for index, tree in enumerate(trees) if tree is first)
            return forms.export(
                first,
                self._scopes[index].trace,
                lambda leaf: self._output([leaf if tree is first else UNUSED for tree in trees]),
            )
        if all(forms.are_same(first.value, tree.value) for tree in used):
            return lambda: first.value
        alike = all(first.is_like(tree) for tree in used)
        if any(tree.has_dynamic_items() for tree in used) or (is_contents and not alike):
            if all(type(tree.value) is list for tree in used):
                return self._output(
                    [UNUSED if t.value is UNUSED else t.list_items() for t in trees]
                )
        if alike:
            return self._join_parts(trees, used)
        if not all(tree.is_leaf for tree in used):
            raise Mismatch(str(first), str(next(t for t in used[1:] if not first.is_like(t))))
        return self._output([tree.value for tree in trees])

    def _join_parts(self, trees: list[Tree], used: list[Tree]) -> Builder:
        builders = {
            key: self._join([tree.parts[key] if tree.parts else tree for tree in trees])
            for key in used[0].parts or ()
        }
        context, serial = self._context, self._scopes[0].serial
        originals = [tree.value for tree in used if context.birth(tree.value) < serial]

        def build() -> Any:
            parts = {key: builder() for key, builder in builders.items()}
            result = used[0].covering(used).rebuild(parts)
            if not all(used[0].has_order_of(tree) for tree in used):
                context.forbid_iteration(result, self.place)
            if originals and not isinstance(result, tuple):
                context.originals[id(result)] = originals
                if len(originals) > 1:
                    context.forbid_changes(result, self.place)
            return result

        return build

    def _output(self, leaves: Sequence[Any]) -> Builder:
        key = tuple(map(id, leaves))
        if key == (id(True), id(False)) and isinstance(self._selector, Number):
            return lambda: self._selector
        if key == (id(False), id(True)) and isinstance(self._selector, Number):
            if key not in self._merged:
                self._merged[key] = flags.negated(self._selector)
        elif key not in self._outputs or (self._has_tags and self._outputs[key][0].has_tag):
            form = forms.common_form([x for x in leaves if x is not UNUSED])
            self._outputs[key] = form, leaves, self._has_tags and form.has_tag
        return lambda: self._merged[key]

    def _emit(self) -> None:
        traces = [scope.trace for scope in self._scopes]
        is_needed = any(each.trace.has_effects or each.faults.bits for each in self._scopes)
        if not self._outputs and not is_needed:
            return
        outputs = [(form, self._filled(form, leaves)) for form, leaves, _ in self._outputs.values()]
        tagged = [leaves for _, leaves, has_tag in self._outputs.values() if has_tag]
        results, bits = [], 0
        for index, scope in enumerate(self._scopes):
            with scope.reopened():
                results.append([form.lower(each[index]) for form, each in outputs])
                results[-1] += [forms.TAG.lower(forms.tag_of(each[index])) for each in tagged]
            bits |= scope.faults.bits
        for scope, given in zip(self._scopes, results, strict=True) if bits else ():
            with scope.trace:
                given.append(scope.faults.own_word())
        emit = _core.emit_cond if isinstance(self._selector, Number) else _core.emit_case
        tensors = emit(self._input, traces, results)
        if bits:
            self._context.faults.add(tensors.pop(), bits)
        tags = iter(tensors[len(outputs) :])
        for (key, (form, _, has_tag)), tensor in zip(self._outputs.items(), tensors, strict=False):
            self._merged[key] = form.lift(tensor, next(tags) if has_tag else None)


def choose(
    context: Context,
    selector: Number | Tensor,
    functions: Sequence[Callable[[], Any]],
    what: str,
    as_tensors: bool = False,
) -> Any:
    """What one of `functions` returns: see Branches for `selector` and `as_tensors`."""
    branches = Branches(context, selector)
    values: list[Any] = []
    errors: dict[int, BaseException] = {}
    for index, function in enumerate(functions):
        if index:
            branches.next()
        try:
            try:
                values.append(function())
            except Exception as error:
                context.explain(error)
                if not scopes.is_raised_by_user(error):
                    raise
                scopes.fail_unless(context, False, error)
                errors[index] = error
                values.append(UNUSED)
        except BaseException as error:
            branches.abandon()
            context.failure = context.failure or error
            raise

    def needs(slot: Slot, index: int) -> bool:
        is_optional = id(slot.holder.target) in context.optional
        return index not in errors and (not is_optional or branches.changed(slot, index))

    (result,) = branches.merge([values], needs, what, as_tensors)
    if len(errors) == len(functions):
        raise errors[0]
    return result
