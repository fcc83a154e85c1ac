"""Picks, drops and slices rows."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._values import dtypes
from tracefn._values.ragged import RaggedTensor, convert, count_rows, partitioned, positive_axis
from tracefn._values.tensor import get_static_value

ALL = slice(None)


def require(holds: Any, *message: Any) -> None:
    """Fails the call unless all elements of `holds` are true."""
    build.assert_that(ops.reduce_all(holds), message, 8)


def rank_of(x: Any) -> int:
    """The rank, which must be known."""
    if x.shape.rank is None:
        raise ValueError("this op on a ragged tensor needs the rank of each operand to be known")
    return x.shape.rank


def ragged_rank(x: Any) -> int:
    """0 for a dense tensor."""
    return x.ragged_rank if isinstance(x, RaggedTensor) else 0


def as_ragged(x: Any, axes: int = 1) -> Any:
    """`x`, with row splits for at least that many axes."""
    if ragged_rank(x) >= axes:
        return x
    if isinstance(x, RaggedTensor):
        return x.with_values(as_ragged(x.values, axes - 1))
    return RaggedTensor.from_tensor(x, ragged_rank=axes)


def require_same_rows(first: RaggedTensor, second: RaggedTensor) -> None:
    """Fails the call unless both have the same `row_splits`."""
    ours, theirs = first.row_splits, second.row_splits
    if ours is not theirs:
        theirs = ops.cast(theirs, ours.dtype)
        message = "the rows must have the same lengths, but have the splits", ours, "and", theirs
        require(ops.size(ours) == ops.size(theirs), *message)
        require(ours == theirs, *message)


def up_to(limit: Tensor) -> Tensor:
    """`tf.range`, in the dtype of `limit`."""
    return ops.range(limit, dtype=limit.dtype)


def take(x: Any, indices: Tensor) -> Any:
    """The rows at a vector of indices."""
    if not isinstance(x, RaggedTensor):
        return ops.gather(x, indices)
    *splits, values = build.ragged_gather(x.flat_values, x.nested_row_splits, indices)
    return x._with_components([values, *splits])


def gather(params: Any, indices: Any, axis: Any, batch_dims: int) -> Any:
    params, indices = convert(params), convert(indices)
    if params.dtype is dtypes.resource:  # The handle of a variable.
        if axis in (None, 0) and batch_dims == 0:
            return indices.with_flat_values(build.gather(params, indices.flat_values, 0, 0))
        params = build.read_variable(params)
    if batch_dims < 0:
        batch_dims += rank_of(indices)
    axis = batch_dims if axis is None else positive_axis(axis, params.shape.rank)
    if not ragged_rank(params) and not ragged_rank(indices):
        return build.gather(params, indices, axis, batch_dims)
    if axis < batch_dims:
        raise ValueError(f"gather: `axis` is {axis}, which is below `batch_dims`, {batch_dims}")
    if axis == 0:
        if isinstance(indices, RaggedTensor):
            return indices.with_flat_values(gather(params, indices.flat_values, 0, 0))
        if rank_of(indices) == 0:
            return take(params, indices[None])[0]
        if rank_of(indices) == 1:
            return take(params, indices)
        return gather(params, as_ragged(indices), 0, 0)
    params = as_ragged(params)
    if batch_dims > 1:
        indices = as_ragged(indices)
        require_same_rows(params, indices)
        return params.with_values(gather(params.values, indices.values, axis - 1, batch_dims - 1))
    if axis > 1:
        if batch_dims:
            indices = take(indices, params.value_rowids())
        return params.with_values(gather(params.values, indices, axis - 1, batch_dims))
    if not batch_dims:
        indices = take(expand_dims(indices, 0), ops.zeros_like(params.row_starts()))
    return gather(params.values, _among_values(params, indices), 0, 0)


def _among_values(x: RaggedTensor, indices: Any) -> Any:
    """For indices within each row of `x`, their places in its `values`."""
    dtype = x.row_splits.dtype
    require(count_rows(indices, dtype) == x.nrows(), "there must be indices for each row")
    indices, each_row = ops.cast(indices, dtype), (ALL,) + (None,) * (rank_of(indices) - 1)
    require(
        (indices >= 0) & (indices < x.row_lengths()[each_row]), "an index is outside of its row"
    )
    return indices + x.row_starts()[each_row]


def gather_nd(params: Any, indices: Any, batch_dims: int) -> Any:
    params, indices = convert(params), convert(indices)
    if batch_dims:
        raise ValueError("gather_nd: `batch_dims` must be 0 for a ragged tensor")
    if isinstance(indices, RaggedTensor):
        if rank_of(indices.flat_values) < 2:
            raise ValueError("gather_nd: the last axis of `indices` cannot be ragged")
        return indices.with_flat_values(ops.gather_nd(params, indices.flat_values))
    if rank_of(indices) == 1:
        return gather_nd(params, indices[None], 0)[0]
    if rank_of(indices) > 2:
        return gather_nd(params, as_ragged(indices), 0)
    places, *others = ops.unstack(indices, axis=1)
    for index in others:
        params, index = as_ragged(params), ops.cast(index, dtypes.int64)
        starts, lengths = (
            ops.cast(ops.gather(each, places), dtypes.int64)
            for each in (params.row_starts(), params.row_lengths())
        )
        require((index >= 0) & (index < lengths), "an index is outside of its row")
        params, places = params.values, starts + index
    return take(params, places)


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """The elements of `data` for which `mask` holds. Unlike `tf.boolean_mask`, it keeps all axes.

    tf.ragged.boolean_mask([[1, 2], [3, 4]], [[True, False], [True, True]])  # [[1], [3, 4]]
    """
    data, mask = convert(data), convert(mask, dtypes.bool_)
    if rank_of(mask) == 0:
        raise ValueError("boolean_mask: the mask cannot be a scalar")
    if rank_of(mask) == 1:
        require(count_rows(data) == count_rows(mask), "the mask needs one element for each row")
        return take(data, ops.where(mask)[:, 0])
    data, mask = as_ragged(data), as_ragged(mask)
    require_same_rows(data, mask)
    values = boolean_mask(data.values, mask.values)
    if rank_of(mask) > 2:
        return data.with_values(values)
    kept_before = build.row_lengths_to_splits(ops.cast(mask.values, data.row_splits.dtype))
    return partitioned(values, ops.gather(kept_before, data.row_splits))


def masked_rows(tensor: Any, mask: Any, axis: Any) -> Any:
    """`tf.boolean_mask`, which joins the axes of the mask."""
    tensor, mask = convert(tensor), convert(mask)
    if axis != 0:
        raise ValueError("boolean_mask: `axis` must be 0 for a ragged tensor")
    kept = boolean_mask(tensor, mask)
    return kept.merge_dims(0, rank_of(mask) - 1) if rank_of(mask) > 1 else kept


def expand_dims(x: Any, axis: Any) -> Any:
    if not isinstance(x, RaggedTensor):
        return ops.expand_dims(x, axis)
    axis = positive_axis(axis, None if x.shape.rank is None else x.shape.rank + 1)
    if axis == 0:
        return partitioned(x, ops.stack([0, x.nrows()]), x.shape[0])
    if axis == 1:
        return RaggedTensor.from_uniform_row_length(x, 1, x.nrows(), validate=False)
    return x.with_values(expand_dims(x.values, axis - 1))


def get_item(x: Any, key: Any) -> Any:
    """`x[key]`. One element along a ragged axis can be had only from one row."""
    keys = list(key) if isinstance(key, (list, tuple)) else [key]
    if not isinstance(x, RaggedTensor):
        return x[tuple(keys)] if keys else x
    if ellipses := [i for i, each in enumerate(keys) if each is Ellipsis]:
        named = sum(each is not None and each is not Ellipsis for each in keys)
        if len(ellipses) > 1 or named > rank_of(x):
            raise IndexError(f"too many indices for a ragged tensor of shape {x.shape}")
        keys[ellipses[0] : ellipses[0] + 1] = [ALL] * (rank_of(x) - named)
    if not keys:
        return x
    first, *rest = keys
    if first is None:
        return expand_dims(get_item(x, rest), 0)
    if not isinstance(first, slice):
        return get_item(_row(x, first), rest)
    return _within_rows(x if _is_all(first) else take(x, up_to(x.nrows())[first]), rest)


def _is_all(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _integer(index: Any, dtype: Any) -> Tensor:
    if not isinstance(index, (Tensor, _core.VariableBase)) and not hasattr(index, "__tf_tensor__"):
        return _core.convert(min(max(operator.index(index), -dtype.max), dtype.max), dtype)
    index = _core.convert(index)
    if not index.dtype.is_integer or index.shape.rank:
        raise TypeError(f"an index of a ragged tensor must be an integer, but is {index!r}")
    return ops.cast(index, dtype)


def _row(x: RaggedTensor, index: Any) -> Any:
    index, count = _integer(index, x.row_splits.dtype), x.shape[0]
    known = _core.static_value(index)
    if known is not None and count is not None and not -count <= int(known) < count:
        raise IndexError(f"the row {int(known)} is out of range for {count} rows")
    start, stop, nested = x.row_starts()[index], x.row_limits()[index], []
    for splits in x.nested_row_splits[1:]:
        own = splits[start : stop + 1]
        start, stop = own[0], own[-1]
        nested.append(own - start)
    row = x._assemble([x.flat_values[start:stop], *nested], x._static[1:])
    if not nested and x._static[0] is not None:
        row.set_shape(x.shape[1:])
    return row


def _within_rows(x: RaggedTensor, keys: Sequence[Any]) -> Any:
    """`x[:, *keys]`."""
    if not keys:
        return x
    first, *rest = keys
    if first is None:
        return expand_dims(_within_rows(x, rest), 1)
    length, dtype = x._static[0], x.row_splits.dtype
    if not isinstance(first, slice):
        if length is None:
            raise ValueError(
                "Cannot index into an inner ragged dimension: some rows may lack that element. "
                "Use a slice, or index one row."
            )
        index = up_to(x.uniform_row_length)[first]  # type: ignore[arg-type]
        return get_item(take(x.values, x.row_starts() + index), [ALL, *rest])
    if not _is_all(first):
        step = _integer(1 if first.step is None else first.step, dtype)
        lengths, ascends = x.row_lengths(), ops.cast(step > 0, dtype)
        low, high = ascends - 1, lengths + (ascends - 1)

        def bound(given: Any, if_ascending: Tensor, otherwise: Tensor) -> Tensor:
            if given is None:
                return x.row_starts() + ops.where(step > 0, if_ascending, otherwise)
            given = _integer(given, dtype)
            place = given + lengths * ops.cast(given < 0, dtype)
            return x.row_starts() + ops.minimum(ops.maximum(place, low), high)

        splits, places = build.ragged_range(
            bound(first.start, low, high), bound(first.stop, high, low), step, dtype
        )
        bounds = first.start, first.stop, first.step
        is_known = length is not None and all(type(b) in (int, type(None)) for b in bounds)
        uniform = len(range(length)[first]) if is_known else None
        x = partitioned(take(x.values, places), splits, uniform)
    return x.with_values(get_item(x.values, [ALL, *rest])) if rest else x


class RaggedShape:
    """What `tf.shape` gives for a ragged tensor: the sizes of the axes that have one."""

    def __init__(self, x: RaggedTensor, dtype: Any) -> None:
        self._x, self._dtype = x, dtype

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if that is not known."""
        return self._x.shape.rank

    def _uniform(self, axis: Any) -> int:
        x, axis = self._x, positive_axis(axis, self.rank)
        if 0 < axis <= x.ragged_rank and x.shape[axis] is None:
            raise ValueError(f"the axis {axis} is ragged. Use `row_lengths` or `bounding_shape`.")
        return axis

    def __getitem__(self, key: Any) -> Tensor:
        if not isinstance(key, slice):
            return self._x.bounding_shape(self._uniform(key), out_type=self._dtype)
        given = key.start, key.stop, key.step
        known = [None if each is None else get_static_value(each) for each in given]
        if any(a is not None and b is None for a, b in zip(given, known, strict=True)):
            raise ValueError(f"a slice of a ragged tensor's shape must be constant, but is {key}")
        axes = [self._uniform(axis) for axis in range(rank_of(self._x))[slice(*known)]]
        return self._x.bounding_shape(_core.convert(axes, dtypes.int32), out_type=self._dtype)

    def __repr__(self) -> str:
        return f"<the shape {self._x.shape} of a ragged tensor>"
