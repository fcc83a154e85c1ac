"""Joins, repeats and divides ragged tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tracefn import _core
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._ops.ragged import rows
from tracefn._ops.ragged.rows import ALL, as_ragged, ragged_rank, rank_of, take, up_to
from tracefn._values import dtypes
from tracefn._values.ragged import RaggedTensor, convert, count_rows, partitioned, positive_axis
from tracefn._values.tensor import get_static_value, is_tensor


def converted(values: Iterable[Any]) -> list[Any]:
    """Those that are no tensors take the dtype of the first that is."""
    values = list(values)
    hint = next((each.dtype for each in values if is_tensor(each)), None)
    return [convert(each, None, hint) for each in values]


def concat(values: Any, axis: Any) -> Any:
    parts = converted(values)
    depth = max(map(ragged_rank, parts))
    if depth == 0:
        return ops.concat(parts, axis)
    ranks = {each.shape.rank for each in parts} - {None}
    if len(ranks) > 1:
        raise ValueError(f"cannot join tensors of the shapes {[each.shape for each in parts]}")
    axis = positive_axis(axis, min(ranks, default=None))
    parts = [as_ragged(each, depth) for each in parts]
    if len({each.row_splits.dtype for each in parts}) > 1:
        parts = [each.with_row_splits_dtype(dtypes.int64) for each in parts]
    first = parts[0]
    if axis > 1:
        for each in parts[1:]:
            rows.require_same_rows(first, each)
        return first.with_values(concat([each.values for each in parts], axis - 1))
    lengths = ops.concat([each.row_lengths() for each in parts], 0)
    uniform = [each.shape[1] for each in parts]
    joined = partitioned(
        concat([each.values for each in parts], 0),
        build.row_lengths_to_splits(lengths),
        uniform[0] if len(set(uniform)) == 1 else None,
    )
    if axis == 0:
        return joined
    counts = ops.stack([each.nrows() for each in parts])
    rows.require(
        counts == counts[0], "rows can be joined only if there are as many of each:", counts
    )
    order = ops.transpose(ops.reshape(up_to(joined.nrows()), [len(parts), -1]))
    mixed = take(joined, ops.reshape(order, [-1]))
    total = None if None in uniform else sum(uniform)
    return partitioned(mixed.values, mixed.row_splits[:: len(parts)], total)


def stack(values: Any, axis: Any = 0, name: str | None = None) -> Any:
    """Joins tensors, which may differ in their sizes, along a new axis.

    tf.ragged.stack([[1, 2], [3]])  # [[1, 2], [3]]
    """
    parts = converted(values if isinstance(values, (list, tuple)) else [values])
    if not parts:
        raise ValueError("stack needs at least one tensor")
    rank = rank_of(parts[0])
    axis = positive_axis(axis, rank + 1)
    if rank == 0 or (rank == 1 and axis == 1):
        return ops.stack(parts, axis)
    if rank == 1:
        lengths = ops.stack([count_rows(each, dtypes.int32) for each in parts])
        return RaggedTensor.from_row_lengths(ops.concat(parts, 0), lengths, validate=False)
    return concat([rows.expand_dims(as_ragged(each), axis) for each in parts], axis)


def squeeze(x: Any, axes: Any) -> Any:
    axes = [axes] if isinstance(axes, int) else list(axes)
    if not axes:
        raise ValueError("squeeze needs an `axis` for a ragged tensor")
    for axis in sorted({positive_axis(each, x.shape.rank) for each in axes}, reverse=True):
        x = _squeezed(x, axis)
    return x


def _squeezed(x: Any, axis: int) -> Any:
    if not isinstance(x, RaggedTensor):
        return ops.squeeze(x, [axis])
    if axis > 1:
        return x.with_values(_squeezed(x.values, axis - 1))
    rows.require(x.row_lengths(axis) == 1, "only an axis of size 1 can be squeezed")
    return x.values


def tile(x: Any, multiples: Any) -> Any:
    if not isinstance(x, RaggedTensor):
        return ops.tile(x, multiples)
    counts = ops.cast(multiples, x.row_splits.dtype)
    counts.shape.assert_is_compatible_with([x.shape.rank])
    x = x.with_values(tile(x.values, ops.concat([[1], counts[2:]], 0)))
    repeated = take(x, ops.repeat(up_to(x.nrows()), counts[1]))
    length, times = x.shape[1], get_static_value(counts[1])
    uniform = None if length is None or times is None else length * times
    x = partitioned(repeated.values, x.row_splits * counts[1], uniform)
    return take(x, ops.tile(up_to(x.nrows()), counts[:1]))


def reverse(x: RaggedTensor, axes: Any) -> Any:
    known = get_static_value(_core.convert(axes))
    if known is None or known.ndim != 1:
        raise ValueError(f"the axes of a ragged tensor must be a constant vector, not {axes!r}")
    backward = {positive_axis(each, rank_of(x)) for each in known}
    keys = [slice(None, None, -1) if axis in backward else ALL for axis in range(rank_of(x))]
    return rows.get_item(x, keys)


def split(x: RaggedTensor, count: int, axis: Any) -> list[Any]:
    size = rows.RaggedShape(x, dtypes.int64)[axis]
    rows.require(size % count == 0, "cannot split an axis of size", size, "into", count)
    return split_sizes(x, ops.fill([count], size // count), axis, count)


def split_sizes(x: RaggedTensor, sizes: Any, axis: Any, num: int | None) -> list[Any]:
    axis, sizes = positive_axis(axis, x.shape.rank), ops.cast(sizes, dtypes.int64)
    total = rows.RaggedShape(x, dtypes.int64)[axis]
    sizes = ops.where(sizes == -1, total - ops.reduce_sum(sizes) - 1, sizes)
    splits = build.row_lengths_to_splits(sizes)
    build.check_row_splits(splits, total)
    bounds = zip(ops.unstack(splits[:-1], num), ops.unstack(splits[1:], num), strict=True)
    return [rows.get_item(x, [ALL] * axis + [slice(*each)]) for each in bounds]


def stack_dynamic_partitions(
    data: Any, partitions: Any, num_partitions: Any, name: str | None = None
) -> RaggedTensor:
    """Row `i` has the slices of `data` for which `partitions` is `i`, in their order.

    tf.ragged.stack_dynamic_partitions([7, 8, 9], [2, 0, 2], 3)  # [[8], [], [7, 9]]
    """
    data, partitions = convert(data), convert(partitions)
    if rank_of(partitions) == 0:
        data, partitions = rows.expand_dims(data, 0), partitions[None]
    while rank_of(partitions) > 1:
        data, partitions = as_ragged(data), as_ragged(partitions)
        rows.require_same_rows(data, partitions)
        data, partitions = data.values, partitions.values
    rows.require(count_rows(data) == count_rows(partitions), "each slice needs one partition")
    order = ops.argsort(partitions, stable=True)
    ids = ops.gather(partitions, order)
    return RaggedTensor.from_value_rowids(take(data, order), ids, num_partitions)


def dynamic_partition(data: Any, partitions: Any, count: int) -> list[Any]:
    stacked = stack_dynamic_partitions(data, partitions, count)
    return [rows.get_item(stacked, row) for row in range(count)]
