"""Ops that read and write at indices that are data. An index that is out of range is an error."""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build, require, truths
from tracefn._values import dtypes


def _check_policy(op: str, policy: str) -> None:
    require(op, "bad_indices_policy", policy, "", "DEFAULT", "ERROR")


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int | None = 0,
    name: str | None = None,
) -> Tensor:
    """The slices of `params` at `indices` along `axis`. Indices are always checked."""
    batch_dims = 0 if batch_dims is None else batch_dims
    return build.gather(params, indices, batch_dims if axis is None else axis, batch_dims, name)


def gather_nd(
    params: Any,
    indices: Any,
    batch_dims: int = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Tensor:
    """The slices of `params` at the coordinates along the last axis of `indices`.

    The first `batch_dims` axes of both are a batch, and the coordinates start after them.
    """
    if bad_indices_policy:
        _check_policy("gather_nd", bad_indices_policy)
    return build.gather_nd(params, indices, batch_dims, name)


def scatter_nd(
    indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """Zeros of `shape`, with `updates` added at the coordinates in `indices`."""
    if bad_indices_policy:
        _check_policy("scatter_nd", bad_indices_policy)
    return build.scatter_nd(indices, updates, shape, name)


def tensor_scatter_nd_update(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """`tensor`, with `updates` in place of its slices at the coordinates in `indices`."""
    return build.tensor_scatter_nd_update(tensor, indices, updates, name)


def tensor_scatter_nd_add(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """`tensor`, with `updates` added to its slices at the coordinates in `indices`."""
    if bad_indices_policy:
        _check_policy("tensor_scatter_nd_add", bad_indices_policy)
    return build.tensor_scatter_nd_add(tensor, indices, updates, name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere. Without them, the coordinates where it holds."""
    if (x is None) != (y is None):
        raise ValueError("where: `x` and `y` must both be given, or neither")
    if x is None:
        return build.where(condition, name)
    return build.select(truths(condition), x, y, name)


def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str = "boolean_mask") -> Tensor:
    """The slices of `tensor` for which `mask` holds. The mask's first axis is at `axis`."""
    return build.boolean_mask(tensor, mask, 0 if axis is None else axis, name)


def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """For each number below `num_partitions`, the slices of `data` that `partitions` gives it."""
    return build.dynamic_partition(data, partitions, num_partitions, name)


def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Tensor:
    """Puts the slices of each of `data` at its `indices`. Later ones win, and gaps are zeros."""
    places = [_core.convert(each, None, dtypes.int32) for each in indices]
    data = list(data)
    # Values that are no tensors yet take the dtype of the data, not of the indices.
    hint = next((each.dtype for each in data if hasattr(each, "dtype")), None)
    return build.dynamic_stitch(places, [_core.convert(each, None, hint) for each in data], name)


def segment_sum(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """The sum of the rows of `data` that have each id, up to the last. The ids must be sorted."""
    return build.segment_sum(data, segment_ids, name)


def unsorted_segment_sum(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The sum of the slices of `data` that have each id. Negative ids are left out."""
    return build.unsorted_segment_sum(data, segment_ids, num_segments, name)


def unsorted_segment_max(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """As `unsorted_segment_sum`, for the greatest. An empty segment gives the dtype's `min`."""
    return build.unsorted_segment_max(data, segment_ids, num_segments, name)


def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """How often each number from 0 to the greatest is in `arr`, or the sum of its `weights`.

    With `axis=-1` each row of a matrix is counted apart. `binary_output` gives 1 for any count.
    """
    dtype = dtypes.int32 if dtype is None else dtype
    weights = None if weights is None else _core.convert(weights)
    return build.bincount(arr, weights, minlength, maxlength, dtype, axis, binary_output, name)
