"""Makes ragged tensors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._ops.ragged import rows
from tracefn._values import dtypes, nests
from tracefn._values.ragged import RaggedTensor, partitioned
from tracefn._values.tensor import is_tensor


def _is_row(item: Any) -> bool:
    if isinstance(item, (np.ndarray, Tensor)):
        return item.ndim != 0
    return isinstance(item, (list, tuple))


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int] | None = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """A ragged tensor of nested lists, tuples or arrays. If no axis is ragged, a dense tensor.

    All axes but the first are ragged, unless `ragged_rank` or `inner_shape` says otherwise.
    """
    if isinstance(pylist, RaggedTensor):
        raise TypeError("`pylist` is a RaggedTensor already")
    levels = [[pylist]]  # All the items at each depth.
    while levels[-1] and (are_rows := set(map(_is_row, levels[-1]))) != {False}:
        if False in are_rows:
            raise ValueError("all scalar values must have the same nesting depth")
        if len(levels) > 64:
            raise ValueError("a tensor has at most 64 axes, but the lists are nested deeper")
        levels.append(list(itertools.chain.from_iterable(levels[-1])))
    rank, scalars = len(levels) - 1, levels[-1]
    if ragged_rank is None:
        ragged_rank = max(rank - 1 - len(inner_shape or ()), 0)
    if ragged_rank < 0 or (scalars and ragged_rank > max(rank - 1, 0)):
        raise ValueError(f"lists of depth {rank} cannot have a `ragged_rank` of {ragged_rank}")
    levels += [[]] * (ragged_rank + 2 - len(levels))
    inner = [set(map(len, level)) for level in levels[ragged_rank + 1 : -1]]
    if any(len(sizes) > 1 for sizes in inner):
        raise ValueError(f"the inner values differ in shape, beyond `ragged_rank={ragged_rank}`")
    found = [sizes.pop() for sizes in inner]
    shape = found if inner_shape is None else list(inner_shape)
    if found != shape[: None if scalars else len(found)]:
        raise ValueError(f"the inner values have the shape {found}, not the `inner_shape` {shape}")
    values: Any = _core.convert(scalars, dtype)
    values = ops.reshape(values, [len(levels[ragged_rank + 1]), *shape] if rank else [])
    for level in levels[ragged_rank:0:-1]:
        splits = list(itertools.accumulate(map(len, level), initial=0))
        values = RaggedTensor.from_row_splits(
            values, _core.convert(splits, row_splits_dtype), validate=False
        )
    return values


def range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> RaggedTensor:
    """Row `i` is `tf.range(starts[i], limits[i], deltas[i])`. A scalar serves for all rows.

    tf.ragged.range([2, 0, 1])  # [[0, 1], [], [0]]
    """
    given = (0, starts, deltas) if limits is None else (starts, limits, deltas)
    bounds = [_core.convert(each, None if is_tensor(each) else dtype) for each in given]
    widths = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]
    if any(each.dtype not in widths for each in bounds):
        raise TypeError(f"a ragged range takes {widths}, not {[each.dtype for each in bounds]}")
    dtype = dtype or max((each.dtype for each in bounds), key=widths.index)
    splits, values = build.ragged_range(*(ops.cast(x, dtype) for x in bounds), row_splits_dtype)
    return partitioned(values, splits)


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with the `flat_values` in place of each ragged tensor, and gives its result their
    rows. Those must be the same for all.
    """
    found: list[Any] = []

    def flat(leaf: Any) -> Any:
        if not isinstance(leaf, RaggedTensor):
            return leaf
        found.append(leaf)
        return leaf.flat_values

    flat_args, flat_kwargs = nests.map_leaves(flat, (args, kwargs))
    if not found:
        return op(*args, **kwargs)
    for other in found[1:]:
        first = found[0]
        if other.ragged_rank != first.ragged_rank:
            raise ValueError("all ragged inputs must have the same `ragged_rank`")
        while isinstance(first, RaggedTensor):
            rows.require_same_rows(first, other)
            first, other = first.values, other.values
    return found[0].with_flat_values(op(*flat_args, **flat_kwargs))
