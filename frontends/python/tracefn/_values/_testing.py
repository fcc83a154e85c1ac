"""Containers of every kind, for tests."""

from __future__ import annotations

import collections
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any


class Batch(list[Any]):
    def __init__(self, first: Any, second: Any, scale: Any) -> None:
        super().__init__([first, second])
        self.scale = scale


class Row(tuple[Any, ...]):
    scale: Any

    def __new__(cls, first: Any, second: Any, scale: Any) -> Row:
        row = super().__new__(cls, (first, second))
        row.scale = scale
        return row


class Table(dict[str, Any]):
    __slots__ = ("scale",)

    def __init__(self, scale: Any, **items: Any) -> None:
        super().__init__(items)
        self.scale = scale


class OwnDict(dict[str, Any]):
    def __init__(self, **items: Any) -> None:
        super().__init__(items)
        self.__dict__ = self


class Mirrored(collections.OrderedDict[str, Any]):
    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        setattr(self, key, value)


class Frames(Sequence[Any]):
    def __init__(self, scale: Any, *frames: Any) -> None:
        self.scale = scale
        self._frames = list(frames)

    def __getitem__(self, index: Any) -> Any:
        return self._frames[index]

    def __len__(self) -> int:
        return len(self._frames)


class Fields(Mapping[str, Any]):
    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


class Caseless(Mapping[str, Any]):
    """It keeps its items in a form of its own."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        self._pairs = {key.lower(): (key, value) for key, value in items.items()}

    def __getitem__(self, key: str) -> Any:
        return self._pairs[key.lower()][1]

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self._pairs.values())

    def __len__(self) -> int:
        return len(self._pairs)


class Scaled:
    def __init__(self, first: Any, second: Any, scale: Any) -> None:
        self.first, self.second, self.scale = first, second, scale

    def __tf_flatten__(self) -> tuple[Any, tuple[Any, ...]]:
        return (self.scale,), (self.first, self.second)

    @classmethod
    def __tf_unflatten__(cls, metadata: Any, components: tuple[Any, Any]) -> Scaled:
        return cls(*components, *metadata)


# Each makes a nest of two leaves.
CONTAINERS: dict[str, Callable[[Any, Any], Any]] = {
    "deque": lambda a, b: collections.deque([a, b], maxlen=3),
    "UserList": lambda a, b: collections.UserList([a, b]),
    "UserDict": lambda a, b: collections.UserDict(b=b, a=a),
    "ChainMap": lambda a, b: collections.ChainMap({"a": a}, {"b": b}),
    "proxy": lambda a, b: types.MappingProxyType({"a": a, "b": b}),
    "values": lambda a, b: {"a": a, "b": b}.values(),
    "values of a UserDict": lambda a, b: collections.UserDict(a=a, b=b).values(),
    "defaultdict": lambda a, b: collections.defaultdict(lambda: 0, a=a, b=b),
    "list subclass": lambda a, b: Batch(a, b, 5),
    "tuple subclass": lambda a, b: Row(a, b, 5),
    "dict subclass": lambda a, b: Table(5, a=a, b=b),
    "dict that is its own __dict__": lambda a, b: OwnDict(a=a, b=b),
    "dict with mirrors": lambda a, b: Mirrored(a=a, b=b),
    "Sequence": lambda a, b: Frames(5, a, b),
    "Mapping of attributes": lambda a, b: Fields(a=a, b=b),
    "Mapping that computes": lambda a, b: Caseless({"a": a, "b": b}),
    "__tf_flatten__": lambda a, b: Scaled(a, b, 5),
}
