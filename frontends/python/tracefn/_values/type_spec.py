"""The base of all that describes a kind of value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class TypeSpec:
    """Describes tensors, sparse or ragged tensors, datasets or iterators.

    A subclass gives `value_type` and `_serialize`, from which comparisons follow.
    """

    __slots__ = ()

    @property
    def value_type(self) -> Any:
        """The class of what it describes."""
        raise NotImplementedError

    def _serialize(self) -> tuple[Any, ...]:
        """The arguments of its constructor: shapes, specs, plain values, and nests of them."""
        raise NotImplementedError

    @property
    def _component_specs(self) -> Sequence[Any]:
        """A TensorSpec for each tensor that a value is made of."""
        raise NotImplementedError

    def _to_components(self, value: Any) -> Sequence[Any]:
        raise NotImplementedError

    def _from_components(self, components: Sequence[Any]) -> Any:
        raise NotImplementedError

    def _batch(self, batch_size: int | None) -> Any:
        """The spec of that many values, stacked."""
        raise TypeError(f"the values of {self!r} cannot be batched")

    def _unbatch(self) -> Any:
        """The spec of one row of a value."""
        raise TypeError(f"the values of {self!r} have no rows")

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some value fits both."""
        other = getattr(spec_or_value, "_type_spec", spec_or_value)
        return _relates("is_compatible_with", self, other)

    def is_subtype_of(self, other: Any) -> bool:
        """Whether `other` describes every value that this spec does."""
        return _relates("is_subtype_of", self, other)

    def most_specific_common_supertype(self, others: Sequence[Any]) -> Any:
        """The spec that says all that this one and `others` agree on, or None if there is none."""
        result = self
        try:
            for other in others:
                result = _joined(result, other)
        except _Unrelated:
            return None
        return result

    def most_specific_compatible_type(self, other: Any) -> Any:
        """As `most_specific_common_supertype` for one spec, but with ValueError for None."""
        result = self.most_specific_common_supertype([other])
        if result is None:
            raise ValueError(f"no spec describes the values of both {self!r} and {other!r}")
        return result

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, TypeSpec) and type(other) is type(self)
        return is_alike and self._serialize() == other._serialize()  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash(_hashable(self._serialize()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._serialize()!r}"


class _Unrelated(Exception):
    """Two specs differ in more than their shapes."""


def _hashable(field: Any) -> Any:
    if isinstance(field, dict):
        return frozenset((key, _hashable(part)) for key, part in field.items())
    return tuple(map(_hashable, field)) if isinstance(field, (list, tuple)) else field


def _pairs(first: Any, second: Any) -> list[tuple[Any, Any]] | None:
    """The matching fields of two specs or containers, or None for what has no fields."""
    if isinstance(first, TypeSpec) and type(first) is type(second):
        return _pairs(first._serialize(), second._serialize())
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return [(first[key], second[key]) for key in first]
    if isinstance(first, (list, tuple)) and type(first) is type(second):
        return list(zip(first, second, strict=True)) if len(first) == len(second) else None
    return None


def _are_shapes(first: Any, second: Any) -> bool:
    return type(first) is type(second) and hasattr(first, "most_specific_compatible_shape")


def _relates(relation: str, first: Any, second: Any) -> bool:
    """Whether each shape in `first` has the `relation` to that in `second`, and all else is equal."""
    if _are_shapes(first, second):
        return getattr(first, relation)(second)
    pairs = _pairs(first, second)
    if pairs is None:
        return bool(type(first) is type(second) and first == second)
    return all(
        getattr(ours, relation)(theirs)
        if isinstance(ours, TypeSpec) and type(ours) is type(theirs)
        else _relates(relation, ours, theirs)
        for ours, theirs in pairs
    )


def _joined(first: Any, second: Any) -> Any:
    if _are_shapes(first, second):
        return first.most_specific_compatible_shape(second)
    pairs = _pairs(first, second)
    if pairs is None:
        if type(first) is not type(second) or first != second:
            raise _Unrelated
        return first
    fields = [_joined(*pair) for pair in pairs]
    if isinstance(first, dict):
        return type(first)(zip(first, fields, strict=True))
    is_record = isinstance(first, TypeSpec) or hasattr(first, "_fields")
    return type(first)(*fields) if is_record else type(first)(fields)
