"""One view of every kind of mutable Python object: slots that can be read and set."""

from __future__ import annotations

import collections
import copy
import itertools
import operator
import types
import weakref
from typing import Any

import numpy as np

from tracefn._values import origins
from tracefn._values.attributes import attributes, slots_of

Slots = dict[Any, Any]


class Marker:
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name


ABSENT = Marker("nothing")  # In a slot that is empty.


class Holder:
    """A mutable object."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.id = id(target)

    def read(self) -> Slots:
        raise NotImplementedError

    def get(self, key: Any) -> Any:
        return self.read().get(key, ABSENT)

    def set(self, key: Any, value: Any) -> None:
        raise NotImplementedError

    def describe(self, key: Any) -> str:
        """A slot, for an error message."""
        return f"a {type(self.target).__name__}"

    def changed(self, before: Slots, after: Slots) -> list[Any]:
        if len(before) == len(after) and all(map(operator.is_, before, after)):
            differs = map(operator.is_not, before.values(), after.values())
            return list(itertools.compress(before, differs))
        return [
            key for key in before | after if before.get(key, ABSENT) is not after.get(key, ABSENT)
        ]

    def restore(self, slots: Slots, keys: list[Any] | None = None) -> None:
        """Gives it these contents, from which it differs at most in `keys`."""
        for key in self.changed(self.read(), slots) if keys is None else keys:
            self.set(key, slots.get(key, ABSENT))


class Cell(Holder):
    """A variable of a function."""

    def __init__(self, cell: types.CellType, name: str) -> None:
        super().__init__(cell)
        self.name = name

    def read(self) -> Slots:
        try:
            return {None: self.target.cell_contents}
        except ValueError:
            return {}

    def set(self, key: Any, value: Any) -> None:
        self.target.cell_contents = value
        if value is ABSENT:
            del self.target.cell_contents

    def describe(self, key: Any) -> str:
        return f"`{self.name}`"


class Items(Holder):
    """A dict."""

    def read(self) -> Slots:
        return self.target.copy() if type(self.target) is dict else dict(self.target.items())

    def get(self, key: Any) -> Any:
        return self.target[key] if key in self.target else ABSENT

    def set(self, key: Any, value: Any) -> None:
        if value is ABSENT:
            self.target.pop(key, None)
        else:
            self.target[key] = value

    def restore(self, slots: Slots, keys: list[Any] | None = None) -> None:
        super().restore(slots, keys)
        if list(self.target) != list(slots):
            for key in slots:
                self.target[key] = self.target.pop(key)

    def describe(self, key: Any) -> str:
        return f"the global `{key}`" if "__builtins__" in self.target else f"the item {key!r}"


class Attributes(Holder):
    """An instance, a class or a module."""

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self._descriptors = slots_of(type(target))

    def read(self) -> Slots:
        slots = dict(getattr(self.target, "__dict__", ()))
        for name, descriptor in self._descriptors.items():
            try:
                slots[name] = descriptor.__get__(self.target)
            except AttributeError:
                continue
        return slots

    def get(self, key: Any) -> Any:
        if key in self._descriptors:
            return super().get(key)
        return getattr(self.target, "__dict__", {}).get(key, ABSENT)

    def set(self, key: Any, value: Any) -> None:
        if key in self._descriptors:
            self._descriptors[key].__set__(self.target, value)
            if value is ABSENT:
                self._descriptors[key].__delete__(self.target)
        elif isinstance(self.target, type):
            type.__setattr__(self.target, key, value)
            if value is ABSENT:
                type.__delattr__(self.target, key)
        else:
            Items(vars(self.target)).set(key, value)

    def describe(self, key: Any) -> str:
        return f"the attribute `{key}` of a {type(self.target).__name__}"


class ContainerAttributes(Attributes):
    """The attributes that an object has besides its items, as its class extends a list or a dict."""

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.id = -self.id  # The holder of its items has the other.

    def read(self) -> Slots:
        return attributes(self.target)


class Elements(Holder):
    """A list or a deque. Its one slot has a list of all its elements."""

    def read(self) -> Slots:
        return {None: list(self.target)}

    def set(self, key: Any, value: Any) -> None:
        self.target.clear()
        self.target.extend(value)

    def changed(self, before: Slots, after: Slots) -> list[Any]:
        old, new = before[None], after[None]
        return [] if len(old) == len(new) and all(map(operator.is_, old, new)) else [None]


class Contents(Holder):
    """A set, a bytearray or a NumPy array, whose contents cannot be tensors."""

    def read(self) -> Slots:
        return {None: copy.copy(self.target)}

    def set(self, key: Any, value: Any) -> None:
        if isinstance(self.target, set):
            self.target.clear()
            self.target |= value
        else:
            self.target[... if isinstance(value, np.ndarray) else slice(None)] = value

    def changed(self, before: Slots, after: Slots) -> list[Any]:
        old, new = before[None], after[None]
        same = old.tobytes() == new.tobytes() if isinstance(old, np.ndarray) else old == new
        return [] if same else [None]


CONTAINERS = (list, dict, set, collections.deque, bytearray, np.ndarray)


def holder_of(target: Any) -> Holder:
    if isinstance(target, dict):
        return Items(target)
    if isinstance(target, (list, collections.deque)):
        return Elements(target)
    return Contents(target) if isinstance(target, CONTAINERS) else Attributes(target)


def attributes_of(holder: Holder) -> list[Holder]:
    """The holder of what `holder` leaves out, if its target has more."""
    target = holder.target
    is_extended = isinstance(holder, (Items, Elements)) and type(target) not in CONTAINERS
    return [ContainerAttributes(target)] if is_extended else []


_EXPLICIT = frozenset(
    "__init__ __new__ __post_init__ __call__ __repr__ __str__ __eq__ __hash__ __del__".split()
)
_implicit: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()


def _is_of_library(kind: type) -> bool:
    functions = [each for each in vars(kind).values() if type(each) is types.FunctionType]
    return not all(map(origins.is_users, functions))


def has_implicit_methods(kind: type) -> bool:
    """Whether Python runs code of this class with no call in the source, as for a property."""
    if kind not in _implicit:
        _implicit[kind] = not issubclass(kind, tuple) and any(
            isinstance(member, property)
            or (type(member) is types.FunctionType and name[:2] == "__" and name not in _EXPLICIT)
            for base in kind.__mro__
            if base.__module__ == "collections" or not _is_of_library(base)
            for name, member in vars(base).items()
        )
    return _implicit[kind]
