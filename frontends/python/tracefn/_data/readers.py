"""Whole pipelines, from a pattern of file names to batches of named features."""

from __future__ import annotations

import collections
import csv
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tracefn import errors
from tracefn._data import handles
from tracefn._data.dataset import Dataset
from tracefn._data.files import CsvDataset, TextLineDataset, TFRecordDataset
from tracefn._ops import generated as ops
from tracefn._values import dtypes
from tracefn._values.scopes import init_scope
from tracefn.io import gfile, parse_example

# A column has the first of these that holds all of its fields.
_WIDENING = dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.string
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _dtype_of(field: bytes) -> dtypes.DType:
    try:
        number = float(field)
    except ValueError:
        return dtypes.string
    # Only Python reads 1_000 as a number. To TensorFlow, "nan" and "inf" are words.
    if b"_" in field or not number < math.inf:
        return dtypes.string
    if field.strip().lstrip(b"+-").isdigit() and -(2**63) <= (whole := int(field)) < 2**63:
        return dtypes.int32 if -(2**31) <= whole < 2**31 else dtypes.int64
    return dtypes.float64 if _FLOAT32_MAX < abs(number) < math.inf else dtypes.float32


def _inferred_defaults(rows: Dataset, columns: Sequence[int]) -> list[Any]:
    """For rows of strings, in which a missing value is empty."""
    found: list[set[dtypes.DType]] = [set() for _ in columns]
    try:
        for batch in rows.batch(1024).as_numpy_iterator():
            for kinds, column in zip(found, columns, strict=True):
                kinds.update(map(_dtype_of, filter(None, batch[column])))
    except errors.InvalidArgumentError as error:
        raise ValueError(f"cannot infer the dtypes of the columns: {error.message}") from None
    widest = (max(kinds, key=_WIDENING.index, default=dtypes.string) for kinds in found)
    return [ops.zeros([1], dtype) for dtype in widest]


def _header_of(
    path: str, compression: Any, encoding: str, delimiter: str, has_quotes: bool
) -> list[str]:
    def lines() -> Iterator[str]:
        for line in TextLineDataset(path, compression).as_numpy_iterator():
            yield from (part.decode(encoding) for part in (line + b"\n").splitlines(keepends=True))

    quoting: Any = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    try:
        for row in csv.reader(lines(), delimiter=delimiter, quoting=quoting, strict=True):
            if len(row) > 1 or "".join(row).strip():
                return row
    except UnicodeDecodeError as error:
        raise ValueError(f"the header of {path}: {error}. Give the file's `encoding`.") from None
    except csv.Error as error:
        raise ValueError(f"the header of {path}: {error}. Check its quotes.") from None
    raise ValueError(f"{path} is empty, so it has no header")


def _refuse_repeats(names: Sequence[str], what: str) -> None:
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise ValueError(f"{what} has the columns {repeated} more than once")


def _place_of(column: Any, names: list[str], what: str) -> int:
    if isinstance(column, (int, np.integer)) and 0 <= column < len(names):
        return int(column)
    if column not in names:
        raise ValueError(f"`{what}` has {column!r}, but the {len(names)} columns are {names}")
    return names.index(column)


def _batches(
    files: Dataset,
    read: Callable[[Any], Dataset],
    readers: Any,
    shuffle: tuple[Any, Any] | None,
    num_epochs: Any,
    batch_size: Any,
    drop_remainder: bool = False,
) -> Dataset:
    """`shuffle` is the size of the buffer and the seed. Batches without end are all full."""
    rows = files.interleave(read, readers or 1, num_parallel_calls=readers)
    if shuffle:
        rows = rows.shuffle(*shuffle)
    if num_epochs != 1:
        rows = rows.repeat(num_epochs)
    return rows.batch(batch_size, drop_remainder or num_epochs is None)


def _labelled(features: dict[str, Any], label: str | None) -> Any:
    return features if label is None else (features, features.pop(label))


def make_csv_dataset(
    file_pattern: Any,
    batch_size: Any,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[int | str] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: Any = None,
    shuffle: bool = True,
    shuffle_buffer_size: Any = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    num_parallel_reads: Any = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: Any = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches of CSV rows: an ordered dict of columns, or with `label_name` that and the labels.

    Names that are not given come from the header, and dtypes from the first rows. By default it
    shuffles, and repeats without end.
    """
    paths = gfile.glob(file_pattern)
    if not paths:
        raise ValueError(f"no files match {file_pattern!r}")

    def read(files: Any, defaults: Sequence[Any], columns: list[int] | None = None) -> Dataset:
        syntax = header, field_delim, use_quote_delim, na_value
        rows = CsvDataset(files, defaults, compression_type, None, *syntax, columns)
        return rows.ignore_errors() if ignore_errors else rows

    if column_names is not None:
        names = list(column_names)
    elif not header:
        raise ValueError("files without a `header` need `column_names`")
    else:
        syntax = compression_type, encoding, field_delim, use_quote_delim
        with init_scope():
            names, *others = (_header_of(path, *syntax) for path in paths)
        for path, other in zip(paths[1:], others, strict=True):
            if other != names:
                raise ValueError(f"{path} has the columns {other}, but {paths[0]} has {names}")
    _refuse_repeats(names, "the header" if column_names is None else "`column_names`")

    selected = None
    if select_columns is not None:
        selected = sorted(_place_of(each, names, "select_columns") for each in select_columns)
    columns = range(len(names)) if selected is None else selected
    chosen = [names[column] for column in columns]
    _refuse_repeats(chosen, "`select_columns`")
    if label_name is not None and label_name not in chosen:
        raise ValueError(f"`label_name` is {label_name!r}, but the columns are {chosen}")
    if column_defaults is None:
        with init_scope():
            count = -1 if num_rows_for_inference is None else num_rows_for_inference
            defaults = _inferred_defaults(read(paths, [""] * len(names)).take(count), columns)
    elif len(defaults := list(column_defaults)) != len(chosen):
        raise ValueError(f"there are {len(defaults)} `column_defaults` for the columns {chosen}")

    def named(*batch: Any) -> Any:
        return _labelled(collections.OrderedDict(zip(chosen, batch, strict=True)), label_name)

    files = Dataset.from_tensor_slices(handles.paths(paths))
    batches = _batches(
        files.shuffle(len(paths), shuffle_seed) if shuffle else files,
        lambda path: read(path, defaults, selected),
        num_parallel_reads,
        (shuffle_buffer_size, shuffle_seed) if shuffle else None,
        num_epochs,
        batch_size,
    )
    return batches.map(named).prefetch(prefetch_buffer_size)


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: Any,
    features: Mapping[str, Any],
    reader: Callable[..., Dataset] | None = None,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: Any = None,
    shuffle: bool = True,
    shuffle_buffer_size: Any = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    reader_num_threads: Any = None,
    parser_num_threads: Any = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of parsed Examples: a dict of `features`, or with `label_key` that and the labels.

    By default it reads TFRecord files, shuffles, and repeats without end.
    """
    if label_key and label_key not in features:
        raise ValueError(f"`label_key` is {label_key!r}, but the features are {list(features)}")
    batches = _batches(
        Dataset.list_files(file_pattern, shuffle, shuffle_seed),
        lambda path: (reader or TFRecordDataset)(path, *(reader_args or ())),
        reader_num_threads,
        (shuffle_buffer_size, shuffle_seed) if shuffle else None,
        num_epochs,
        batch_size,
        drop_final_batch,
    )

    def parsed(*batch: Any) -> Any:
        """A reader may give a key before each record."""
        return _labelled(parse_example(batch[-1], features), label_key or None)

    return batches.map(parsed, parser_num_threads or 2).prefetch(prefetch_buffer_size)
