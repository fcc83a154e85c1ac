"""Says how `parse_example` and its kin are to read a feature."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

from tracefn._values import dtypes


class FixedLenFeature(NamedTuple):
    """A dense tensor of `shape`. Without a `default_value`, each example must have it."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of tensors of `shape`, padded to the batch's longest with `default_value`."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values, as a SparseTensor."""

    dtype: Any


class SparseFeature(NamedTuple):
    """A SparseTensor of `size`, with a feature for its values and one for each axis's indices."""

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


class RaggedFeature(
    collections.namedtuple("RaggedFeature", "dtype value_key partitions row_splits_dtype validate")
):
    """Any number of values, as a RaggedTensor.

    Each of `partitions`, outermost first, adds an axis. The values are the feature `value_key`, or
    else the one that this is listed under.
    """

    class RowSplits(NamedTuple):
        """The feature `key` has where each row starts, and where the last ends."""

        key: str

    class RowLengths(NamedTuple):
        """The feature `key` has the length of each row."""

        key: str

    class RowStarts(NamedTuple):
        """The feature `key` has where each row starts."""

        key: str

    class RowLimits(NamedTuple):
        """The feature `key` has where each row ends."""

        key: str

    class ValueRowIds(NamedTuple):
        """The feature `key` has the row of each value."""

        key: str

    class UniformRowLength(NamedTuple):
        """All rows have this length."""

        length: int

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Sequence[Any] = (),
        row_splits_dtype: Any = dtypes.int32,
        validate: bool = False,
    ) -> RaggedFeature:
        kinds = (cls.RowSplits, cls.RowLengths, cls.RowStarts, cls.RowLimits, cls.ValueRowIds)
        for each in partitions:
            if not isinstance(each, (*kinds, cls.UniformRowLength)):
                raise TypeError(
                    f"`partitions` must list such as RaggedFeature.RowLengths, but has {each!r}"
                )
        splits = dtypes.as_dtype(row_splits_dtype)
        if splits not in (dtypes.int32, dtypes.int64):
            raise ValueError(f"`row_splits_dtype` must be int32 or int64, but is {splits.name}")
        return super().__new__(
            cls, dtypes.as_dtype(dtype), value_key, tuple(partitions), splits, validate
        )
