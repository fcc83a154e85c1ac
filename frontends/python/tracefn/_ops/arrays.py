"""Ops that tell and change a tensor's shape, and that join, split and slice tensors."""

from __future__ import annotations

import numbers
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._values import dtypes, nests


def identity(input: Any, name: str | None = None) -> Any:
    """A tensor with the same value, which `name` can give a name in the graph."""
    if isinstance(input, nests.Composite):
        return nests.map_leaves(build.identity, input, expand=True)
    return build.identity(input, name)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """The same value, which gradients treat as a constant."""
    return build.stop_gradient(input, name)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """`x`, known to fit `shape`. That is checked while tracing and on each call."""
    return build.ensure_shape(x, shape, name)


def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The shape as a tensor, int32 by default. Unlike `input.shape`, it is always whole."""
    return build.shape(input, dtypes.int32 if out_type is None else out_type, name)


def size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The number of elements, int32 by default."""
    return build.size(input, dtypes.int32 if out_type is None else out_type, name)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes."""
    return build.rank(input, name)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1, for what is left."""
    return build.reshape(tensor, shape, name)


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    """Adds an axis of size 1."""
    return build.expand_dims(input, axis, name)


def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Removes axes of size 1: those in `axis`, or else all."""
    return build.squeeze(input, () if axis is None else axis, name)


def concat(values: Any, axis: Any, name: str = "concat") -> Tensor:
    """Joins tensors along an axis that they have."""
    return build.concat(values if isinstance(values, (list, tuple)) else [values], axis, name)


def stack(values: Any, axis: int = 0, name: str = "stack") -> Tensor:
    """Joins tensors of one shape along a new axis."""
    if isinstance(values, (list, tuple)) and any(isinstance(v, Tensor) for v in values):
        return build.stack(values, axis, name)
    stacked = _core.convert(values)
    return stacked if axis == 0 else build.stack(stacked, axis, name)


def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: str = "unstack"
) -> list[Tensor]:
    """The slices along `axis`. `num` says how many, where the static shape does not."""
    return build.unstack(value, num, axis, name)


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str = "split"
) -> list[Tensor]:
    """Cuts along `axis` into a number of equal parts, or parts of given sizes; one may be -1."""
    if isinstance(num_or_size_splits, numbers.Integral):
        return build.split(value, num_or_size_splits, axis, name)
    return build.split_sizes(value, num_or_size_splits, axis, num, name)


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """The block that starts at `begin`. A size of -1 goes to the end."""
    return build.slice(input_, begin, size, name)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: None = None,
    name: str | None = None,
) -> Tensor:
    """The op behind subscripts. Bit `i` of each mask is about entry `i` of the bounds."""
    if var is not None:
        raise NotImplementedError("strided_slice: `var` must be None. Use `var[...].assign`.")
    strides = build.ones_like(begin, None) if strides is None else strides
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return build.strided_slice(input_, begin, end, strides, *masks, name)
