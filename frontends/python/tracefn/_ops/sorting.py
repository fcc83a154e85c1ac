"""Ops that order elements and search them. Equal elements keep their order."""

from __future__ import annotations

from typing import Any, NamedTuple

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._values import dtypes
from tracefn._values.tensor import get_static_value


class TopKV2(NamedTuple):
    """What `top_k` gives."""

    values: Tensor
    indices: Tensor


class Unique(NamedTuple):
    """What `unique` gives."""

    y: Tensor
    idx: Tensor


def top_k(
    input: Any,
    k: Any = 1,
    sorted: bool = True,
    index_type: Any = dtypes.int32,
    name: str | None = None,
) -> TopKV2:
    """The `k` greatest elements along the last axis, greatest first whatever `sorted` is."""
    return TopKV2(*build.top_k(input, k, index_type or dtypes.int32, name))


def sort(
    values: Any, axis: int = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """The elements in order along `axis`. The other direction is "DESCENDING"."""
    return build.sort(values, _constant_axis(axis), direction, name)


def argsort(
    values: Any,
    axis: int = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The int32 indices that sort along `axis`. The sort is stable whatever `stable` is."""
    return build.argsort(values, _constant_axis(axis), direction, name)


def _constant_axis(axis: Any) -> Any:
    if type(axis) is int:
        return axis
    known = get_static_value(_core.convert(axis))
    if known is None or known.ndim != 0:
        raise ValueError(f"the axis of a sort must be a constant scalar, but is {axis!r}")
    return known


def searchsorted(
    sorted_sequence: Any,
    values: Any,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Where each value would go in its ascending row: before equal elements, or "right" of them."""
    return build.searchsorted(sorted_sequence, values, side, out_type or dtypes.int32, name)


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct elements `y` of a vector in the order met, and the `idx` in `y` of each."""
    return Unique(*build.unique(x, out_idx or dtypes.int32, name))
