"""What is known about Python's objects during one traced call."""

from __future__ import annotations

import collections
import contextlib
import gc
import re
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from tracefn import _core, errors
from tracefn._number import Number
from tracefn._staging import holders
from tracefn._staging.holders import ABSENT, Holder, Slots

OUTSIDE = -1  # The birth of an object that existed before the traced call.
_IMMUTABLE = frozenset(
    {int, float, bool, str, bytes, type(None), type, range, slice, _core.Tensor, Number}
    | {types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.ModuleType}
)


class StagingError(errors._Blend, ValueError, TypeError):
    """A graph cannot do what the Python code would. TensorFlow raises either base class."""


def here() -> str:
    """The line of the user's code that is running."""
    file, line = _core.source_line()
    return f"{file}:{line}"


class Unusable:
    """Stands in an attribute or a container for a value that could not be staged."""

    __slots__ = ("_reason",)

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        refuse(self._reason)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse()


for _name in (
    "tf_tensor bool call getitem setitem len iter contains index int float neg abs eq ne lt le gt "
    "ge add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv mod rmod pow rpow matmul "
    "rmatmul format"
).split():
    setattr(Unusable, f"__{_name}__", Unusable.refuse)


class Journal:
    """The earlier contents of the objects that one branch or loop body has changed."""

    def __init__(self, serial: int) -> None:
        self.serial = serial
        self.entries: dict[int, tuple[Holder, Slots]] = {}


class Context:
    def __init__(self) -> None:
        self.convert: Callable[[Any], Any] = lambda function: function  # AutoGraph's, if it is on.
        self.stages_print = False
        self.journals: list[Journal] = []  # Of the open branches and bodies, outermost first.
        self.serial = 0  # How many have been opened.
        self.handlers: list[Callable[[], tuple[Any, ...]]] = []  # What open `try` blocks catch.
        self.missing: dict[str, str] = {}  # Why a variable was left without a value.
        self.optional: set[int] = set()  # Cells that are read only on the path that sets them.
        # The results of branches and loops, and whether each may stand for a Python value.
        self.carried: dict[int, tuple[Any, bool]] = {}
        # The containers that a merged one may be on some path, and those that must not change.
        self.originals: dict[int, list[Any]] = {}
        self.ambiguous: dict[int, tuple[Any, str]] = {}
        self.has_unusable = False  # Whether any container may hold an Unusable.
        self.checks: dict[str, Any] = {"fits": True}  # See require_fit.
        self.check_line = "", 0
        self.spent: dict[int, tuple[Any, str]] = {}  # Iterators that were advanced too far.
        # The first Python values that branches and loops gave to slots of outside objects.
        self.side_effects: dict[tuple[int, Any], tuple[Holder, Any]] = {}
        # An error that must end the trace, even if the user's code catches it.
        self.failure: BaseException | None = None
        self.births: dict[int, tuple[Any, int]] = {}
        self._watched: dict[int, Any] = {}
        self._factories: list[collections.defaultdict[Any, Any]] = []

    def made(self, target: Any) -> None:
        """Notes that nothing has seen `target` before now."""
        self.births.setdefault(id(target), (target, self.serial))
        if isinstance(target, collections.defaultdict):
            self._factories.append(target)
        elif holders.has_implicit_methods(type(target)):
            self._watched[id(target)] = target

    def made_with_parts(self, target: Any) -> None:
        """The same for `target` and all that only it refers to."""
        if id(target) in self.births:
            return
        self.made(target)
        parts = gc.get_referents(target)
        while parts:
            part = parts.pop()
            if type(part) not in _IMMUTABLE and sys.getrefcount(part) <= _PART_REFERENCES:
                self.made_with_parts(part)

    def birth(self, target: Any) -> int:
        """The value of `serial` when `target` was made, or OUTSIDE."""
        if id(target) in self.births:
            return self.births[id(target)][1]
        for factory in self._factories:
            if any(target is value for value in factory.values()):
                return self.birth(factory)
        return OUTSIDE

    def is_outside(self, holder: Holder) -> bool:
        return self.birth(holder.target) == OUTSIDE

    def record(self, target: Any, holder: Holder | None = None) -> None:
        """Call this before `target` changes."""
        entry = None
        birth = self.birth(target) if self.journals else OUTSIDE
        for journal in reversed(self.journals):
            if birth >= journal.serial or id(target) in journal.entries:
                return
            if entry is None:
                holder = holder or holders.holder_of(target)
                if birth == OUTSIDE and isinstance(holder, holders.Opaque):
                    return
                entry = holder, holder.read()
            journal.entries[id(target)] = entry

    def record_with_parts(self, target: Any) -> None:
        """The same for code that is not converted, and may also change what `target` owns."""
        self.record(target)
        for part in getattr(target, "__dict__", {}).values():
            is_owned = id(part) in self.births and not isinstance(part, tuple)
            if is_owned or isinstance(part, (list, dict, collections.deque)):
                self.record(part)

    def open_journal(self) -> Journal:
        self.serial += 1
        self.journals.append(Journal(self.serial))
        for target in self._watched.values():
            self.record_with_parts(target)
        return self.journals[-1]

    def set(self, holder: Holder, key: Any, value: Any) -> None:
        self.record(holder.target, holder)
        holder.set(key, value)

    def lose(self, holder: Holder, key: Any, reason: str) -> None:
        """Leaves a slot so that reading it is an error."""
        if isinstance(holder, holders.Cell):
            self.missing[holder.name] = reason
            self.set(holder, key, ABSENT)
            return
        self.has_unusable = True
        if isinstance(holder, (holders.Items, holders.Attributes)):
            self.set(holder, key, Unusable(reason))
        elif isinstance(holder.target, (list, set)) and not self.is_outside(holder):
            self.set(holder, key, type(holder.read()[None])([Unusable(reason)]))
        else:
            refuse(reason)

    def forbid_changes(self, copy: Any, place: str) -> None:
        """A change to `copy` or to one of its originals would not reach the other."""
        reason = (
            f"after the tensor condition or loop at {place}, whether this {type(copy).__name__} "
            "is the same object as another depends on the path, so it cannot be changed. Change "
            "a copy of it."
        )
        for each in (copy, *self.originals[id(copy)]):
            self.ambiguous[id(each)] = each, reason

    def explain(self, error: BaseException) -> None:
        """Raises a better error, if this one is from reading a variable that was lost."""
        if isinstance(error, NameError) and (name := re.search(r"'(\w+)'", str(error))):
            if name[1] in self.missing:
                failure = StagingError(self.missing[name[1]]).with_traceback(error.__traceback__)
                self.failure = self.failure or failure
                raise failure from None

    def _settle_side_effects(self) -> None:
        """Outside objects keep Python values, as if the code had simply run once."""
        for (_, key), (holder, value) in self.side_effects.items():
            now = holder.read().get(key, ABSENT)
            if (now is ABSENT and isinstance(holder, holders.Cell)) or any(
                isinstance(leaf, (Number, Unusable)) or self.stands_for_python(leaf)
                for leaf in (now if isinstance(now, (list, tuple)) else [now])
            ):
                holder.set(key, value)

    def stands_for_python(self, tensor: Any) -> bool:
        """Whether on some paths a Python value would be in the place of `tensor`."""
        return self.carried.get(id(tensor), (None, False))[1]


class _Thread(threading.local):
    context: Context | None = None


thread = _Thread()


@contextlib.contextmanager
def opened(fresh: bool = False) -> Iterator[Context]:
    """This thread's context, which is made if there is none or a `fresh` one is wanted."""
    outer = thread.context
    if outer is not None and not fresh:
        yield outer
        return
    context = thread.context = Context()
    try:
        yield context
        if isinstance(context.checks["fits"], Number):
            _assert_fits(context.checks["fits"], context.check_line)
    finally:
        thread.context = outer
        failure = context.failure
        context._settle_side_effects()
        vars(context).update(vars(Context()))  # Frees what it holds, whatever cycles it is in.
    if failure is not None:
        raise failure


def current() -> Context:
    """The context of code that is staging something."""
    if thread.context is None:
        refuse("a function that AutoGraph converted was used after its trace had ended")
    return thread.context


def traceable(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, converted if AutoGraph is converting its caller."""
    context = thread.context
    if context is None or not _core.is_tracing():
        return function
    return context.convert(function)


def refuse(reason: str) -> NoReturn:
    """Stops the trace. A `reason` that names no place gets the user's current line."""
    error = StagingError(reason if re.match(r".+?:\d+: ", reason) else f"{here()}: {reason}")
    if thread.context is not None:
        thread.context.failure = thread.context.failure or error
    raise error


def require_fit(fits: Number) -> None:
    """Makes the call fail unless a Python int `fits` in the dtype that it takes.

    Inside a loop the check waits for the end of the call, so that the loop can be compiled whole.
    """
    context = thread.context
    if context is not None and context.journals:
        earlier = context.checks["fits"]
        changing(context.checks)["fits"] = fits if earlier is True else earlier & fits
        context.check_line = _core.source_line() if earlier is True else context.check_line
    else:
        _assert_fits(fits, _core.source_line())


def _assert_fits(fits: Number, line: tuple[str, int]) -> None:
    advice = "a Python int overflows the dtype that it takes as a tensor, here or below. Use an int64 tensor."
    _core.assert_at(*line, fits.cast(fits.storage), [advice])


def new(value: Any) -> Any:
    """Takes the value of an expression. It is a new object if nothing else refers to it."""
    if type(value) not in _IMMUTABLE and sys.getrefcount(value) <= _ARGUMENT_REFERENCES:
        if thread.context is not None:
            thread.context.made_with_parts(value)
    return value


def changing(target: Any) -> Any:
    """Takes an object that is about to change."""
    context = thread.context
    if context is not None and context.serial and type(target) not in _CONSTANT:
        if id(target) in context.ambiguous:
            refuse(context.ambiguous[id(target)][1])
        if context.journals and _core.is_tracing():
            context.record(target)
    return target


def _count_references(value: Any) -> tuple[int, int]:
    """What `new` and `made_with_parts` see of an object that has one owner."""
    parts = gc.get_referents(value)
    part = parts.pop()
    return sys.getrefcount(value), sys.getrefcount(part)


_CONSTANT = _IMMUTABLE - {type, types.FunctionType, types.ModuleType} | {tuple}
_ARGUMENT_REFERENCES, _PART_REFERENCES = _count_references([[]])
