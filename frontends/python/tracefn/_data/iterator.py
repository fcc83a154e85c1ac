"""Iterators, and what they give."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator as Items
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from tracefn import _core, debugging, errors
from tracefn._core import Tensor
from tracefn._data import elements, handles
from tracefn._data.elements import Elements
from tracefn._ops import generated as ops
from tracefn._staging import control_flow
from tracefn._staging.context import refuse
from tracefn._staging.streams import Stream
from tracefn._values import nests
from tracefn._values.resources import Resource
from tracefn._values.scopes import Keeper, hand_down
from tracefn._values.shape import TensorSpec
from tracefn._values.sparse import SparseTensor
from tracefn._values.trace_types import TraceType
from tracefn._values.type_spec import TypeSpec

_MOST_READS = 10_000  # Of one iterator in one trace. An unconverted loop would never end.


class _Reads(threading.local):
    of: Any = None
    count = 0


_reads = _Reads()


class _IteratorType(TraceType):
    """Iterators with the same spec share a trace."""

    def __init__(self, of: Elements) -> None:
        self._elements = of

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _IteratorType) and other._elements.token is self._elements.token

    def __hash__(self) -> int:
        return id(self._elements.token)

    def __repr__(self) -> str:
        return repr(IteratorSpec(self._elements.spec))

    def is_subtype_of(self, other: TraceType) -> bool:
        if not isinstance(other, _IteratorType):
            return False
        return IteratorSpec(self._elements.spec).is_subtype_of(IteratorSpec(other._elements.spec))

    def placeholder_value(self, placeholder_context: Any) -> NoReturn:
        raise TypeError("an iterator needs its handle")

    def to_tensors(self, value: Any) -> Sequence[Any]:
        return [value._lent_handle()]

    def from_tensors(self, tensors: Items[Any]) -> Iterator:
        return Iterator(next(tensors), self._elements)


def _element_of(of: Elements, kept: handles.Kept, tensors: Sequence[Tensor]) -> Any:
    """The datasets in an element need no callbacks but those of its source."""
    element = of.from_tensors(tensors)
    hand_down(kept, elements.leaves_of(element))
    return element


class Iterator(_core.IteratorBase, Resource, Stream, Keeper):
    """One pass over a dataset, from `iter(dataset)`. A checkpoint saves where it is."""

    def __init__(self, handle: Tensor, of: Elements, kept: handles.Kept = ()) -> None:
        self._handle, self._elements, self._kept = handle, of, kept
        has_datasets = any(spec.dtype == handles.DATASET.dtype for spec in of.tensor_specs)
        self._layout = functools.partial(_element_of, of, kept) if has_datasets else of.layout()

    @property
    def element_spec(self) -> Any:
        """The spec of each part of an element."""
        return self._elements.spec

    @property
    def _type_spec(self) -> IteratorSpec:
        return IteratorSpec(self.element_spec)

    def __tf_tracing_type__(self, context: Any) -> TraceType:
        return _IteratorType(self._elements)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "an iterator cannot be copied or pickled. Save it in a tf.train.Checkpoint."
        )

    def __repr__(self) -> str:
        return f"<Iterator element_spec={self.element_spec}>"

    def _lent_handle(self) -> Tensor:
        handles.lend(self._kept)
        return self._handle

    def _has_next(self) -> Tensor:
        return _core.dataset_op("has_next", [self._lent_handle()], ())

    def _next_tensors(self) -> list[Tensor]:
        return _core.get_next(self._lent_handle(), self._elements.tensor_specs)

    def _next_in_trace(self) -> Any:
        trace, nodes = _core.position()
        # A later trace may have the address of an earlier one, but starts with fewer nodes.
        goes_on = (
            _reads.of is not None and (trace, id(self)) == _reads.of[:2] and nodes > _reads.of[2]
        )
        _reads.of, _reads.count = (trace, id(self), nodes), _reads.count + 1 if goes_on else 0
        if _reads.count > _MOST_READS:
            refuse(
                f"this trace reads an iterator over {_MOST_READS} times. Its end is not known while "
                "tracing, so only a `for` that AutoGraph converts can go over it."
            )
        return self._elements.from_tensors(self._next_tensors())

    def _refuse_stop(self, stop: StopIteration) -> NoReturn:
        message = (
            "a function of the dataset raised StopIteration, which does not end the dataset. "
            "To read a Python iterator to its end, use `Dataset.from_generator`."
        )
        raise errors.InvalidArgumentError(None, None, message) from stop

    def get_next(self) -> Any:
        """The next element. At the end it raises tf.errors.OutOfRangeError."""
        for element in self:
            return element
        raise errors.OutOfRangeError(None, None, "End of sequence")

    def next(self) -> Any:
        """The same as `next(iterator)`."""
        return next(self)

    def get_next_as_optional(self) -> Optional:
        """An Optional with the next element, or with none at the end."""
        found, specs = self._has_next(), self._elements.tensor_specs
        tensors = control_flow.cond(found, self._next_tensors, lambda: list(map(_filler, specs)))
        return Optional([found, *tensors], self._elements, self._kept)


def _filler(spec: TensorSpec) -> Tensor:
    if spec.dtype == handles.DATASET.dtype:
        return _core.dataset_op("list", [0], [1])
    sizes = [] if spec.shape.rank is None else [size or 0 for size in spec.shape]
    return ops.zeros(sizes, spec.dtype)


class IteratorSpec(nests.Composite, TypeSpec):
    """Describes the iterators whose elements fit `element_spec`."""

    def __init__(self, element_spec: Any) -> None:
        self._elements = Elements(element_spec)

    @property
    def value_type(self) -> Any:
        """The class of what it describes."""
        return Iterator

    @staticmethod
    def from_value(value: Iterator) -> IteratorSpec:
        """The spec of an iterator."""
        return value._type_spec

    def _serialize(self) -> tuple[Any, ...]:
        return (self._elements.spec,)

    def _components(self) -> Sequence[Any]:
        return [handles.ITERATOR]

    def _with_components(self, components: Sequence[Any]) -> Any:
        is_spec = isinstance(components[0], TensorSpec)
        return self if is_spec else Iterator(components[0], self._elements)

    def _facts(self) -> tuple[Any, ...]:
        return (self._elements.token,)

    def _stands_for(self, value: Any) -> bool:
        kind = getattr(nests.facts(value), "trace_type", None)
        if isinstance(kind, _IteratorType):
            value = IteratorSpec(kind._elements.spec)
        return isinstance(value, IteratorSpec) and self.is_compatible_with(value)


class Optional(nests.Composite, Keeper):
    """An element, or none. It can be the state of a tensor loop."""

    def __init__(self, tensors: Sequence[Any], of: Elements, kept: handles.Kept) -> None:
        self._tensors, self._elements, self._kept = tuple(tensors), of, kept

    @property
    def element_spec(self) -> Any:
        """The spec of each part of the element."""
        return self._elements.spec

    def has_value(self, name: str | None = None) -> Tensor:
        """A bool scalar."""
        return self._tensors[0]

    def get_value(self, name: str | None = None) -> Any:
        """The element. If there is none, it raises tf.errors.InvalidArgumentError."""
        debugging.Assert(self.has_value(), ["the given optional does not have a value"])
        return _element_of(self._elements, self._kept, self._tensors[1:])

    def _components(self) -> Sequence[Any]:
        handles.lend(self._kept)
        return self._tensors

    def _with_components(self, components: Sequence[Any]) -> Optional:
        return Optional(components, self._elements, self._kept)

    def _facts(self) -> tuple[Any, ...]:
        return (self._elements.token,)


class SparseTensorValue(NamedTuple):
    """A sparse tensor as NumPy's arrays."""

    indices: Any
    values: Any
    dense_shape: Any


def _to_numpy(leaf: Any) -> Any:
    if isinstance(leaf, SparseTensor):
        return SparseTensorValue(*(part.numpy() for part in leaf._components()))
    return None if leaf is None else leaf.numpy()


class NumpyIterator(Resource):
    """An iterator that gives NumPy's values, from `as_numpy_iterator`."""

    def __init__(self, iterator: Iterator) -> None:
        self._iterator, self._handle = iterator, iterator._handle

    def __iter__(self) -> NumpyIterator:
        return self

    def __next__(self) -> Any:
        element = next(self._iterator)
        return (
            element.numpy() if type(element) is Tensor else elements.map_leaves(_to_numpy, element)
        )

    def next(self) -> Any:
        """The same as `next(iterator)`."""
        return next(self)
