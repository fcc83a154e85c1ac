"""The structs of core/serialize/checkpoint/object_graph.h, as they cross to and from the extension."""

from __future__ import annotations

import collections
import enum
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tracefn import _core, _pickling
from tracefn._core import Tensor
from tracefn._function.arguments import Hole, VariableSpec, leaves, strengthen
from tracefn._values import layouts, nests
from tracefn._values.composites import CompositeTensor
from tracefn._values.dtypes import DType
from tracefn._values.indexed_slices import IndexedSlices
from tracefn._values.ragged import RaggedTensor
from tracefn._values.shape import TensorShape, TensorSpec
from tracefn._values.sparse import SparseTensor

Kind = enum.IntEnum(
    "Kind",
    "OBJECT LIST TUPLE DICT SIGNATURES VARIABLE CONSTANT ASSET FUNCTION CONCRETE UNSUPPORTED "
    "RESOURCE",
    start=0,
)
_Nest = enum.IntEnum(
    "_Nest",
    "NONE BOOL INT FLOAT STRING SHAPE DTYPE SPEC TENSOR LIST TUPLE DICT NAMED UNSUPPORTED SLICES "
    "SPARSE RAGGED",
    start=0,
)
_PLAIN = {
    type(None): _Nest.NONE,
    bool: _Nest.BOOL,
    int: _Nest.INT,
    float: _Nest.FLOAT,
    str: _Nest.STRING,
    TensorShape: _Nest.SHAPE,
    DType: _Nest.DTYPE,
}
_COMPOSITES: dict[Any, int] = {
    IndexedSlices: _Nest.SLICES,
    SparseTensor: _Nest.SPARSE,
    RaggedTensor: _Nest.RAGGED,
}

Structure = tuple[int, Any, Sequence[str], Sequence[Any]]


@_pickling.restores("loaded parameters")
class SavedParameters(NamedTuple):
    """Those of a Python function. A name is empty if there is no such parameter."""

    positional: Sequence[str]
    more_positional: str
    keyword_only: Sequence[str]
    more_keywords: str
    defaults: Structure
    input_signature: Structure

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced("loaded parameters", *self)


class SavedObject(NamedTuple):
    """Refers to other objects, and to traces, by their numbers."""

    kind: int
    children: Sequence[tuple[str, int]] = ()
    slots: Sequence[tuple[int, str, int]] = ()
    value: Tensor | None = None
    text: bytes = b""
    traces: Sequence[int] = ()
    parameters: Sequence[Any] | None = None
    keywords: Sequence[str] = ()
    max_positional: int = 0


@_pickling.restores("unsupported")
class Unsupported:
    """Stands for a part of a loaded model that tracefn lacks."""

    def __init__(self, what: str) -> None:
        self.what = what

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced("unsupported", self.what)

    def __repr__(self) -> str:
        return f"<unsupported: {self.what}>"


class UnsavableError(TypeError):
    """A value has no form in a SavedModel."""


def _parts_to_save(nest: Any, is_result: bool) -> dict[Any, Any]:
    """A file has only lists, tuples, dicts and named tuples, which take the place of the others.

    A result may lose its plain attributes. An argument may not, as the trace would then serve
    calls with other values.
    """
    parts = nests.children(nest, expand=True, sort=False)
    if parts is None or isinstance(nest, nests.Composite):
        raise UnsavableError(f"a SavedModel cannot hold {nest!r}")
    kind, items = layouts.class_of(nest), nests.items(parts)
    name = kind.__name__
    for key in sorted(parts.keys() - items.keys()):
        if not is_result or any(isinstance(leaf, Hole) for _, leaf in leaves(parts[key])):
            raise UnsavableError(f"a SavedModel cannot hold the attribute `{key}` of a {name}")
    facts = nests.facts(nest)
    if not issubclass(kind, (Mapping, Sequence)) and any(x is not None for _, x in leaves(facts)):
        raise UnsavableError(f"a SavedModel cannot hold a {name} that has {facts!r}")
    return items


def encode(nest: Any, places: Iterator[int] | None = None, is_result: bool = False) -> Structure:
    """A Hole becomes a spec, numbered in the order in which the extension meets tensors."""
    places = itertools.count() if places is None else places
    nest = strengthen(nest)
    if isinstance(nest, Hole):
        flags = [encode(nest.spec.trainable)] if isinstance(nest.spec, VariableSpec) else []
        return _Nest.SPEC, (nest.spec, nest.spec.name or "", next(places)), (), flags
    if type(nest) in _PLAIN and not (type(nest) is int and not -(2**63) <= nest < 2**63):
        return _PLAIN[type(nest)], nest, (), ()
    if isinstance(nest, (Tensor, np.ndarray, np.generic)):
        return _Nest.TENSOR, _core.convert(nest), (), ()
    if isinstance(nest, CompositeTensor) and isinstance(nest._parts[0], Hole):
        shape = nest._with_components([hole.spec for hole in nest._parts]).shape
        return _COMPOSITES[type(nest)], shape, (), [encode(hole, places) for hole in nest._parts]
    parts = _parts_to_save(nest, is_result)
    encoded = [encode(part, places, is_result) for part in parts.values()]
    kind = layouts.class_of(nest)
    if type(nest) is layouts.Flattened:
        return _Nest.TUPLE, None, (), encoded
    if issubclass(kind, Sequence) and not hasattr(kind, "_fields"):
        return _Nest.TUPLE if issubclass(kind, tuple) else _Nest.LIST, None, (), encoded
    if not all(isinstance(key, str) for key in parts):
        raise UnsavableError(f"a SavedModel cannot hold a dict with the keys {list(parts)}")
    if issubclass(kind, Mapping):
        return _Nest.DICT, None, list(parts), encoded
    return _Nest.NAMED, type(nest).__name__, list(parts), encoded


@functools.lru_cache(maxsize=256)
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    try:
        return collections.namedtuple(name, fields)
    except ValueError:
        return collections.namedtuple("Fields", fields, rename=True)


def decode(structure: Structure, on_spec: Callable[[TensorSpec, int], Any] | None = None) -> Any:
    """The nest, with dicts in the order of their keys. `on_spec` gets a spec and its number."""
    kind, value, keys, encoded = structure
    parts = [decode(part, on_spec) for part in encoded]
    if kind == _Nest.SPEC:
        spec = TensorSpec.from_spec(value[0], value[1] or None)
        if parts:
            spec = VariableSpec(spec.shape, value[0]._inner, spec.name, *parts)
        return spec if on_spec is None else on_spec(spec, value[2])
    for composite in (each for each, number in _COMPOSITES.items() if number == kind):
        return composite._assemble(parts, composite._static_of(value, len(parts)))
    if kind in (_Nest.LIST, _Nest.TUPLE):
        return parts if kind == _Nest.LIST else tuple(parts)
    if kind == _Nest.DICT:
        return dict(sorted(zip(keys, parts, strict=True), key=lambda item: item[0]))
    if kind == _Nest.NAMED:
        return _named_tuple(value, tuple(keys))(*parts)
    return Unsupported(value) if kind == _Nest.UNSUPPORTED else value
