"""Ops that make tensors and move their elements about."""

from __future__ import annotations

import numbers
from typing import Any

from tracefn import _core, _dtypes, _nest
from tracefn._core import Tensor
from tracefn._ops import build, require


def _as_vector(sizes: Any) -> Any:
    """A shape may be given as one size."""
    if isinstance(sizes, (list, tuple)):
        return sizes
    sizes = _core.convert(sizes)
    return build.reshape(sizes, [1]) if sizes.shape.rank == 0 else sizes


def identity(input: Any, name: str | None = None) -> Any:
    """A tensor with the same value, which `name` can give a name in the graph."""
    if isinstance(input, _nest.Composite):
        return _nest.map_leaves(build.identity, input, expand=True)
    return build.identity(input, name)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """The same value, which gradients treat as a constant."""
    return build.stop_gradient(input, name)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """`x`, known to fit `shape`. That is checked while tracing and on each call."""
    return build.ensure_shape(x, shape, name)


def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The shape as a tensor, int32 by default. Unlike `input.shape`, it is always whole."""
    return build.shape(input, _dtypes.int32 if out_type is None else out_type, name)


def size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The number of elements, int32 by default."""
    return build.size(input, _dtypes.int32 if out_type is None else out_type, name)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes."""
    return build.rank(input, name)


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """A tensor of the shape `dims` in which each element is `value`."""
    return build.fill(_as_vector(dims), value, name)


def zeros(shape: Any, dtype: Any = _dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of zeros."""
    return build.zeros(_as_vector(shape), dtype, name)


def ones(shape: Any, dtype: Any = _dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of ones."""
    return build.ones(_as_vector(shape), dtype, name)


def zeros_like(input: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """Zeros with the shape of `input`, and by default its dtype."""
    return build.zeros_like(input, dtype, name)


def ones_like(input: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """Ones with the shape of `input`, and by default its dtype."""
    return build.ones_like(input, dtype, name)


def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str = "range"
) -> Tensor:
    """The numbers from `start` up to but without `limit`, or from 0 up to one argument."""
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    # A Python float must not pass through float32 on its way to float64.
    is_wide = dtype == _dtypes.float64 or any(
        getattr(b, "dtype", None) is _dtypes.float64 for b in bounds
    )
    if is_wide:
        return build.range(*(_core.convert(b, None, _dtypes.float64) for b in bounds), dtype, name)
    return build.range(*bounds, dtype, name)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Adds an axis of size `depth`, with `on_value` at each index and `off_value` elsewhere."""
    if dtype is None:
        given = [value for value in (on_value, off_value) if value is not None]
        dtype = _core.convert(given).dtype
    on, off = (True, False) if dtype == _dtypes.bool_ else (1, 0)
    on_value = _core.convert(on if on_value is None else on_value, dtype)
    off_value = _core.convert(off if off_value is None else off_value, dtype)
    return build.one_hot(indices, depth, on_value, off_value, -1 if axis is None else axis, name)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1, for what is left."""
    return build.reshape(tensor, shape if type(shape) is list else _as_vector(shape), name)


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    """Adds an axis of size 1."""
    return build.expand_dims(input, axis, name)


def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Removes axes of size 1: those in `axis`, or else all."""
    return build.squeeze(input, () if axis is None else axis, name)


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str = "transpose") -> Tensor:
    """Puts the axes in the order `perm`, or reverses them. A real number is its own conjugate."""
    return build.transpose(a, perm, name)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Repeats `input` along new axes and those of size 1."""
    return build.broadcast_to(input, shape, name)


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeats all of `input` along each axis."""
    return build.tile(input, multiples, name)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Reverses the order along each axis in the list `axis`."""
    return build.reverse(tensor, axis, name)


def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    constant_values: Any = 0,
    name: str | None = None,
) -> Tensor:
    """Adds `paddings[axis]`, a pair of counts, of `constant_values` before and after each axis."""
    require("pad", "mode", mode.upper(), "CONSTANT")
    is_zero = type(constant_values) is int and constant_values == 0
    return build.pad(tensor, paddings, None if is_zero else constant_values, name)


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
    name: str | None = None,
) -> Tensor:
    """The op behind subscripts. Bit `i` of each mask is about entry `i` of the bounds."""
    strides = ones_like(begin) if strides is None else strides
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return build.strided_slice(input_, begin, end, strides, *masks, name)


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """The slices of `params` at `indices` along `axis`. Indices are always checked."""
    return build.gather(params, indices, batch_dims if axis is None else axis, batch_dims, name)


def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: str | None = None) -> Tensor:
    """The slices of `params` at the coordinates along the last axis of `indices`."""
    require("gather_nd", "batch_dims", batch_dims, 0)
    return build.gather_nd(params, indices, name)


def scatter_nd(indices: Any, updates: Any, shape: Any, name: str | None = None) -> Tensor:
    """Zeros of `shape`, with `updates` added at the coordinates in `indices`."""
    return build.scatter_nd(indices, updates, shape, name)


def tensor_scatter_nd_update(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """`tensor`, with `updates` in place of its slices at the coordinates in `indices`."""
    return build.tensor_scatter_nd_update(tensor, indices, updates, name)


def tensor_scatter_nd_add(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """`tensor`, with `updates` added to its slices at the coordinates in `indices`."""
    return build.tensor_scatter_nd_add(tensor, indices, updates, name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere. Without them, the coordinates where it holds."""
    if (x is None) != (y is None):
        raise ValueError("where: `x` and `y` must both be given, or neither")
    return build.where(condition, name) if x is None else build.select(condition, x, y, name)


def boolean_mask(
    tensor: Any, mask: Any, axis: int | None = None, name: str = "boolean_mask"
) -> Tensor:
    """The slices of `tensor` for which `mask` holds. The mask's first axis is at `axis`."""
    return build.boolean_mask(tensor, mask, axis or 0, name)
