"""tf.train.Example and its kin."""

from __future__ import annotations

import array
from collections.abc import Iterable
from typing import Any

from tracefn.io import _messages
from tracefn.io._messages import FOUR, LENGTH, VARINT, Message, framed


class _Scalars(_messages.Repeated):
    _text: Any = str

    def _lines(self, name: str) -> list[str]:
        return [f"{name}: {self._text(each)}" for each in self]


def _converted(code: str, values: Iterable[Any]) -> list[Any]:
    plain = values.tolist() if hasattr(values, "tolist") else list(values)
    try:
        return array.array(code, plain).tolist()
    except OverflowError:
        raise ValueError("a value is out of range for its list") from None


class _Bytes(_Scalars):
    _text = staticmethod(_messages.quoted)

    def _checked(self, values: Iterable[Any]) -> list[Any]:
        given = list(values)
        for each in given:
            if not isinstance(each, bytes):
                raise TypeError(f"a BytesList holds bytes, but got {type(each).__name__}")
        return [bytes(each) for each in given]

    def _decode(self, kind: int, data: bytes) -> None:
        if kind == LENGTH:
            self.append(data)

    def _encode(self, number: int) -> bytes:
        return b"".join([framed(number, each) for each in self])


class _Floats(_Scalars):
    @staticmethod
    def _text(value: float) -> str:
        short = f"{value:g}"
        return short if _converted("f", [float(short)]) == [value] else f"{value:.9g}"

    def _checked(self, values: Iterable[Any]) -> list[Any]:
        return _converted("f", values)

    def _decode(self, kind: int, data: bytes) -> None:
        if kind in (LENGTH, FOUR):
            self.extend(array.array("f", data))

    def _encode(self, number: int) -> bytes:
        return framed(number, array.array("f", self).tobytes()) if self else b""


class _Ints(_Scalars):
    def _checked(self, values: Iterable[Any]) -> list[Any]:
        return _converted("q", values)

    def _decode(self, kind: int, data: bytes) -> None:
        numbers, at = [], 0
        while at < len(data) and kind in (LENGTH, VARINT):
            number, at = _messages.take_varint(data, at)
            numbers.append((number + 2**63) % 2**64 - 2**63)
        self.extend(numbers)

    def _encode(self, number: int) -> bytes:
        return framed(number, _messages.varints(self)) if self else b""


class BytesList(Message):
    """A message whose `value` is a list of bytes."""

    __slots__ = ()
    _FIELDS = {"value": _Bytes}


class FloatList(Message):
    """A message whose `value` is a list of float32."""

    __slots__ = ()
    _FIELDS = {"value": _Floats}


class Int64List(Message):
    """A message whose `value` is a list of int64."""

    __slots__ = ()
    _FIELDS = {"value": _Ints}


class Feature(Message):
    """A message with one of `bytes_list`, `float_list` and `int64_list`: its "kind"."""

    __slots__ = ()
    _FIELDS = {"bytes_list": BytesList, "float_list": FloatList, "int64_list": Int64List}
    _ONEOF = "kind"


class _FeatureMap(_messages.Map):
    _ITEM = Feature


class Features(Message):
    """A message whose `feature` maps names to Features."""

    __slots__ = ()
    _FIELDS = {"feature": _FeatureMap}


class Example(Message):
    """A message with `features`, which `tf.io.parse_example` reads once it is serialized."""

    __slots__ = ()
    _FIELDS = {"features": Features}


class _Steps(_messages.RepeatedMessages):
    _ITEM = Feature


class FeatureList(Message):
    """A message whose `feature` is a list of Features, one for each step."""

    __slots__ = ()
    _FIELDS = {"feature": _Steps}


class _FeatureListMap(_messages.Map):
    _ITEM = FeatureList


class FeatureLists(Message):
    """A message whose `feature_list` maps names to FeatureList messages."""

    __slots__ = ()
    _FIELDS = {"feature_list": _FeatureListMap}


class SequenceExample(Message):
    """A message with Features as its `context`, and `feature_lists`."""

    __slots__ = ()
    _FIELDS = {"context": Features, "feature_lists": FeatureLists}
