"""Reads the arguments of `padded_batch`."""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._data import elements
from tracefn._data.elements import Elements
from tracefn._ops import generated as ops
from tracefn._values import dtypes
from tracefn._values.shape import TensorShape
from tracefn._values.tensor import get_static_value, is_tensor


def sizes(given: Any, spec: Any) -> tuple[Tensor, TensorShape]:
    """A padded shape as a vector with -1 for an open size, and what is known of it now."""
    if given is None and spec.shape.rank is None:
        raise ValueError("`padded_shapes` is needed for a part of an element whose rank is unknown")
    given = spec.shape if given is None else given
    if not is_tensor(given):
        items = given if hasattr(given, "__iter__") else [given]
        given = [-1 if size is None else ops.cast(size, dtypes.int64) for size in items]
    vector = ops.cast(_core.convert(given, None, dtypes.int64), dtypes.int64)
    if vector.shape.rank != 1:
        raise ValueError(f"a padded shape must be a vector, but has the shape {vector.shape}")
    known = get_static_value(vector, partial=True)
    shape = TensorShape(None if known is None else [None if n in (None, -1) else n for n in known])
    pairs = zip(shape, spec.shape, strict=False) if shape and spec.shape else ()
    if not shape.is_compatible_with(
        None if spec.shape.rank is None else [None] * spec.shape.rank
    ) or any(None not in pair and pair[0] < pair[1] for pair in pairs):
        raise ValueError(f"a part of shape {spec.shape} cannot be padded to the shape {shape}")
    return vector, shape


def shapes_for(of: Elements, padded_shapes: Any) -> list[tuple[Tensor, TensorShape]]:
    """`sizes` for each part."""
    if others := [spec for spec in of.leaves if spec.value_type is not Tensor]:
        raise TypeError(f"only dense tensors can be padded, but the elements have {others[0]!r}")
    given = elements.aligned(of.spec, padded_shapes, "`padded_shapes`", padded_shapes is None)
    return list(map(sizes, given, of.leaves))


def values_for(of: Elements, padding_values: Any) -> list[Tensor]:
    """A scalar for each part."""
    values = []
    given = elements.aligned(of.spec, padding_values, "`padding_values`", True)
    for value, spec in zip(given, of.leaves, strict=True):
        scalar = _core.convert(
            ops.zeros([], spec.dtype) if value is None else value, None, spec.dtype
        )
        if scalar.dtype != spec.dtype:
            raise TypeError(f"a {spec.dtype.name} part cannot be padded with {scalar.dtype.name}")
        if not scalar.shape.is_compatible_with([]):
            raise ValueError(f"a padding value must be a scalar, but has the shape {scalar.shape}")
        values.append(scalar)
    return values
