"""Reductions of ragged tensors, and what else works along an axis."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._ops.ragged import rows
from tracefn._ops.ragged.rows import rank_of
from tracefn._values import dtypes
from tracefn._values.ragged import RaggedTensor, convert, partitioned, positive_axis
from tracefn._values.tensor import get_static_value


def by_segment(how: str, data: Any, ids: Any, count: Any, *options: Any) -> Any:
    """`unsorted_segment_<how>`. A row of the result is as long as the longest that went into it."""
    data, ids = convert(data), convert(ids)
    while rank_of(ids) > 1:
        data, ids = rows.as_ragged(data), rows.as_ragged(ids)
        rows.require_same_rows(data, ids)
        data, ids = data.values, ids.values
    if not isinstance(data, RaggedTensor):
        return getattr(build, f"unsorted_segment_{how}")(data, ids, count, *options)
    lengths = data.row_lengths()
    longest = ops.maximum(ops.unsorted_segment_max(lengths, ids, count), 0)
    splits = build.row_lengths_to_splits(longest)
    # The values of a row with a negative id get negative ids too, and so are dropped.
    starts = ops.gather(ops.concat([-1 - ops.reduce_sum(lengths)[None], splits], 0), _past(ids))
    places = build.ragged_range(starts, starts + lengths, 1, splits.dtype)[1]
    return partitioned(by_segment(how, data.values, places, splits[-1], *options), splits)


def _past(ids: Tensor) -> Tensor:
    return ops.maximum(ids + 1, 0)


def _axes(x: Any, axis: Any) -> list[int]:
    """The last comes first."""
    if axis is None:
        return list(range(rank_of(x)))[::-1]
    known = get_static_value(_core.convert(axis, None, dtypes.int64))
    if known is None:
        raise ValueError("the axes of a ragged tensor must be known while tracing")
    return sorted({positive_axis(each, x.shape.rank) for each in np.ravel(known)}, reverse=True)


def _along(how: str, x: Any, axis: int, *options: Any) -> Any:
    if not isinstance(x, RaggedTensor):
        return getattr(build, f"reduce_{how}")(x, axis, False, *options)
    if axis == 0:
        return by_segment(how, x, ops.zeros_like(x.row_starts()), 1, *options)[0]
    if axis == 1:
        return by_segment(how, x.values, x.value_rowids(), x.nrows(), *options)
    return x.with_values(_along(how, x.values, axis - 1, *options))


def reduce(how: str, x: Any, axis: Any, keepdims: Any, *options: Any) -> Any:
    """`reduce_<how>`, for one that has an `unsorted_segment_<how>`."""
    if axis is None:
        result = getattr(build, f"reduce_{how}")(x.flat_values, None, False, *options)
    else:
        result = functools.reduce(lambda x, at: _along(how, x, at, *options), _axes(x, axis), x)
    return functools.reduce(rows.expand_dims, _axes(x, axis)[::-1] if keepdims else (), result)


def reduce_all(x: RaggedTensor, axis: Any, keepdims: Any) -> Any:
    return ~reduce_any(~x, axis, keepdims)  # type: ignore[operator]


def reduce_any(x: RaggedTensor, axis: Any, keepdims: Any) -> Any:
    return reduce("max", ops.cast(convert(x, dtypes.bool_), dtypes.int32), axis, keepdims) > 0


def reduce_join(x: RaggedTensor, axis: Any, keepdims: Any, separator: Any) -> Any:
    return reduce("join", x, axis, keepdims, separator)


def count_nonzero(x: RaggedTensor, axis: Any, keepdims: Any, dtype: Any) -> Any:
    return reduce("sum", ops.cast(x != ops.zeros([], x.dtype), dtype), axis, keepdims)


def _widened(x: Any) -> Any:
    """In a dtype that can count its elements, and hold their sum."""
    is_wide = x.dtype.is_complex or x.dtype in (dtypes.float32, dtypes.float64)
    return x if is_wide else ops.cast(x, dtypes.float64)


def _like(result: Any, x: RaggedTensor) -> Any:
    return ops.cast(result, x.dtype) if x.dtype.is_floating else result


def reduce_mean(x: RaggedTensor, axis: Any, keepdims: Any) -> Any:
    wide = _widened(x)
    total, count = (reduce("sum", each, axis, keepdims) for each in (wide, ops.ones_like(wide)))
    return _like(total / count, x)


def reduce_variance(x: Any, axis: Any, keepdims: Any) -> Any:
    if x.dtype.is_complex:
        return sum(reduce_variance(part(x), axis, keepdims) for part in (ops.real, ops.imag))
    # Rows that are reduced together differ in length, so their mean cannot be broadcast back.
    wide: Any = ops.cast(x, dtypes.float64)
    variance = reduce_mean(wide * wide, axis, keepdims) - reduce_mean(wide, axis, keepdims) ** 2
    return _like(ops.where(variance < 0, ops.zeros_like(variance), variance), x)


def reduce_std(x: RaggedTensor, axis: Any, keepdims: Any) -> Any:
    return ops.sqrt(reduce_variance(x, axis, keepdims))


def segment_mean(power: float, data: Any, ids: Any, count: Any) -> Any:
    """The sum of each segment, over its size to that power."""
    data = convert(data)
    total, size = (by_segment("sum", each, ids, count) for each in (data, ops.ones_like(data)))
    size = ops.maximum(size, 1)
    return total / (size if power == 1 else size**power)


def _through_dense(function: Any, x: Any, axis: Any, padding: Any) -> Any:
    """`function(dense, axis)`, for one to which `padding` at the end of the axis means nothing."""
    axis = positive_axis(axis, x.shape.rank)
    if axis > x.ragged_rank:
        return x.with_flat_values(function(x.flat_values, axis - x.ragged_rank))
    if axis > 1:
        return x.with_values(_through_dense(function, x.values, axis - 1, padding))
    places = x.with_flat_values(x.nested_value_rowids()[-1]).to_sparse().indices
    return x.with_flat_values(ops.gather_nd(function(x.to_tensor(padding), axis), places))


def cumsum(x: RaggedTensor, axis: Any, exclusive: Any, reverse: Any) -> Any:
    return _through_dense(lambda x, axis: ops.cumsum(x, axis, exclusive, reverse), x, axis, 0)


def cumprod(x: RaggedTensor, axis: Any, exclusive: Any, reverse: Any) -> Any:
    return _through_dense(lambda x, axis: ops.cumprod(x, axis, exclusive, reverse), x, axis, 1)


def softmax(x: RaggedTensor, axis: Any) -> Any:
    return _through_dense(ops.softmax, x, axis, x.dtype.min)


def log_softmax(x: RaggedTensor, axis: Any) -> Any:
    return _through_dense(ops.log_softmax, x, axis, x.dtype.min)


def bincount(
    arr: Any, weights: Any, minlength: Any, maxlength: Any, dtype: Any, axis: Any, binary: Any
) -> Tensor:
    if weights is not None:
        arr, weights = rows.as_ragged(convert(arr)), rows.as_ragged(convert(weights))
        rows.require_same_rows(arr, weights)
        weights = weights.flat_values
    whole = build.bincount(arr.flat_values, weights, minlength, maxlength, dtype, axis, binary)
    if axis != -1:
        return whole
    arr.shape.with_rank(2)
    weights = ops.zeros([0], dtype) if weights is None else weights
    return build.ragged_bincount(arr.row_splits, arr.values, ops.size(whole), weights, binary)


def matmul(a: Any, b: Any, *options: Any) -> Any:
    """Of rows whose vectors all have one size, with one matrix or with one for each row."""
    a, b = convert(a), convert(b)
    transposes_a = options[0] or options[2]
    if isinstance(a, RaggedTensor) and isinstance(b, Tensor) and not transposes_a:
        if rank_of(a.flat_values) > 1 and rank_of(b) == 2:
            return a.with_flat_values(build.matmul(a.flat_values, b, *options))
        if a.ragged_rank == 1 and rank_of(a) == rank_of(b) == 3:
            rows.require(a.nrows(dtypes.int32) == ops.shape(b)[0], "each row needs one matrix")
            each = ops.gather(b, a.value_rowids())
            return a.with_values(build.matmul(a.values[:, None], each, *options)[:, 0])
    raise ValueError(
        f"matmul: of ragged tensors it takes only `a`, with a dense last axis, but the shapes are "
        f"{a.shape} and {b.shape}. Use `to_tensor()`."
    )
