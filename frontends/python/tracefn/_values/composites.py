"""What IndexedSlices, sparse tensors and ragged tensors share, and their specs.

Each is a nest of ordinary tensors, its parts, with a `_static` fact that is fixed while tracing. Its
spec is the same nest with a TensorSpec for each tensor, so that either can stand for the other.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from tracefn import _core, _pickling
from tracefn._values import nests
from tracefn._values.dtypes import DType
from tracefn._values.shape import TensorShape, TensorSpec
from tracefn._values.type_spec import TypeSpec


class NotDenseError(ValueError):
    """A sparse or ragged tensor was converted to a dense one. A builder then tries `_ops.dispatch`."""


class Parts(nests.Composite):
    """A composite tensor or its spec."""

    _kind: ClassVar[str]  # What pickles call the family.
    _value_class: ClassVar[Any]
    _spec_class: ClassVar[Any]

    _parts: tuple[Any, ...]
    _static: Any  # A TensorShape, in which less may be known without changing the meaning.

    @classmethod
    def _assemble(cls, parts: Sequence[Any], static: Any) -> Any:
        """A value with these parts, which may only stand for tensors; or a spec, if they are specs."""
        is_spec = all(isinstance(part, TensorSpec) for part in parts)
        result = object.__new__(cls._spec_class if is_spec else cls._value_class)
        result._parts, result._static = tuple(parts), static
        return result

    @classmethod
    def _static_of(cls, shape: TensorShape, count: int) -> TensorShape:
        """The `_static` of one with this shape and that many parts."""
        return shape

    @property
    def shape(self) -> TensorShape:
        """What is known now of the shape of the whole tensor."""
        return self._static

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._values_part.dtype

    @property
    def _values_part(self) -> Any:
        return self._parts[0]

    def _components(self) -> Sequence[Any]:
        return self._parts

    def _with_components(self, components: Sequence[Any]) -> Any:
        return self._assemble(components, self._static)

    def _facts(self) -> tuple[Any, ...]:
        return (self._static,)

    def _stands_for(self, value: Any) -> bool:
        is_kin = isinstance(value, Parts) and value._kind == self._kind
        return is_kin and self._static.is_compatible_with(value._static)

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced(self._kind, self._parts, self._static)


class CompositeTensor(Parts):
    """A value. The first axis of its parts may change from call to call without a new trace."""

    # Makes NumPy leave `array + value` to the value.
    __array_priority__ = 100

    @property
    def _type_spec(self) -> Any:
        return self._spec_class.from_value(self)

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    def _map(self, function: Any) -> Any:
        """The same, with what `function` makes of the tensor that holds the elements."""
        raise NotImplementedError

    def _covering(self, others: Iterable[Any]) -> Any:
        """The same, knowing only what holds for `others` too, which are alike."""
        statics = (each._static for each in others)
        static = functools.reduce(TensorShape.most_specific_compatible_shape, statics, self._static)
        return self if static == self._static else self._assemble(self._components(), static)


class CompositeSpec(Parts, TypeSpec):
    """A spec."""

    @property
    def value_type(self) -> Any:
        """The class of what it describes."""
        return self._value_class

    @property
    def _component_specs(self) -> Sequence[TensorSpec]:
        return self._parts

    def _to_components(self, value: Any) -> Sequence[Any]:
        return value._components()

    def _from_components(self, components: Sequence[Any]) -> Any:
        for component, spec in zip(components, self._parts, strict=True):
            component.set_shape(spec.shape)
        return self._with_values_of(components)

    def _row_shape(self) -> TensorShape:
        if self.shape.rank == 0:
            raise ValueError(f"the values of {self!r} are scalars, which have no rows")
        return self.shape[1:]


def register(kind: str, value_class: Any, spec_class: Any) -> None:
    """Makes a family of a class of values and that of their specs."""
    for each in value_class, spec_class:
        each._kind, each._value_class, each._spec_class = kind, value_class, spec_class
    _pickling.restores(kind)(value_class._assemble)


def are_alike(first: Any, second: Any) -> bool:
    """Whether both are composite tensors, and one loop or branch can carry either as such."""
    return (
        isinstance(first, CompositeTensor)
        and type(first) is type(second)
        and [part.dtype for part in first._parts] == [part.dtype for part in second._parts]
    )


def type_spec_from_value(value: Any) -> Any:
    """The most specific spec of a tensor, a sparse or ragged one, a dataset or an iterator."""
    if (spec := getattr(value, "_type_spec", None)) is not None:
        return spec
    try:
        return TensorSpec.from_tensor(_core.convert(value))
    except (TypeError, ValueError) as error:
        raise TypeError(f"a {type(value).__name__} has no TypeSpec: {error}") from None
