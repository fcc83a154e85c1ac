"""Messages of Protocol Buffers, as far as Examples need them, with that package's methods.

A field that is read is made on the spot, and counts as set only once it is changed. So each part
has a stamp: the time of its last change, or 0. No part needs to know its parent.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any, ClassVar, SupportsIndex, TypeVar

VARINT, EIGHT, LENGTH, FOUR = 0, 1, 2, 5  # The wire types.
_now = itertools.count(1).__next__
_Self = TypeVar("_Self", bound="Message")
_ESCAPES = {code: f"\\{code:03o}" for code in [*range(32), *range(127, 256)]}
_ESCAPES |= {ord(char): f"\\{name}" for char, name in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)}


def varints(numbers: Iterable[int]) -> bytearray:
    out = bytearray()
    for number in numbers:
        number &= 0xFFFF_FFFF_FFFF_FFFF
        while number > 0x7F:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return out


def take_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at a place, and the place after it."""
    number = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise ValueError("a number is cut short")


def framed(number: int, data: bytes | bytearray) -> bytes:
    """A field with a length."""
    return bytes(varints((number << 3 | LENGTH, len(data)))) + data


def quoted(data: bytes) -> str:
    return f'"{data.decode("latin-1").translate(_ESCAPES)}"'


def _wire_fields(data: bytes) -> Iterator[tuple[int, int, bytes, int]]:
    """The number, wire type and value of each field, and where it ends."""
    end = 0
    while end < len(data):
        tag, start = take_varint(data, end)
        kind = tag & 7
        if tag < 8 or kind not in (VARINT, EIGHT, LENGTH, FOUR):
            raise ValueError(f"no field has the tag {tag}")
        if kind == LENGTH:
            size, start = take_varint(data, start)
            end = start + size
        else:
            end = (
                take_varint(data, start)[1]
                if kind == VARINT
                else start + (4 if kind == FOUR else 8)
            )
        if end > len(data):
            raise ValueError("a field is cut short")
        yield tag >> 3, kind, data[start:end], end


def _block(name: str, lines: Iterable[str]) -> list[str]:
    return [f"{name} {{", *(f"  {line}" for line in lines), "}"]


class Repeated(list[Any]):
    """A repeated field. It and the other parts have the private methods that Message calls."""

    _stamp = 0

    def _checked(self, values: Iterable[Any]) -> list[Any]:
        raise NotImplementedError

    def _take(self, values: Iterable[Any]) -> list[Any]:
        checked = self._checked(values)
        self._stamp = _now()
        return checked

    def extend(self, values: Iterable[Any]) -> None:
        super().extend(self._take(values))

    _merge = MergeFrom = extend

    def append(self, value: Any) -> None:
        self.extend([value])

    def insert(self, index: SupportsIndex, value: Any) -> None:
        super().insert(index, *self._take([value]))

    def __iadd__(self, values: Iterable[Any]) -> Any:  # type: ignore[misc]
        self.extend(values)
        return self

    def __setitem__(self, index: Any, value: Any) -> None:
        is_slice = isinstance(index, slice)
        super().__setitem__(index, self._take(value) if is_slice else self._take([value])[0])


class RepeatedMessages(Repeated):
    _ITEM: ClassVar[type[Message]]

    def _checked(self, values: Iterable[Any]) -> list[Any]:
        return [self._ITEM()._merge(each) for each in values]

    def add(self, **fields: Any) -> Any:
        self.append(fields)
        return self[-1]

    def _decode(self, kind: int, data: bytes) -> None:
        if kind == LENGTH:
            self.add()._decode(kind, data)

    def _encode(self, number: int) -> bytes:
        return b"".join(each._encode(number) for each in self)

    def _lines(self, name: str) -> list[str]:
        return [line for each in self for line in each._lines(name)]


class Map(MutableMapping[str, Any]):
    """A field that maps strings to messages. Looking a key up adds it."""

    _ITEM: ClassVar[type[Message]]
    _stamp = 0

    def __init__(self) -> None:
        self._items: dict[str, Any] = {}

    def __getitem__(self, key: str | bytes) -> Any:
        key = key.decode() if isinstance(key, bytes) else key
        if key not in self._items:
            if not isinstance(key, str):
                raise TypeError(f"a key must be a string, but is {key!r}")
            self._items[key], self._stamp = self._ITEM(), _now()
        return self._items[key]

    get_or_create = __getitem__

    def __setitem__(self, key: str, value: Any) -> None:
        raise ValueError(f"a message cannot be assigned. Use [{key!r}].CopyFrom(message).")

    def __delitem__(self, key: str) -> None:
        del self._items[key]

    def __contains__(self, key: object) -> bool:
        return (key.decode() if isinstance(key, bytes) else key) in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default

    def pop(self, key: str, *default: Any) -> Any:
        return self._items.pop(key, *default)

    def _merge(self, items: Any) -> None:
        for key, value in items.items():
            self[key].CopyFrom(value)
        self._stamp = _now()

    MergeFrom = _merge

    def _decode(self, kind: int, data: bytes) -> None:
        if kind == LENGTH:
            entry = {n: value for n, kind, value, _ in _wire_fields(data) if kind == LENGTH}
            item = self[entry.get(1, b"")]
            item.Clear()
            item._decode(kind, entry.get(2, b""))

    def _encode(self, number: int) -> bytes:
        return b"".join(
            framed(number, framed(1, key.encode()) + self._items[key]._encode(2))
            for key in sorted(self._items)
        )

    def _lines(self, name: str) -> list[str]:
        entries = ([f"key: {quoted(k.encode())}", *self[k]._lines("value")] for k in sorted(self))
        return [line for entry in entries for line in _block(name, entry)]


class Message:
    """A subclass lists the classes of its `_FIELDS`, which are numbered from 1."""

    __slots__ = ("_parts", "_set_at", "_unknown")
    _FIELDS: ClassVar[dict[str, Any]]
    _ONEOF: ClassVar[str | None] = None  # The name of all fields together, if one at most is set.

    def __init__(self, **fields: Any) -> None:
        self._parts: dict[str, Any] = {}
        self._set_at, self._unknown = 0, b""
        for name, value in fields.items():
            self._check(name)
            if value is not None:
                self._part(name)._merge(value)

    def __init_subclass__(cls) -> None:
        def assign(self: Message, name: str, value: Any) -> None:
            if value is not self._parts.get(name):  # As after `+=`.
                raise AttributeError(f"`{name}` cannot be assigned. Use CopyFrom or extend on it.")

        for name in cls._FIELDS:
            get = lambda self, name=name: self._part(name)  # noqa: E731
            put = lambda self, value, name=name: assign(self, name, value)  # noqa: E731
            setattr(cls, name, property(get, put, doc=f"The field `{name}`."))

    def _check(self, name: str) -> None:
        if name not in self._FIELDS:
            raise ValueError(f"{type(self).__name__} has no field {name!r}")

    def _set_parts(self) -> dict[str, Any]:
        parts = {name: part for name, part in self._parts.items() if part._stamp}
        if self._ONEOF and len(parts) > 1:
            for name in sorted(parts, key=lambda name: parts[name]._stamp)[:-1]:
                del parts[name], self._parts[name]
        return parts

    def _part(self, name: str) -> Any:
        if self._ONEOF and len(self._parts) > 1:
            self._set_parts()
        if name not in self._parts:
            self._parts[name] = self._FIELDS[name]()
        return self._parts[name]

    @property
    def _stamp(self) -> int:
        return max([self._set_at, *(part._stamp for part in self._parts.values())])

    def _merge(self: _Self, other: Any) -> _Self:
        if isinstance(other, dict):
            other = type(self)(**other)
        elif type(other) is not type(self):
            raise TypeError(f"expected a {type(self).__name__}, but got a {type(other).__name__}")
        for name, part in other._set_parts().items():
            self._part(name)._merge(part)
        self._unknown += other._unknown
        self._set_at = _now()
        return self

    def _decode(self, kind: int, data: bytes) -> None:
        if kind != LENGTH:
            return
        names, start = dict(enumerate(self._FIELDS, 1)), 0
        self._set_at = _now()
        unknown = [self._unknown]
        for number, kind, value, end in _wire_fields(data):
            if number in names:
                self._part(names[number])._decode(kind, value)
            else:
                unknown.append(data[start:end])
            start = end
        self._unknown = b"".join(unknown)

    def _encode(self, number: int) -> bytes:
        return framed(number, self.SerializeToString())

    def _lines(self, name: str) -> list[str]:
        return _block(name, str(self).splitlines())

    def SerializeToString(self, *, deterministic: bool | None = None) -> bytes:
        """Its bytes. The keys of a map are always in order."""
        parts = self._set_parts()
        fields = [parts[name]._encode(n) for n, name in enumerate(self._FIELDS, 1) if name in parts]
        return b"".join(fields) + self._unknown

    SerializePartialToString = SerializeToString

    def MergeFromString(self, serialized: Any) -> int:
        """Adds the fields of a serialized message, and returns how many bytes that had."""
        data = serialized if type(serialized) is bytes else bytes(memoryview(serialized))
        try:
            self._decode(LENGTH, data)
        except ValueError as error:
            raise ValueError(f"the bytes are no {type(self).__name__}: {error}") from None
        return len(data)

    def ParseFromString(self, serialized: Any) -> int:
        """As `MergeFromString`, after `Clear`."""
        self.Clear()
        return self.MergeFromString(serialized)

    @classmethod
    def FromString(cls: type[_Self], serialized: Any) -> _Self:
        """The message that these bytes hold."""
        message = cls()
        message.MergeFromString(serialized)
        return message

    def MergeFrom(self, other_msg: Any) -> None:
        """Adds copies of the other's fields. Lists grow, and entries of maps are replaced."""
        self._merge(other_msg)

    def CopyFrom(self, other_msg: Any) -> None:
        """Becomes a copy of the other."""
        if other_msg is not self:
            self._parts, self._unknown = {}, b""
            self._merge(other_msg)

    def Clear(self) -> None:
        """Unsets all fields."""
        self.CopyFrom({})

    def ClearField(self, field_name: str) -> None:
        """Unsets a field."""
        self._set_at = _now()
        if field_name == self._ONEOF:
            self._parts.clear()
        else:
            self._check(field_name)
            self._set_parts()
            self._parts.pop(field_name, None)

    def HasField(self, field_name: str) -> bool:
        """Whether a field that holds a message is set."""
        if field_name == self._ONEOF:
            return bool(self._set_parts())
        self._check(field_name)
        if not issubclass(self._FIELDS[field_name], Message):
            raise ValueError(f"`{field_name}` is repeated, and so is always there")
        return field_name in self._set_parts()

    def WhichOneof(self, oneof_group: str) -> str | None:
        """The name of the field that is set, of a Feature's "kind"."""
        if oneof_group != self._ONEOF:
            raise ValueError(f"{type(self).__name__} has no group {oneof_group!r}")
        return next(iter(self._set_parts()), None)

    def SetInParent(self) -> None:
        """Makes it count as set, though it is empty."""
        self._set_at = _now()

    def ByteSize(self) -> int:
        """The length of its bytes."""
        return len(self.SerializeToString())

    def IsInitialized(self) -> bool:
        """True, as no field is required."""
        return True

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self.SerializeToString() == other.SerializeToString()

    def __repr__(self) -> str:
        parts = self._set_parts()
        lines = (
            line for name in self._FIELDS if name in parts for line in parts[name]._lines(name)
        )
        return "".join(f"{line}\n" for line in lines)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).FromString, (self.SerializeToString(),)
