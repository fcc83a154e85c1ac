"""The parts of tf.data that TensorFlow keeps under this name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tracefn._core import Tensor
from tracefn._data import handles
from tracefn._data.base import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from tracefn._data.dataset import Dataset
from tracefn._data.files import CsvDataset
from tracefn._data.options import AutoShardPolicy
from tracefn._data.readers import make_batched_features_dataset, make_csv_dataset
from tracefn._values import dtypes

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "AutoShardPolicy",
    "Counter",
    "CsvDataset",
    "assert_cardinality",
    "bucket_by_sequence_length",
    "cardinality",
    "dense_to_ragged_batch",
    "ignore_errors",
    "make_batched_features_dataset",
    "make_csv_dataset",
    "rejection_resample",
]


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:
    """The same as `Dataset.counter`."""
    return Dataset.counter(start, step, dtype)


def cardinality(dataset: Dataset) -> Tensor:
    """The same as `dataset.cardinality()`."""
    return dataset.cardinality()


def assert_cardinality(expected_cardinality: Any) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: declares the number of elements. A pass fails if it finds another."""
    return lambda data: data._like("assert_cardinality", [handles.count(expected_cardinality)])


def dense_to_ragged_batch(
    batch_size: Any, drop_remainder: Any = False, row_splits_dtype: Any = dtypes.int64
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: the same as `Dataset.ragged_batch`."""
    return lambda data: data.ragged_batch(batch_size, drop_remainder, row_splits_dtype)


def ignore_errors(log_warning: bool = False) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: the same as `Dataset.ignore_errors`."""
    return lambda data: data.ignore_errors(log_warning)


def bucket_by_sequence_length(
    element_length_func: Callable[..., Any],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: Any = False,
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: the same as `Dataset.bucket_by_sequence_length`."""
    buckets = element_length_func, bucket_boundaries, bucket_batch_sizes
    padding = padded_shapes, padding_values, pad_to_bucket_boundary, no_padding
    return lambda data: data.bucket_by_sequence_length(*buckets, *padding, drop_remainder)


def rejection_resample(
    class_func: Callable[..., Any], target_dist: Any, initial_dist: Any = None, seed: Any = None
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: the same as `Dataset.rejection_resample`."""
    return lambda data: data.rejection_resample(class_func, target_dist, initial_dist, seed)
