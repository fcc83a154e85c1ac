"""What is known about Python's objects during one traced call."""

from __future__ import annotations

import collections
import contextlib
import gc
import itertools
import re
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from tracefn import _core, errors
from tracefn._staging import faults, holders
from tracefn._staging.chosen import FIRST_VARIABLE, ChosenVariable, TensorOrNumber
from tracefn._staging.holders import ABSENT, Holder, Slots
from tracefn._staging.numbers import Number
from tracefn._values import nests
from tracefn._values.variable import Variable

OUTSIDE = -1  # The birth of an object that existed before the traced call.
_IMMUTABLE = frozenset(
    {int, float, complex, bool, str, bytes, type(None), type, range, slice, _core.Tensor}
    | {Number, TensorOrNumber, ChosenVariable}
    | {types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.ModuleType}
)
_GROUP = type(next(itertools.groupby("a"))[1])  # It is as old as the iterator that it advances.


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
    "rmatmul format str"
).split():
    setattr(Unusable, f"__{_name}__", Unusable.refuse)


class Journal:
    """The earlier contents of the objects that one branch or loop body has changed."""

    def __init__(self, serial: int) -> None:
        self.serial = serial
        self.entries: dict[int, tuple[Holder, Slots]] = {}


class Context:
    """The state of staging during one traced call.

    Each branch or loop body has a serial number, and an object's birth is the last number that had
    been given when it was made. A change to an object that is older than the open branch goes in
    that branch's journal, so that it can be undone, and merged with those of the other branches.
    """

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
        self.unordered: dict[int, tuple[Any, str]] = {}  # Mappings whose order depends on the path.
        self.has_unusable = False  # Whether any container may hold an Unusable.
        self.faults = faults.Faults(_may_raise)
        self.errors: list[str] = []  # The places where arithmetic on numbers may raise one.
        self.shown: list[Any] = []  # The fields of messages: see text.py.
        self.variables: dict[int, Variable] = {}  # By their tags: see chosen.py.
        self._tags: dict[int, int] = {}  # By the id of a variable.
        self.spent: dict[int, tuple[Any, str]] = {}  # Iterators that were advanced too far.
        # The first Python values that branches and loops gave to slots of outside objects.
        self.side_effects: dict[tuple[int, Any], tuple[Holder, Any]] = {}
        # An error that must end the trace, even if the user's code catches it.
        self.failure: BaseException | None = None
        self.births: dict[int, tuple[Any, int]] = {}
        self._watched: dict[int, Any] = {}
        self._factories: list[collections.defaultdict[Any, Any]] = []
        self._defaults: dict[int, tuple[Any, int]] = {}  # Their values, with their births.

    def made(self, target: Any) -> None:
        """Notes that `target` is new, so that changes to it in this branch need no journal."""
        self.births.setdefault(id(target), (target, self.serial))
        if isinstance(target, collections.defaultdict):
            self._factories.append(target)
        elif holders.has_implicit_methods(type(target)):
            self._watched[id(target)] = target

    def made_with_parts(self, target: Any) -> None:
        """As `made`, for `target` and all that only it refers to."""
        if id(target) in self.births:
            return
        self.made(target)
        for part in _owned(target):
            self.made_with_parts(part)

    def made_nest(self, nest: Any) -> None:
        """Notes that each container of `nest` is new. Its leaves are not."""
        parts = nests.children(nest, expand=True, sort=False)
        if parts is not None:
            self.made_with_parts(nest)  # `parts` keeps the leaves from seeming to be its own.
            for part in parts.values():
                self.made_nest(part)

    def birth(self, target: Any) -> int:
        """The value of `serial` when `target` was made, or OUTSIDE."""
        if id(target) in self.births:
            return self.births[id(target)][1]
        if type(target) is _GROUP:
            (groups,) = (x for x in gc.get_referents(target) if type(x) is itertools.groupby)
            return self.birth(groups)
        for factory in self._factories:
            # Its newest values are last.
            for value in reversed(factory.values()):
                if id(value) in self._defaults:
                    break
                if type(value) not in _IMMUTABLE:
                    self._defaults[id(value)] = value, self.birth(factory)
        return self._defaults.get(id(target), (None, OUTSIDE))[1]

    def is_outside(self, holder: Holder) -> bool:
        return self.birth(holder.target) == OUTSIDE

    def is_handed_back(self, holder: Holder) -> bool:
        """Whether it is an outside object in which each call stores what the trace leaves there."""
        return thread.watcher.hands_back(holder.target)

    def record(self, target: Any, holder: Holder | None = None) -> None:
        """Saves the contents of `target`, before a change, in each journal that needs them."""
        entries = None
        birth = self.birth(target) if self.journals else OUTSIDE
        for journal in reversed(self.journals):
            if birth >= journal.serial or id(target) in journal.entries:
                return
            if entries is None:
                holder = holder or holders.holder_of(target)
                is_outside = birth == OUTSIDE and not self.is_handed_back(holder)
                if is_outside and isinstance(holder, holders.Contents):
                    return
                every = [holder, *holders.attributes_of(holder)]
                entries = {each.id: (each, each.read()) for each in every}
            journal.entries |= entries

    def record_with_parts(self, target: Any) -> None:
        """As `record`, before code that is not converted, and so may change what `target` owns."""
        self.record(target)
        for part in getattr(target, "__dict__", {}).values():
            is_owned = id(part) in self.births and not isinstance(part, tuple)
            if is_owned or isinstance(part, (list, dict, collections.deque)):
                self.record(part)

    def open_journal(self) -> Journal:
        self.serial += 1
        self.journals.append(Journal(self.serial))
        targets = list(self._watched.values())
        for index in range(len(targets)):
            if _others(targets, index) > 2:
                self.record_with_parts(targets[index])
            else:  # Only `births` and `_watched` have it, so no code can change it.
                del self._watched[id(targets[index])]
        return self.journals[-1]

    def set(self, holder: Holder, key: Any, value: Any) -> None:
        self.record(holder.target, holder)
        holder.set(key, value)

    def lose(self, holder: Holder, key: Any, reason: str) -> None:
        """Marks a slot whose value cannot be staged, so that reading it raises `reason`."""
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
        """Makes it an error to change `copy` or its originals, as the others would not see that."""
        reason = (
            f"after the tensor condition or loop at {place}, whether this {type(copy).__name__} "
            "is the same object as another depends on the path, so it cannot be changed. Change "
            "a copy of it."
        )
        for each in (copy, *self.originals[id(copy)]):
            if id(each) in self.births:  # Changes to any other are side effects of tracing.
                self.ambiguous[id(each)] = each, reason

    def forbid_iteration(self, mapping: Any, place: str) -> None:
        reason = (
            f"after the tensor condition or loop at {place}, the order of the keys of this "
            f"{type(mapping).__name__} depends on the path. Give them one order on all paths, or "
            "go over `sorted` of it."
        )
        self.unordered[id(mapping)] = mapping, reason

    def tag(self, variable: Variable) -> int:
        """The number that stands for `variable` throughout the call: see chosen.py."""
        tag = self._tags.setdefault(id(variable), FIRST_VARIABLE + len(self._tags))
        self.variables[tag] = variable
        return tag

    def check_uncaught(self, kind: type[BaseException], place: str) -> None:
        """Refuses an error that an open `try` would catch: a graph can stop, but cannot go on."""
        for handled in self.handlers:
            if any(issubclass(kind, each) for each in handled()):
                refuse(
                    f"{place}: this {kind.__name__} is raised under a tensor condition and caught "
                    "outside it, but a graph cannot catch exceptions. Test the condition with `if`."
                )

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
            now = holder.get(key)
            leaves = now if isinstance(now, (list, tuple)) else [now]
            is_staged = any(isinstance(leaf, (Number, _core.Tensor, Unusable)) for leaf in leaves)
            if is_staged and self.is_handed_back(holder):
                continue
            if (now is ABSENT and isinstance(holder, holders.Cell)) or any(
                isinstance(leaf, (Number, Unusable)) or self.stands_for_python(leaf)
                for leaf in leaves
            ):
                holder.set(key, value)

    def stands_for_python(self, tensor: Any) -> bool:
        """Whether on some paths a Python value would be in the place of `tensor`."""
        return self.carried.get(id(tensor), (None, False))[1]


class Watcher:
    """Follows the objects in the arguments of the open trace. This one has none to follow."""

    def hands_back(self, target: Any) -> bool:
        """Whether each call repeats in `target` what the traced code stores there."""
        return False

    def expect_store(self, owner: Any, method: str, key: Any) -> None:
        """Hears that the next attribute of `owner` is read only to call `method` of its value."""


class _Thread(threading.local):
    context: Context | None = None
    watcher = Watcher()


thread = _Thread()


@contextlib.contextmanager
def opened(fresh: bool = False) -> Iterator[Context]:
    """This thread's context, which is made if there is none or a `fresh` one is wanted."""
    outer = thread.context
    if outer is not None and not fresh:
        yield outer
        return
    context = thread.context = Context()
    faults.thread.faults = context.faults
    if outer is not None:  # A nested function may capture a ChosenVariable.
        context.variables, context._tags = outer.variables, outer._tags
    try:
        yield context
        faults.settle()
    finally:
        thread.context, faults.thread.faults = outer, outer.faults if outer else None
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


def _may_raise(kind: type[BaseException], place: str) -> None:
    context = current()
    context.check_uncaught(kind, place)
    context.errors.append(f"{place}: arithmetic on Python numbers")


def new(box: list[Any]) -> Any:
    """Returns `box[0]`, the value of an expression, and notes it as new if nothing else has it.

    It comes in a list because whether a frame counts its references depends on Python's version.
    """
    if type(box[0]) not in _IMMUTABLE and thread.context is not None and not _others(box, 0):
        thread.context.made_with_parts(box[0])
    return box[0]


def _count(items: list[Any], index: int) -> int:
    return sys.getrefcount(items[index])


def _others(items: list[Any], index: int) -> int:
    """How many references there are to an item, besides that at its place in the list."""
    return _count(items, index) - _ALONE


def _owned(target: Any) -> list[Any]:
    """The objects that may change, and that only `target` refers to."""
    parts = [part for part in gc.get_referents(target) if type(part) not in _IMMUTABLE]
    times = collections.Counter(map(id, parts)) if parts else {}
    # Each time that a part is listed stands for one reference from `target`.
    return [parts[i] for i in range(len(parts)) if _others(parts, i) < 2 * times[id(parts[i])]]


def changing(target: Any) -> Any:
    """Returns `target`, which is about to change, after recording it in the open journals."""
    context = thread.context
    if context is not None and context.serial and type(target) not in _CONSTANT:
        if id(target) in context.ambiguous:
            refuse(context.ambiguous[id(target)][1])
        if context.journals and _core.is_tracing():
            context.record(target)
    return target


def storing(owner: Any, method: str, key: Any = None) -> Any:
    """Wraps the `owner` of `owner.name.append(...)`, `.clear()`, `[key] = ...` or `[key]`."""
    thread.watcher.expect_store(owner, method, key)
    return owner


_CONSTANT = _IMMUTABLE - {type, types.FunctionType, types.ModuleType} | {tuple}
_ALONE = _count([[]], 0)
