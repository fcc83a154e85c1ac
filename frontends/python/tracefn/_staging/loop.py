"""Finds what a loop carries by tracing its body until that settles."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable
from typing import Any

import numpy as np

from tracefn import _core
from tracefn._core import Tensor
from tracefn._staging import faults, flags, forms, holders, numbers
from tracefn._staging.context import Context, Unusable, current, here, refuse
from tracefn._staging.forms import UNUSED, Builder, Form, Mismatch, Role, Shape, Tree
from tracefn._staging.holders import ABSENT
from tracefn._staging.numbers import Number
from tracefn._staging.scope import Scope, Slot, SlotId, is_side_effect
from tracefn._staging.tensor_array import TensorArray
from tracefn._values import dtypes
from tracefn._values.dtypes import DType
from tracefn._values.nests import Path

_MAX_PASSES = 100
_FAULTS = Form(dtypes.int64, ())


class Use(enum.Enum):
    """How the value that an iteration leaves in a slot is used."""

    NEVER = enum.auto()
    AFTER = enum.auto()  # Only after the loop, and only if some iteration has set it.
    ANYWHERE = enum.auto()
    STRICTLY = enum.auto()  # And failing to carry it is an error at once.


class FirstIterationDiffers(Exception):
    """The state changes its structure. The loop may be regular from its next iteration on."""


class _State:
    """One tensor that the loop carries, in one pass."""

    def __init__(self, loop: Loop, form: Form, initial: Any, name: str = "state") -> None:
        self._loop = loop
        self.name = name  # For drawings.
        self.form = form
        self.initial = initial
        self.value: Any = None  # What stands for it in the code that is being traced.
        self.next: Any = None
        self.arguments: dict[Any, Tensor] = {}  # By dtype.
        self.inspected = False
        self.trace = loop.scope.trace
        self.final: Any = None  # The leaf of which `next` is the tensor.
        self.tag: _State | None = None  # See chosen.py.
        self.owner: _State | None = None  # The state whose tag this is.

    def tag_argument(self) -> Tensor:
        if self.tag is None:
            self.tag = _State(self._loop, forms.TAG, forms.tag_of(self.initial), "tag")
            self.tag.owner = self
        return self.tag.argument(forms.TAG.dtype)

    def argument(self, dtype: Any) -> Tensor:
        if dtype not in self.arguments:
            self.arguments[dtype] = dataclasses.replace(self.form, dtype=dtype).add_argument(
                self.trace, self.name
            )
            self._loop.order.append(self)
        return self.arguments[dtype]


class _UntypedNumber(Number):
    """A carried number whose dtype is whichever the body asks for, if it asks for only one.

    That spares a second pass both for `total += tensor` and for `count += 1`.
    """

    __slots__ = ("_state",)

    def __init__(self, state: _State) -> None:
        assert state.form.kind is not None
        self.kind = state.form.kind
        self._state = state
        self._bounds = None

    @property
    def tag(self) -> Tensor:
        return self._state.tag_argument()

    @property
    def bounds(self) -> numbers.Bounds:
        return numbers.bounds_of(numbers.EXACT[numbers.wider(int, self.kind)])

    @property
    def storage(self) -> DType:
        return self._state.form.dtype

    def cast(self, dtype: DType) -> Tensor:
        return self._state.argument(dtype)

    def belongs_to(self, trace: Any) -> bool:
        return trace is self._state.trace

    def inspect(self) -> type:
        self._state.inspected = True
        return self.kind


class _Variable:
    """A slot, and which leaves of its value the loop carries."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        name = slot.holder.name if isinstance(slot.holder, holders.Cell) else slot.key
        self.name = name if isinstance(name, str) and name.isidentifier() else "state"
        self.initial = self.entry = Tree.of(slot.get())
        self.forms: dict[Path, Form] = {}
        self.fixed_dtypes: set[Path] = set()
        self.uncopied: set[Path] = set()
        self.unordered: set[Path] = set()  # The mappings whose keys change their order.
        self.states: dict[Path, _State] = {}
        self.widened: dict[
            Path, Tree
        ] = {}  # Composite tensors of which a pass has kept fewer facts.
        self._containers: set[Path] = set()  # Those that have, or once had, a form inside.

    def set_form(self, path: Path, form: Form) -> None:
        self.forms[path] = form
        self._containers.update(path[:length] for length in range(len(path)))

    def carries_part_of(self, path: Path) -> bool:
        return path in self._containers

    def drop_forms(self, tree: Tree, path: Path) -> None:
        """Forgets the forms in `tree`, which is the part of `initial` at `path`."""
        self.forms.pop(path, None)
        self._containers.discard(path)
        for key, part in (tree.parts or {}).items():
            self.drop_forms(part, (*path, key))

    def leaf(self, path: Path) -> Any:
        tree = self.initial
        for key in path:
            tree = (tree.parts or {})[key]
        return tree.value if tree.is_leaf else tree.list_items()

    def build(self, place: str) -> Any:
        """Its value, with the present value of each state."""
        prefixes = {path[:length] for path in self.states for length in range(len(path))}
        prefixes |= {path[:length] for path in self.unordered for length in range(len(path) + 1)}

        def visit(tree: Tree, path: Path) -> Any:
            if path in self.states:
                return self.states[path].value
            if path not in prefixes or tree.parts is None:
                return tree.value
            parts = {k: visit(part, (*path, k)) for k, part in tree.parts.items()}
            result = self.widened.get(path, tree).rebuild(parts)
            if not isinstance(result, tuple):
                current().originals[id(result)] = [tree.value]
            if path in self.unordered or id(tree.value) in current().unordered:
                current().forbid_iteration(result, place)
            return result

        return visit(self.initial, ())


class Loop:
    """One tensor loop. Call `open`, run the body and `close` until that is True. Then `emit`."""

    scope: Scope

    def __init__(self, context: Context, place: str = "") -> None:
        self._context = context
        self._place = place or here()
        self._variables: dict[SlotId, _Variable] = {}
        self._lost: dict[SlotId, tuple[Slot, str]] = {}
        self._passes = 0
        self._settled = True
        self._may_peel = False
        self._results: list[tuple[Slot, Builder]] = []  # Of slots that are used only afterwards.
        self._unread: list[tuple[Slot, str]] = []
        self._outputs: list[_State] = []
        # The tags of the variables whose value before the loop will not do for the body.
        self._live: set[int] = set()
        self.order: list[_State] = []  # The states, in the order of the body's arguments.

    def expect(self, slot: Slot, shape: Callable[[Path, Any], Shape] | None = None) -> None:
        """Guesses that the body changes a slot. `shape` may widen a tensor's from the start."""
        variable = self._variables[slot.id] = _Variable(slot)

        def visit(tree: Tree, path: Path) -> None:
            leaf = tree.value
            if isinstance(leaf, TensorArray) and leaf._changes_in_place():
                self.expect(Slot(holders.Attributes(leaf), "_array"))
            elif tree.parts is not None:
                for key, part in tree.parts.items() if not tree.has_dynamic_items() else ():
                    visit(part, (*path, key))
            elif numbers.kind_of(leaf) or isinstance(leaf, (Tensor, np.ndarray, _core.TensorArray)):
                try:
                    form = Form.of(leaf)
                except Mismatch:
                    return
                if shape is not None and form.role is Role.TENSOR and not form.kind:
                    form = dataclasses.replace(
                        form, shape=forms.cover(form.shape, shape(path, leaf))
                    )
                variable.set_form(path, form)

        visit(variable.initial, ())

    def open(self) -> None:
        self._passes += 1
        if self._passes > _MAX_PASSES:
            refuse(f"{self._place}: what this tensor loop changes is different on every pass")
        self.scope = Scope(self._context, "while_body")
        self.order, self._results, self._unread, self._outputs = [], [], [], []
        for slot, reason in self._lost.values():
            self._context.lose(slot.holder, slot.key, reason)
        for variable in self._variables.values():
            variable.states = {}
            for path, form in variable.forms.items():
                state = variable.states[path] = _State(
                    self, form, variable.leaf(path), variable.name
                )
                if form.kind and form.role is Role.TENSOR and path not in variable.fixed_dtypes:
                    state.value = _UntypedNumber(state)
                else:
                    is_tagged = form.has_tag and (not form.variables or form.variables & self._live)
                    tensor = state.argument(form.dtype)
                    state.value = form.lift(tensor, state.tag_argument() if is_tagged else None)
            self._write(variable)
        for variable in self._variables.values():
            variable.entry = Tree.of(variable.slot.get())

    def abandon(self) -> None:
        self.scope.discard()

    def close(self, use: Callable[[Slot], Use], may_peel: bool = False) -> bool:
        """Ends a pass, and says if it was the last. If `may_peel`, see FirstIterationDiffers."""
        self.scope.close()
        self._settled, self._may_peel = True, may_peel
        slots = {key: variable.slot for key, variable in self._variables.items()}
        slots |= {key: slot for key, slot in self.scope.changed.items() if key not in self._lost}
        finals = {key: Tree.of(slot.get()) for key, slot in slots.items()}
        self.scope.undo()
        try:
            for key, slot in slots.items():
                self._account_for(slot, finals[key], use(slot))
            if self._settled:
                self._lower_next_values()
        except BaseException:
            self.scope.discard()
            raise
        if not self._settled:
            self.scope.discard()
        return self._settled

    def emit(self, condition: Callable[[], flags.Flag], runs: bool = False) -> None:
        """Adds the loop to the graph, and leaves its results in the slots.

        `runs` says that the body is sure to run at least once.
        """
        initial = [state.form.lower(state.initial) for state in self.order]
        next_values = [state.next for state in self.order]
        scope = Scope(self._context, "while_condition")
        # It stops at a fault, its own or an earlier one, as a wrapped number may keep it going.
        is_guarded = bool(self.scope.faults.bits or scope.faults.earlier)
        try:
            self._lift([state.form.add_argument(scope.trace, state.name) for state in self.order])
            for variable in self._variables.values():
                self._write(variable)
            written = {key: variable.slot.get() for key, variable in self._variables.items()}
            holds = flags.predicate(condition())
            faults.settle()
            if is_guarded:
                holds &= _FAULTS.add_argument(scope.trace, "faults") == 0
            scope.close()
            self._check_condition(scope, written)
        finally:
            scope.close()
            scope.undo()
        if is_guarded:
            initial.append(scope.faults.earlier_word())
            with self.scope.trace:
                _FAULTS.add_argument(self.scope.trace, "faults")
                next_values.append(self.scope.faults.own_word())
        tensors = _core.emit_while(initial, scope.trace, holds, self.scope.trace, next_values)
        if self.scope.faults.bits:
            self._context.faults.add(tensors[-1], self.scope.faults.bits)
        for state in self.order if runs else ():
            if not state.form.variables & self._live:
                state.form = dataclasses.replace(state.form, variables=frozenset())
        self._lift(tensors)
        for variable in self._variables.values():
            self._write(variable)
        for slot, build in self._results:
            self._context.set(slot.holder, slot.key, build())
        for slot, reason in [*self._lost.values(), *self._unread]:
            self._context.lose(slot.holder, slot.key, reason)

    def _lift(self, tensors: list[Tensor]) -> None:
        """Gives the states values, for tensors that are in the order of the body's arguments."""
        given = dict(zip(self.order, tensors, strict=False))
        for state, tensor in given.items():
            tag = given[state.tag] if state.tag is not None and state.form.has_tag else None
            state.value = state.form.lift(tensor, tag)

    def _check_condition(self, scope: Scope, written: dict[SlotId, Any]) -> None:
        for key, slot in scope.changed.items():
            if self._context.is_outside(slot.holder):
                continue
            is_contents = isinstance(slot.holder, holders.Elements)
            if key not in written or not (is_contents or slot.get() is written[key]):
                refuse(f"{self._place}: the loop's condition changes {slot}. Do that in its body.")

    def _write(self, variable: _Variable) -> None:
        if variable.states or variable.unordered:
            self._context.set(variable.slot.holder, variable.slot.key, variable.build(self._place))

    def _account_for(self, slot: Slot, final: Tree, use: Use) -> None:
        try:
            if use is Use.NEVER and slot.id not in self._variables:
                self._unread.append((slot, unset_reason(self._place, slot)))
            elif use is Use.AFTER and slot.id not in self._variables:
                self._results.append((slot, forms.export(final, self.scope.trace, self._output)))
            elif isinstance(slot.holder, holders.Contents):
                raise Mismatch("some contents", "other contents")
            else:
                variable = self._variables.setdefault(slot.id, _Variable(slot))
                self._compare(variable, variable.initial, variable.entry, final, ())
        except Mismatch as mismatch:
            self._give_up(slot, final.value, mismatch, use)

    def _give_up(self, slot: Slot, final: Any, mismatch: Mismatch, use: Use) -> None:
        context, is_cell = self._context, isinstance(slot.holder, holders.Cell)
        was_lost_inside = isinstance(final, Unusable) or (is_cell and final is ABSENT)
        if self._may_peel and not was_lost_inside:
            raise FirstIterationDiffers
        variable = self._variables.pop(slot.id, None)
        self._settled &= variable is None or not variable.forms
        if is_side_effect(context, slot, slot.get(), final):
            self._results.append((slot, lambda: final))
            return
        before, after = mismatch.args
        reason = (
            f"{self._place}: {slot} has {before} before an iteration of this tensor loop, and "
            f"{'another' if after == before else after} after it. What a loop carries must keep "
            "its structure and dtype, and may change only in tensors, numbers and strings."
        )
        if isinstance(final, Unusable):
            reason = final._reason
        elif isinstance(slot.holder, holders.Cell) and final is ABSENT:
            reason = context.missing.get(slot.holder.name, reason)
        elif slot.get() is ABSENT:
            reason = unset_reason(self._place, slot)
        if use is Use.STRICTLY:
            refuse(reason)
        self._lost[slot.id] = slot, reason
        self._settled = False

    def _output(self, leaf: Any) -> Builder:
        state = _State(self, forms.common_form([leaf]), UNUSED)
        state.final = leaf
        self._outputs.append(state)
        return lambda: state.value

    def _compare(self, variable: _Variable, old: Tree, entry: Tree, new: Tree, path: Path) -> None:
        """Compares one part of a value as it was before the loop, and before and after a pass."""
        is_contents = not path and isinstance(variable.slot.holder, holders.Elements)
        is_same = not is_contents and forms.are_same(entry.value, new.value)
        if path in variable.forms:
            self._carry(variable, old, new, path)
        elif is_same and not variable.carries_part_of(path):
            return
        elif is_same and path not in variable.uncopied and _has_changed(entry, new):
            # The body changed a copy in place, so it must be given the original.
            variable.uncopied.add(path)
            variable.drop_forms(old, path)
            self._settled = False
        elif (
            type(old.value) is list
            and type(new.value) is list
            and (
                old.has_dynamic_items()
                or new.has_dynamic_items()
                or (is_contents and not old.is_like(new))
            )
        ):
            variable.drop_forms(old, path)
            self._carry(variable, old, new, path)
        elif old.is_like(new):
            assert old.parts is not None and entry.parts is not None and new.parts is not None
            if path not in variable.unordered and not is_same and not old.has_order_of(new):
                variable.unordered.add(path)
                self._settled = False
            known = variable.widened.get(path, old)
            if (wider := known.covering([new])).shell is not known.shell:
                variable.widened[path] = wider
                self._settled = False
            for key, part in old.parts.items():
                self._compare(variable, part, entry.parts[key], new.parts[key], (*path, key))
        elif old.is_leaf and new.is_leaf:
            variable.drop_forms(old, path)
            self._carry(variable, old, new, path)
        else:
            raise Mismatch(str(old), str(new))

    def _carry(self, variable: _Variable, old: Tree, new: Tree, path: Path) -> None:
        if old.is_leaf != new.is_leaf or not (new.is_leaf or type(new.value) is list):
            raise Mismatch(str(old), str(new))
        leaves = [each.value if each.is_leaf else each.list_items() for each in (old, new)]
        known = variable.forms.get(path)
        form = forms.common_form(leaves, known)
        if self._may_peel and form.role is Role.TENSOR and form.shape is None:
            if (known or Form.of(leaves[0])).shape is not None:
                raise FirstIterationDiffers
        variable.set_form(path, form)
        if form.variables:
            self._follow_variables(variable.slot, form, leaves[1])
        state = variable.states.get(path)
        if state is None:
            self._settled = False
            return
        state.final = leaves[1]
        if isinstance(state.value, _UntypedNumber) and form.shape == ():
            state.inspected = state.inspected and form.is_mixed or bool(form.variables)
        elif form.dtype == dtypes.bool_:  # `is True` must be refused in the body too.
            self._settled &= form == known
        else:
            self._settled &= dataclasses.replace(form, is_mixed=state.form.is_mixed) == known
        state.form = form

    def _follow_variables(self, slot: Slot, form: Form, new: Any) -> None:
        """Notes the variables that the body must read afresh wherever it uses the state."""
        variables = self._context.variables
        written = {
            tag for tag in form.variables if self.scope.trace.may_write(variables[tag].handle)
        }
        if form.role is Role.LIST and written:
            refuse(
                f"{self._place}: this tensor loop writes the variable {variables[min(written)].name}"
                f", which {slot} holds, but a list of unknown length can hold only its value. "
                "Append its `read_value()`."
            )
        live = written | Form.of(new).variables
        self._settled &= live <= self._live
        self._live |= live

    def _lower_next_values(self) -> None:
        variables = self._variables.values()
        states = [state for each in variables for state in each.states.values()]
        with self.scope.reopened():
            for state in [each for each in states if each.final is not each.value] + self._outputs:
                state.argument(state.form.dtype)
                state.next = state.form.lower(state.final)
                if state.form.has_tag:
                    state.tag_argument()
            for state in self.order:  # It grows, as one tag may be taken from another.
                if state.owner is not None:
                    state.next = forms.TAG.lower(forms.tag_of(state.owner.final))
        for variable in variables:
            for path, state in list(variable.states.items()):
                if state.inspected or state.arguments.keys() - {state.form.dtype}:
                    variable.fixed_dtypes.add(path)
                    self._settled = False
                elif state.final is state.value:
                    state.next = state.arguments.get(state.form.dtype)
                    del variable.states[path]  # It stays what it was before the loop.


def unset_reason(place: str, slot: Slot) -> str:
    return (
        f"{place}: {slot} is first set inside this tensor loop, so it has no value until an "
        "iteration has run, and none may. Give it a value before the loop."
    )


def _has_changed(before: Tree, after: Tree) -> bool:
    """Whether a container was changed in place. An array's writes are carried either way."""
    is_container = not isinstance(before.value, (tuple, TensorArray))
    return is_container and not _has_same_leaves(before, after)


def _has_same_leaves(first: Tree, second: Tree) -> bool:
    if first.parts is None or second.parts is None:
        return first.value is second.value
    return first.is_like(second) and all(
        _has_same_leaves(part, second.parts[key]) for key, part in first.parts.items()
    )
