"""The operators on which Python's own syntax cannot be overloaded."""

from __future__ import annotations

import collections
import operator
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tracefn import _core
from tracefn._autograph import sequences
from tracefn._autograph.frame import Frame
from tracefn._autograph.loops import For
from tracefn._autograph.sources import RUNTIME
from tracefn._core import Tensor
from tracefn._ops import adapters
from tracefn._ops import generated as ops
from tracefn._staging import containers, flags, holders, numbers, text
from tracefn._staging import context as contexts
from tracefn._staging.branches import choose
from tracefn._staging.chosen import ChosenVariable, TensorOrNumber
from tracefn._staging.context import Unusable, changing, here, refuse, thread
from tracefn._staging.flags import Flag, is_staged, truth
from tracefn._staging.forms import DynamicItems
from tracefn._staging.numbers import Number
from tracefn._values import dtypes

Deferred = Callable[[], Any]
# The functions that converted code calls by name.
OPERATORS = (
    "assertion assign augmenting changing_item collect filtered if_else in_ indexed is_ logical "
    "logical_test made not_ subject typed unrolled updating visible"
).split()


def if_else(test: Any, then: Deferred, otherwise: Deferred) -> Any:
    condition = truth(test)
    if isinstance(condition, Number):
        return choose(contexts.current(), condition, [then, otherwise], "this expression")
    return then() if condition else otherwise()


def not_(value: Any) -> Flag:
    return flags.negated(truth(value))


def logical_test(is_and: bool, left: Any, right: Deferred, is_harmless: bool) -> Flag:
    """`and` or `or`, where only the truth of the result matters."""
    condition = truth(left)
    if is_harmless and isinstance(condition, Number):
        return (flags.both if is_and else flags.either)(condition, truth(right()))
    return _short_circuit(is_and, condition, lambda: truth(right()), not is_and)


def _short_circuit(is_and: bool, test: Any, right: Deferred, early: Any) -> Any:
    """`right()`, or `early` where the left operand `test` settles the result."""
    return if_else(test, right, lambda: early) if is_and else if_else(test, lambda: early, right)


def _is_bool_scalar(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype == dtypes.bool_ and value.shape.rank == 0


def logical(is_and: bool, left: Any, right: Deferred, is_harmless: bool) -> Any:
    """`and` or `or`. A `right` that `is_harmless` may run in any case, which saves a branch."""
    if not (is_harmless and is_staged(left) and _is_bool_scalar(left)):
        return _short_circuit(is_and, left, right, left)
    value = right()
    if _is_bool_scalar(value):
        return left & value if is_and else left | value
    return _short_circuit(is_and, left, lambda: value, left)


def is_(first: Any, second: Any) -> Flag:
    context = thread.context
    if first is second or context is None or not context.serial:
        return first is second
    for this, other in ((first, second), (second, first)):
        if isinstance(this, Unusable):
            this.refuse()
        if isinstance(this, Number) and numbers.kind_of(other):
            return type(typed(this)) is type(typed(other)) and this == other
        if id(this) in context.carried and (
            (
                isinstance(other, (Tensor, _core.VariableBase, ChosenVariable))
                and not isinstance(this, Number)
            )
            or (context.stands_for_python(this) and isinstance(other, (bool, str, bytes, Number)))
        ):
            what = repr(other) if isinstance(other, bool) else "..."
            refuse(
                f"`is {what}` asks about the identity of a value that a tensor condition or loop "
                "has chosen, which a graph does not keep. Use `==`, or test the value itself."
            )
    return False


def in_(item: Any, container: Any) -> Flag:
    context = thread.context
    if context is None:
        return item in container
    if context.has_unusable:
        containers.check_whole(container)
    if isinstance(container, Iterator):
        containers.check_iterator(context, container)
    if is_staged(container) and isinstance(container, Tensor) and container.shape.rank == 1:
        return truth(ops.reduce_any(container == item))
    is_listed = type(container) in (list, tuple) or (
        isinstance(item, Number) and type(container) in (set, frozenset, dict, range)
    )
    if not is_listed or not (is_staged(item) or any(map(is_staged, container))):
        return item in container
    found: Flag = False
    for each in container:
        found = flags.either(found, each is item or truth(each == item))
        if found is True:
            break
    return found


def assign(cells: types.FunctionType, value: Any, is_optional: bool) -> Any:
    """`:=`, from inside a deferred operand."""
    (cell,) = cells.__closure__ or ()
    context = thread.context
    if context is not None:
        context.record(cell, holders.Cell(cell, cells.__code__.co_freevars[0]))
        (context.optional.add if is_optional else context.optional.discard)(id(cell))
    cell.cell_contents = value
    return value


def assertion(test: Any, message: Deferred | None) -> bool:
    """What a Python `assert` should test in place of `test`."""
    condition = truth(test)
    if isinstance(condition, bool):
        return condition
    contexts.current().check_uncaught(AssertionError, here())
    data: list[Any] = ["AssertionError"]
    if message is not None:
        value = message()
        if is_staged(value):
            data = ["AssertionError:", value]
        else:
            data = adapters.assertion_data([f"AssertionError: {text.shown(value)}"])
    _core.assert_at(*_core.source_line(), flags.predicate(condition), data, False)
    return True


def typed(value: Any) -> Any:
    """Something of the type that `value` would have in an eager call."""
    if isinstance(value, Unusable):
        value.refuse()
    if isinstance(value, ChosenVariable):
        return next(iter(value.variables.values())) if value.is_variable else value.snapshot
    # A number that has met a tensor counts as one, as in TensorFlow.
    if thread.context is not None and thread.context.stands_for_python(value):
        if isinstance(value, Number) or not value.dtype.is_numeric:
            refuse(
                "the type of this value depends on a tensor condition or loop. Give it the same "
                "type on all paths."
            )
    if isinstance(value, TensorOrNumber):
        return Tensor(value)
    return value.inspect()() if isinstance(value, Number) else value


def subject(value: Any) -> Any:
    """The subject of a `match`, whose patterns test types and identities."""
    context = thread.context
    for part in value if type(value) in (list, tuple) else [value]:
        if isinstance(part, (Number, Unusable)) or (context and context.stands_for_python(part)):
            refuse("`match` cannot look at a value that depends on a tensor. Use `if`.")
    return unrolled(value) if isinstance(value, (list, dict)) else value


def visible(variables: dict[str, Any]) -> dict[str, Any]:
    """`locals()`, without the variables that conversion has added."""
    return {name: value for name, value in variables.items() if not name.startswith(RUNTIME)}


def made(target: Any) -> None:
    if thread.context is not None:
        thread.context.made(target)


def changing_item(target: Any) -> Any:
    """Wraps the `target` of `target[key] = ...`, to record its contents first."""
    context = thread.context
    if context is not None and context.serial:
        if isinstance(target, list) and context.has_unusable:
            return _DynamicList.around(changing(target))
        _changing_in_place(target)
    return target


def _changing_in_place(target: Any) -> None:
    changing(target)
    context = contexts.current()
    if context.journals and holders.has_implicit_methods(type(target)) and _core.is_tracing():
        context.record_with_parts(target)


class _Updating:
    """In `a.b += c` and `a[b] += c`, both `a` and its part may change."""

    __slots__ = ("_target",)

    def __init__(self, target: Any) -> None:
        _TARGET.__set__(self, target)

    def __getattribute__(self, name: str) -> Any:
        return augmenting(getattr(_TARGET.__get__(self), name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(changing(_TARGET.__get__(self)), name, value)

    def __getitem__(self, key: Any) -> Any:
        return augmenting(indexed(_TARGET.__get__(self))[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        changing_item(_TARGET.__get__(self))[key] = value


_TARGET = vars(_Updating)["_target"]


def augmenting(target: Any) -> Any:
    """Wraps the `x` of `x += ...`, which may change in place."""
    if thread.context is not None and thread.context.serial:
        _changing_in_place(target)
    return target


def updating(target: Any) -> Any:
    return _Updating(target) if thread.context is not None and thread.context.serial else target


class _DynamicList:
    """Subscripts a list whose length is decided when the graph runs."""

    def __init__(self, items: list[Any]) -> None:
        self._items = items

    @staticmethod
    def around(items: list[Any]) -> Any:
        return _DynamicList(items) if containers.has_unusable(items) else items

    def __getitem__(self, key: Any) -> Any:
        dynamic = containers.dynamic_items(self._items)
        assert dynamic is not None
        if isinstance(key, slice):
            return dynamic.slice(key)
        if not is_staged(key):
            index = operator.index(key)
            return dynamic.read(index if index >= 0 else dynamic.array.size() + index)
        wide = key.cast(dtypes.int64) if isinstance(key, Number) else key
        wide = ops.cast(wide, dtypes.int64)
        # An index that is out of range must stay so.
        limits = dtypes.int32.min, dtypes.int32.max
        tensor = ops.cast(ops.clip_by_value(wide, *limits), dtypes.int32)
        return dynamic.read(ops.where(tensor < 0, tensor + dynamic.array.size(), tensor))

    def __setitem__(self, key: Any, value: Any = None) -> None:
        containers.check_whole(self._items)

    __delitem__ = __setitem__


def indexed(target: Any) -> Any:
    """Wraps the `target` of `target[key]`, in case it is a dynamic list or a defaultdict."""
    if type(target) is list:
        if thread.context is not None and thread.context.has_unusable:
            return _DynamicList.around(target)
    elif type(target) is collections.defaultdict:
        changing(target)
    return target


def unrolled(items: Any) -> Any:
    """Wraps what Python itself iterates over, and refuses it if its items depend on a tensor."""
    context = thread.context
    if context is not None and context.serial:
        if context.has_unusable and not isinstance(items, tuple):
            containers.check_whole(items)
        containers.check_iterator(context, items)
    return items


def filtered(test: Any, element: Deferred) -> list[Any]:
    """What one item adds to a list comprehension that has an `if`."""
    condition = truth(test)
    if isinstance(condition, bool):
        return [element()] if condition else []
    kept: list[Any] = []
    made(kept)
    if_else(condition, lambda: changing(kept).append(element()), lambda: None)
    if kept and not isinstance(kept[0], DynamicItems):
        containers.check_whole(kept)
    return kept


def collect(comprehension: Callable[[Iterable[Any]], list[Any]], items: Any) -> list[Any]:
    """A list comprehension. It is unrolled unless the length of `items` is unknown."""
    sequence = sequences.sequence_of(items) if thread.context is not None else None
    if sequence is None or sequence.known_length is not None:
        return comprehension(unrolled(items))
    result: list[Any] = []
    made(result)
    no_variables: Any = lambda: None  # noqa: E731
    with Frame(no_variables, 0, 0, False) as frame:
        for loop in For(frame, sequence, 0, 0, 0, 0, False, False, None):
            with loop:
                changing(result).extend(comprehension([loop.item]))
    return result
