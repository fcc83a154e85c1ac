"""The structure of a dataset's elements, which the core sees as flat lists of tensors.

As in TensorFlow, tuples, mappings and records are structure, but a list is one tensor.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._data import boxes
from tracefn._values import nests, trace_types
from tracefn._values.composites import type_spec_from_value
from tracefn._values.indexed_slices import IndexedSlices
from tracefn._values.ragged import RaggedTensorSpec
from tracefn._values.shape import TensorSpec
from tracefn._values.sparse import SparseTensorSpec
from tracefn._values.type_spec import TypeSpec


class NoneTensorSpec(TypeSpec):
    """Describes a None among the parts of an element."""

    @property
    def value_type(self) -> Any:
        """The class of what it describes."""
        return type(None)

    def _serialize(self) -> tuple[Any, ...]:
        return ()

    @property
    def _component_specs(self) -> Sequence[Any]:
        return ()

    def _to_components(self, value: Any) -> Sequence[Any]:
        return ()

    def _from_components(self, components: Sequence[Any]) -> None:
        return None

    def _batch(self, batch_size: int | None) -> NoneTensorSpec:
        return self

    def _unbatch(self) -> NoneTensorSpec:
        return self


def parts_of(node: Any) -> dict[Any, Any] | None:
    """The children of a piece of structure, or None for a leaf."""
    if isinstance(node, Sequence) and not isinstance(node, tuple):
        return None
    return nests.children(node)


def leaves_of(node: Any) -> list[Any]:
    parts = parts_of(node)
    return [node] if parts is None else [x for part in parts.values() for x in leaves_of(part)]


def map_leaves(function: Callable[[Any], Any], node: Any) -> Any:
    parts = parts_of(node)
    if parts is None:
        return function(node)
    return nests.rebuild(node, {key: map_leaves(function, part) for key, part in parts.items()})


def aligned(structure: Any, given: Any, what: str, spreads: bool = False) -> Iterator[Any]:
    """What `given` has in the place of each leaf. If it `spreads`, one leaf serves for many."""
    wanted = parts_of(structure)
    if wanted is None:
        yield given
        return
    parts = parts_of(given)
    if isinstance(structure, tuple) and isinstance(given, (tuple, list)):
        parts = dict(zip(wanted, given, strict=True)) if len(given) == len(wanted) else {None: None}
    elif parts is None and spreads:
        parts = dict.fromkeys(wanted, given)
    if parts is None or parts.keys() != wanted.keys():
        raise TypeError(
            f"{what} has {nests.outline(given, nests.children(given))} where the elements have "
            f"{nests.outline(structure, wanted)}"
        )
    for key, part in wanted.items():
        yield from aligned(part, parts[key], what, spreads)


def normalized(value: Any) -> Any:
    """`value`, with tensors for the leaves that are not None, datasets, sparse or ragged."""

    def convert(leaf: Any) -> Any:
        is_composite = isinstance(leaf, nests.Composite) and not isinstance(leaf, IndexedSlices)
        return leaf if leaf is None or is_composite else _core.convert(leaf)

    return map_leaves(convert, value)


def _spec_of(leaf: Any) -> Any:
    return NoneTensorSpec() if leaf is None else type_spec_from_value(leaf)


def _plain_layout(node: Any, places: Iterator[int]) -> Any:
    """As native/data.cc reads it. Raises LookupError if it cannot."""
    if type(node) is TensorSpec:
        return next(places)
    if type(node) not in (tuple, dict):
        raise LookupError
    parts = nests.children(node) or {}
    return nests.rebuild(node, {key: _plain_layout(part, places) for key, part in parts.items()})


class Elements:
    """An `element_spec`, and how such an element becomes tensors and back. It never changes."""

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.leaves = leaves_of(spec)
        self.codecs = [_codec_of(leaf) for leaf in self.leaves]
        self.tensor_specs = [each for codec in self.codecs for each in codec._component_specs]
        self.token = trace_types._token_of(_key_of(spec))  # One object for all that are alike.

    @staticmethod
    def of(value: Any) -> Elements:
        """For a `normalized` value."""
        return Elements(map_leaves(_spec_of, value))

    def mapped(self, function: Callable[[Any], Any]) -> Elements:
        """With what `function` makes of each leaf's spec."""
        return Elements(map_leaves(function, self.spec))

    def with_leaves(self, leaves: Sequence[Any]) -> Any:
        """A nest with this structure."""
        flat = iter(leaves)
        return map_leaves(lambda _: next(flat), self.spec)

    def to_tensors(self, leaves: Sequence[Any]) -> list[Tensor]:
        pairs = zip(self.codecs, leaves, strict=True)
        return [tensor for codec, leaf in pairs for tensor in codec._to_components(leaf)]

    def from_tensors(self, tensors: Sequence[Tensor]) -> Any:
        flat = iter(tensors)
        return self.with_leaves(
            [
                codec._from_components(list(itertools.islice(flat, len(codec._component_specs))))
                for codec in self.codecs
            ]
        )

    def layout(self) -> Any:
        """What tells the extension how to make an element."""
        try:
            return _plain_layout(self.spec, itertools.count())
        except LookupError:
            return self.from_tensors

    def split(self, leaves: Sequence[Any]) -> list[Tensor]:
        """As `to_tensors`, but each has a first axis along which the rows of `leaves` lie."""
        return [
            tensor
            for codec, leaf in zip(self.codecs, leaves, strict=True)
            for tensor in getattr(codec, "rows", codec._to_components)(leaf)
        ]

    def joined(self, other: Elements, what: str) -> Elements:
        """What describes the elements of both."""
        theirs = list(aligned(self.spec, other.spec, what))
        specs = [
            a.most_specific_common_supertype([b]) if type(a) is type(b) else None
            for a, b in zip(self.leaves, theirs, strict=True)
        ]
        if any(spec is None for spec in specs):
            raise TypeError(f"{what} has the spec {other.spec!r}, which does not fit {self.spec!r}")
        return Elements(self.with_leaves(specs))


def _key_of(node: Any) -> Any:
    parts = parts_of(node)
    if parts is None:
        return getattr(node, "_key", node)
    return type(node), *((key, _key_of(part)) for key, part in parts.items())


class _Dense:
    def __init__(self, spec: TensorSpec) -> None:
        self._component_specs = [TensorSpec(spec.shape, spec.dtype)]

    def _to_components(self, value: Any) -> Sequence[Tensor]:
        return [value]

    def _from_components(self, components: Sequence[Tensor]) -> Tensor:
        return components[0]


def _codec_of(spec: Any) -> Any:
    codecs = {TensorSpec: _Dense, RaggedTensorSpec: boxes.Ragged, SparseTensorSpec: boxes.Sparse}
    if not isinstance(spec, (TypeSpec, TensorSpec)):
        raise TypeError(f"the parts of an element are described by specs, not by {spec!r}")
    return codecs[type(spec)](spec) if type(spec) in codecs else spec
