"""A tensor whose rows differ in length."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from tracefn import _core
from tracefn._core import Tensor
from tracefn._values import composites, dtypes
from tracefn._values.builders import build
from tracefn._values.ragged_spec import RaggedParts, index_dtype
from tracefn._values.ragged_spec import RaggedTensorSpec as RaggedTensorSpec
from tracefn._values.shape import TensorShape
from tracefn._values.sparse import SparseTensor
from tracefn._values.tensor import get_static_value, refuse_symbolic


class RaggedTensor(RaggedParts, composites.CompositeTensor):
    """A tensor whose row `i` is `values[row_splits[i]:row_splits[i + 1]]`.

    Make one with `tf.ragged.constant`, or with a method whose name starts with `from_`. Those
    check their arguments, unless `validate` is false.
    """

    # Indexing and the operators are set by _ops/dispatch.py.
    __getitem__: Callable[..., Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise ValueError(
            "make a RaggedTensor with tf.ragged.constant, or with a method such as "
            "RaggedTensor.from_row_lengths"
        )

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""
        values, splits = _with_partition(values, row_splits, "row_splits")
        if validate:
            build.check_row_splits(splits, count_rows(values, splits.dtype))
        return partitioned(values, splits)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` has the next `row_lengths[i]` of `values`."""
        values, lengths = _with_partition(values, row_lengths, "row_lengths")
        return cls.from_row_splits(values, build.row_lengths_to_splits(lengths), name, validate)

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` starts at `values[row_starts[i]]`, and ends where the next starts."""
        values, starts = _with_partition(values, row_starts, "row_starts")
        splits = build.concat([starts, [count_rows(values, starts.dtype)]], 0)
        return cls.from_row_splits(values, splits, name, validate)

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` ends before `values[row_limits[i]]`, where the next starts."""
        values, limits = _with_partition(values, row_limits, "row_limits")
        return cls.from_row_splits(values, build.concat([[0], limits], 0), name, validate)

    @classmethod
    def from_value_rowids(
        cls,
        values: Any,
        value_rowids: Any,
        nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """`values[i]` is in the row `value_rowids[i]`. Those must not decrease."""
        values, ids = _with_partition(values, value_rowids, "value_rowids")
        if validate:
            build.check_row_ids(ids, count_rows(values, ids.dtype), nrows)
        splits = build.segment_ids_to_row_splits(ids, nrows, ids.dtype)
        return partitioned(values, _of_rows(splits, get_static_value(nrows)))

    @classmethod
    def from_uniform_row_length(
        cls,
        values: Any,
        uniform_row_length: Any,
        nrows: Any = None,
        validate: bool = True,
        name: str | None = None,
    ) -> RaggedTensor:
        """Each row has the next `uniform_row_length` of `values`."""
        values, length = _with_partition(values, uniform_row_length, "uniform_row_length", rank=0)
        count = count_rows(values, length.dtype)
        known = get_static_value(length)
        if nrows is None and known is not None and values.shape[0] is not None:
            nrows = values.shape[0] // max(known, 1)
        elif nrows is None:
            nrows = count // build.maximum(length, 1)
        splits = build.range(0, build.cast(nrows, length.dtype) + 1, 1, length.dtype) * length
        if validate:
            build.check_row_splits(splits, count)
        return partitioned(values, _of_rows(splits, get_static_value(nrows)), known)

    @classmethod
    def from_nested_row_splits(
        cls,
        flat_values: Any,
        nested_row_splits: Any,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """As `from_row_splits` for each axis, outermost first."""
        make = functools.partial(cls.from_row_splits, validate=validate)
        return functools.reduce(make, _innermost_first(nested_row_splits), convert(flat_values))

    @classmethod
    def from_nested_row_lengths(
        cls,
        flat_values: Any,
        nested_row_lengths: Any,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """As `from_row_lengths` for each axis, outermost first."""
        make = functools.partial(cls.from_row_lengths, validate=validate)
        return functools.reduce(make, _innermost_first(nested_row_lengths), convert(flat_values))

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Any,
        nested_nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """As `from_value_rowids` for each axis, outermost first."""
        levels = _innermost_first(nested_value_rowids)
        counts = [None] * len(levels) if nested_nrows is None else _innermost_first(nested_nrows)
        if len(counts) != len(levels):
            raise ValueError("`nested_nrows` must have the length of `nested_value_rowids`")
        result = convert(flat_values)
        for ids, nrows in zip(levels, counts, strict=True):
            result = cls.from_value_rowids(result, ids, nrows, name, validate)
        return result

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> RaggedTensor:
        """The rows of a dense tensor, cut to `lengths`, or without the `padding` at their ends.

        Either applies to the innermost ragged axis, unless `lengths` has a vector for each.
        """
        if lengths is not None and padding is not None:
            raise ValueError("from_tensor takes `lengths` or `padding`, but not both")
        if not isinstance(ragged_rank, int) or ragged_rank < 1:
            raise ValueError(f"`ragged_rank` must be a positive int, but is {ragged_rank!r}")
        levels = [None] * (ragged_rank - 1) + [lengths]
        if isinstance(lengths, (list, tuple)) and lengths and _core.convert(lengths[0]).ndim:
            if ragged_rank not in (1, len(lengths)):
                raise ValueError(f"`lengths` has {len(lengths)} vectors for {ragged_rank} axes")
            levels = list(lengths)
        values = _core.convert(tensor)
        values.shape.with_rank_at_least(len(levels) + 1)
        nested, uniform = [], []
        for depth, level in enumerate(levels, 1):
            if padding is not None and depth == len(levels):
                level = build.unpadded_lengths(values, padding)
            uniform.append(values.shape[1] if level is None else None)
            before = values.shape
            values, splits = build.cut_rows(values, level, row_splits_dtype)
            nested.append(_of_rows(splits, before[0]))
            if before.rank is not None:
                values.set_shape(
                    [before[:2].num_elements() if level is None else None] + before[2:]
                )
        return cls._assemble([values, *nested], TensorShape(uniform))

    @classmethod
    def from_sparse(
        cls, st_input: SparseTensor, name: str | None = None, row_splits_dtype: Any = dtypes.int64
    ) -> RaggedTensor:
        """The rows of a sparse matrix, each of which must list its first columns, in order."""
        if not isinstance(st_input, SparseTensor):
            raise TypeError(f"from_sparse needs a SparseTensor, but got {st_input!r}")
        st_input.shape.with_rank(2)
        splits = build.sparse_row_splits(st_input.indices, st_input.dense_shape)
        return partitioned(st_input.values, build.cast(splits, row_splits_dtype))

    @property
    def values(self) -> Any:
        """All rows, joined. They are ragged too if `ragged_rank` is above 1."""
        flat, _, *inner = self._parts
        return self._assemble([flat, *inner], self._static[1:]) if inner else flat

    @property
    def flat_values(self) -> Tensor:
        """The dense tensor that holds the elements."""
        return self._parts[0]

    @property
    def row_splits(self) -> Tensor:
        """Where each row starts in `values`, and then where the last ends."""
        return self._parts[1]

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The `row_splits` of each ragged axis, outermost first."""
        return self._parts[1:]

    @property
    def uniform_row_length(self) -> Tensor | None:
        """The length of all rows if they are known to have one, else None."""
        length = self._static[0]
        return None if length is None else _core.convert(length, self.row_splits.dtype)

    def nrows(self, out_type: Any = None, name: str | None = None) -> Tensor:
        """The number of rows."""
        dtype, known = out_type or self.row_splits.dtype, self.shape[0]
        return (
            build.size(self.row_splits, dtype) - 1 if known is None else _core.convert(known, dtype)
        )

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row starts in `values`."""
        return self.row_splits[:-1]

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends in `values`."""
        return self.row_splits[1:]

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The sizes along `axis`, in the shape of the axes before it."""
        axis = positive_axis(axis, self.shape.rank)
        if axis < 2:
            return self.row_limits() - self.row_starts() if axis else self.nrows()
        if self.ragged_rank > 1:
            return self.with_values(self.values.row_lengths(axis - 1))
        sizes = build.shape(self.values, self.row_splits.dtype)
        return self.with_values(build.fill(sizes[: axis - 1], sizes[axis - 1]))

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        """The lengths of the rows of each ragged axis, outermost first."""
        return tuple(splits[1:] - splits[:-1] for splits in self.nested_row_splits)

    def value_rowids(self, name: str | None = None) -> Tensor:
        """For each of `values`, the number of its row."""
        return row_ids(self.row_splits)

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        """The `value_rowids` of each ragged axis, outermost first."""
        return tuple(map(row_ids, self.nested_row_splits))

    def bounding_shape(
        self, axis: Any = None, name: str | None = None, out_type: Any = None
    ) -> Tensor:
        """The shape of the smallest dense tensor that holds it, or its sizes along `axis`."""
        widths = [
            build.maximum(build.reduce_max(lengths, None, False), 0) if known is None else known
            for lengths, known in zip(self.nested_row_lengths(), self._static, strict=True)
        ]
        inner = build.shape(self.flat_values, self.row_splits.dtype)[1:]
        sizes = build.concat([[self.nrows(), *widths], inner], 0)
        sizes = build.cast(sizes, out_type or sizes.dtype)
        if axis is None:
            return sizes
        return sizes[axis] if isinstance(axis, int) else build.gather(sizes, axis, 0, 0)

    def with_values(self, new_values: Any) -> RaggedTensor:
        """The same rows, of other values."""
        values = convert(new_values)
        values.shape.with_rank_at_least(1)
        if isinstance(values, Tensor) and self.ragged_rank == 1:
            self.flat_values.shape[:1].assert_is_compatible_with(values.shape[:1])
        return partitioned(values, self.row_splits, self._static[0])

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        """The same rows along each ragged axis, of other flat values."""
        is_last = self.ragged_rank == 1
        return self.with_values(new_values if is_last else self.values.with_flat_values(new_values))

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        """The same, with row splits of int32 or int64."""
        dtype = index_dtype(dtype)
        if dtype is self.row_splits.dtype:
            return self
        splits = [build.cast(each, dtype) for each in self.nested_row_splits]
        return self._with_components([self.flat_values, *splits])

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """Joins the axes from `outer_axis` to `inner_axis` into one, in row-major order."""
        outer, inner = (positive_axis(each, self.shape.rank) for each in (outer_axis, inner_axis))
        if outer > inner:
            raise ValueError(f"`outer_axis` is {outer_axis}, after the `inner_axis` {inner_axis}")
        return _merged(self, outer, inner)

    def to_tensor(
        self, default_value: Any = None, name: str | None = None, shape: Any = None
    ) -> Tensor:
        """A dense tensor, padded with `default_value`. A size in `shape` pads or cuts its axis."""
        if not isinstance(shape, Tensor):
            sizes = self.shape if shape is None else shape
            if isinstance(sizes, TensorShape) and sizes.rank is None:
                shape = -1
            else:
                own = self.shape.with_rank(len(sizes))
                sizes = [a if b is None else b for a, b in zip(own, sizes, strict=True)]
                shape = [-1 if size is None else size for size in sizes]
        shape = _core.convert(shape, None, self.row_splits.dtype)
        if default_value is not None:
            default_value = _core.convert(default_value, self.dtype)
        return build.ragged_to_tensor(self.flat_values, self._parts[1:], default_value, shape)

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """A sparse tensor that lists every element."""
        return SparseTensor(*build.ragged_to_sparse(self.flat_values, self.nested_row_splits))

    def _rows(self, values: Any, join: Callable[[list[Any]], Any]) -> Any:
        for splits in reversed(self.nested_row_splits):
            bounds = itertools.pairwise(splits.numpy().tolist())
            values = join([values[start:stop] for start, stop in bounds])
        return values

    def to_list(self) -> list[Any]:
        """Nested Python lists."""
        return self._rows(self.flat_values.numpy().tolist(), list)

    def numpy(self) -> Any:
        """An array. Where rows differ in length, it is one of objects, which are the rows."""
        flat = self.flat_values.numpy()

        def join(rows: list[Any]) -> Any:
            if len({row.shape for row in rows}) == 1:
                return np.stack(rows)
            result = np.empty(len(rows), object) if rows else flat[:0, None][:, :0]
            for index, row in enumerate(rows):
                result[index] = row
            return result

        return self._rows(flat, join)

    def _map(self, function: Any) -> RaggedTensor:
        return self.with_flat_values(function(self.flat_values))

    def __iter__(self) -> Iterator[Any]:
        count = self.shape[0]
        if count is None:
            refuse_symbolic(self.row_splits, "iter")
        return (self[row] for row in range(count))

    def __bool__(self) -> NoReturn:
        raise TypeError("a RaggedTensor cannot be used as a bool. Use tf.reduce_any or reduce_all.")

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> NoReturn:
        raise composites.NotDenseError(
            "a RaggedTensor cannot be used as a dense tensor. Use its `to_tensor()`, or "
            "tf.ragged.map_flat_values to work on its values."
        )

    def __repr__(self) -> str:
        if not all(isinstance(x, Tensor) and not _core.is_symbolic(x) for x in self._parts):
            return f"tf.RaggedTensor(values={self.values!s}, row_splits={self.row_splits!s})"
        return f"<tf.RaggedTensor {_text(self.to_list(), self.flat_values.shape.num_elements())}>"


def _text(rows: Any, count: Any) -> str:
    """As NumPy does, it shows only the ends of each axis if there are many elements in all."""
    if not isinstance(rows, list):
        return f"{rows:.8}" if isinstance(rows, float) else repr(rows)
    options = np.get_printoptions()
    edge = options["edgeitems"]
    if count > options["threshold"] and len(rows) > 2 * edge:
        return f"{_text(rows[:edge], count)[:-1]}, ..., {_text(rows[-edge:], count)[1:]}"
    return f"[{', '.join(_text(row, count) for row in rows)}]"


composites.register("ragged tensor", RaggedTensor, RaggedTensorSpec)


def convert(value: Any, dtype: Any = None, hint: Any = None) -> Any:
    """A ragged tensor as it is, and anything else as a tensor."""
    if not isinstance(value, RaggedTensor):
        return _core.convert(value, dtype, hint)
    _core.convert(value.flat_values, dtype)
    return value


def partitioned(values: Any, splits: Tensor, uniform: Any = None) -> RaggedTensor:
    """As `from_row_splits`, of tensors that are known to fit. All rows have the length `uniform`."""
    if not isinstance(values, RaggedTensor):
        return RaggedTensor._assemble([values, splits], TensorShape([uniform]))
    flat, *inner = values.with_row_splits_dtype(splits.dtype)._parts
    return RaggedTensor._assemble([flat, splits, *inner], [uniform] + values._static)


def count_rows(value: Any, dtype: Any = dtypes.int64) -> Tensor:
    """The size of the first axis of a ragged or a dense tensor."""
    return value.nrows(dtype) if isinstance(value, RaggedTensor) else build.shape(value, dtype)[0]


def row_ids(splits: Tensor) -> Tensor:
    """For each value, the number of its row."""
    return build.row_splits_to_segment_ids(splits, splits.dtype)


def positive_axis(axis: Any, rank: int | None) -> int:
    """`axis`, counted from the first."""
    known = get_static_value(axis)
    if known is None or np.ndim(known) != 0:
        raise ValueError(f"an axis of a ragged tensor must be a constant integer, but is {axis!r}")
    axis = known.__index__()
    if rank is None and axis < 0:
        raise ValueError(f"the axis {axis} counts from the end, but the rank is not known")
    if rank is not None and not -rank <= axis < rank:
        raise ValueError(f"the axis {axis} is out of range for a tensor of rank {rank}")
    return axis if axis >= 0 else axis + rank


def _of_rows(splits: Tensor, count: Any) -> Tensor:
    """`splits`, known to be those of `count` rows unless that is None."""
    if count is not None:
        splits.set_shape([count + 1])
    return splits


def _merged(value: Any, outer: int, inner: int) -> Any:
    if outer == inner:
        return value
    if not isinstance(value, RaggedTensor):
        sizes = build.shape(value, dtypes.int64)
        middle = build.reduce_prod(sizes[outer : inner + 1], None, True)
        return build.reshape(value, build.concat([sizes[:outer], middle, sizes[inner + 1 :]], 0))
    if outer == 0:
        return _merged(value.values, 0, inner - 1)
    if outer > 1:
        return value.with_values(_merged(value.values, outer - 1, inner - 1))
    values, splits = value.values, value.row_splits
    if isinstance(values, RaggedTensor):
        splits = build.gather(values.row_splits, splits, 0, 0)
    else:
        splits = splits * build.shape(values, splits.dtype)[1]
    return _merged(partitioned(_merged(values, 0, 1), splits), 1, inner - 1)


def _with_partition(values: Any, partition: Any, name: str, rank: int = 1) -> tuple[Any, Tensor]:
    values = convert(values)
    values.shape.with_rank_at_least(1)
    usual = values.row_splits.dtype if isinstance(values, RaggedTensor) else dtypes.int64
    is_int32 = getattr(partition, "dtype", None) == np.int32
    partition = _core.convert(partition, None, None if is_int32 else usual)
    index_dtype(partition.dtype)
    if partition.shape.rank not in (None, rank):
        raise ValueError(f"`{name}` must have rank {rank}, but has the shape {partition.shape}")
    return values, partition


def _innermost_first(levels: Any) -> list[Any]:
    if isinstance(levels, Tensor):
        raise TypeError(f"expected a list with an entry for each ragged axis, but got {levels!r}")
    return list(levels)[::-1]
