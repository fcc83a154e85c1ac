"""Element-wise functions of tensors of which some are ragged."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._ops.ragged import layout, rows
from tracefn._ops.ragged.rows import ragged_rank, rank_of
from tracefn._values import dtypes
from tracefn._values.ragged import RaggedTensor, count_rows, partitioned, row_ids
from tracefn._values.shape import TensorShape, broadcast_static_shape

MISMATCH = "Unable to broadcast: rows have the lengths"


def elementwise(function: Callable[..., Any], *operands: Any) -> RaggedTensor:
    """`function` of the operands' elements. A ragged axis has no size 1, and so never stretches."""
    arguments = list(operands)
    # Python's scalars stay as they are, for the function to give them a dtype.
    places = [i for i, x in enumerate(operands) if not isinstance(x, (int, float, str, bytes))]
    pattern, flat = _aligned(layout.converted(operands[i] for i in places))
    for place, values in zip(places, flat, strict=True):
        arguments[place] = values
    return pattern.with_flat_values(function(*arguments))


def _aligned(operands: Sequence[Any]) -> tuple[RaggedTensor, list[Tensor]]:
    """A tensor with the rows of the result, and for each operand values that fit its flat ones."""
    first = next(each for each in operands if isinstance(each, RaggedTensor))

    def fits(x: Any) -> bool:
        if x is first or x.shape.rank == 0:
            return True
        if not isinstance(x, RaggedTensor):
            return rank_of(x) < rank_of(first.flat_values)
        has_rows = list(map(id, x.nested_row_splits)) == list(map(id, first.nested_row_splits))
        return has_rows and x.shape.rank == first.shape.rank

    if all(map(fits, operands)):
        return first, [each.flat_values if ragged_rank(each) else each for each in operands]
    rank = max(map(rank_of, operands))
    operands = [_with_rank(each, rank) for each in operands]
    depth = max(map(ragged_rank, operands))
    dtype = first.row_splits.dtype
    # With one more axis in front, the first axis is like the others: the rows of one row.
    levels = [_as_one_row(rows.as_ragged(each, depth)) for each in operands]
    sources = [ops.zeros([1], dtypes.int64)] * len(operands)
    result = []
    for axis in range(depth + 1):
        sizes = [
            _row_size(level, operand, axis) for level, operand in zip(levels, operands, strict=True)
        ]
        splits, sources = _broadcast_rows(levels, sizes, sources)
        known = [TensorShape([each.shape[1]]) for each in levels]
        is_uniform = all(size is not None for size in sizes)
        length = functools.reduce(broadcast_static_shape, known)[0] if is_uniform else None
        result.append((ops.cast(splits, dtype), length))
        levels = [each.values for each in levels]
    flat = [ops.gather(*each) for each in zip(levels, sources, strict=True)]
    if (count := result[0][1]) is not None:
        result[1][0].set_shape([count + 1])
    pattern: Any = flat[0]
    for splits, length in reversed(result[1:]):
        pattern = partitioned(pattern, splits, length)
    return pattern, flat


def _with_rank(x: Any, rank: int) -> Any:
    while rank_of(x) < rank:
        x = rows.expand_dims(x, 0)
    return x


def _as_one_row(x: RaggedTensor) -> RaggedTensor:
    return rows.expand_dims(x.with_row_splits_dtype(dtypes.int64), 0)


def _row_size(level: RaggedTensor, operand: Any, axis: int) -> Tensor | None:
    """The size of an operand along `axis`, whose rows `level` has; or None if it is ragged."""
    if axis == 0:
        return count_rows(operand)
    if axis <= ragged_rank(operand):
        return level.uniform_row_length
    dense = operand.flat_values if ragged_rank(operand) else operand
    return ops.shape(dense, dtypes.int64)[axis - ragged_rank(operand)]


def _broadcast_rows(
    levels: Sequence[RaggedTensor], sizes: Sequence[Tensor | None], sources: Sequence[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """Broadcasts along one axis.

    `sources` has, for each operand, its row for each row of the result. Returns the result's row
    splits, and the sources of its values.
    """
    own = [ops.gather(x.row_lengths(), at) for x, at in zip(levels, sources, strict=True)]
    stretches = [False if size is None else size == 1 for size in sizes]
    lengths = own[0]
    for each, is_stretched in zip(own, stretches, strict=True):
        lengths = ops.where(is_stretched, lengths, each)
    for each, is_stretched in zip(own, stretches, strict=True):
        message = MISMATCH, each, "and", lengths
        rows.require((each == lengths) | is_stretched, *message)
    splits, columns = build.ragged_range(ops.zeros_like(lengths), lengths, 1, dtypes.int64)
    ids = row_ids(splits)
    return splits, [
        ops.gather(ops.gather(x.row_starts(), at), ids) + ops.where(is_stretched, 0, columns)
        for x, at, is_stretched in zip(levels, sources, stretches, strict=True)
    ]
