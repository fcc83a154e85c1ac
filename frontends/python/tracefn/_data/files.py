"""Datasets that read files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._data import handles
from tracefn._data.dataset import Dataset
from tracefn._data.elements import Elements
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._values import dtypes
from tracefn._values.shape import TensorSpec

_TEXT = TensorSpec([], dtypes.string)


class _Files(Dataset):
    """`buffer_size` is a hint. `filenames` may be a dataset of names."""

    def __init__(
        self,
        read: Callable[[Tensor, Any], Tensor],
        filenames: Any,
        compression_type: Any,
        parallel_reads: Any,
        spec: Any = _TEXT,
    ) -> None:
        def of_files(names: Tensor) -> Dataset:
            compression = "" if compression_type is None else compression_type
            return self._of(read(names, compression), Elements(spec), (), None)

        if not isinstance(filenames, Dataset) and parallel_reads is None:
            made = of_files(handles.paths(filenames))
        else:
            if not isinstance(filenames, Dataset):
                filenames = Dataset.from_tensor_slices(ops.reshape(handles.paths(filenames), [-1]))
            if not _TEXT.is_compatible_with(filenames.element_spec):
                raise TypeError(f"`filenames` must be a dataset of strings, but is {filenames!r}")
            made = filenames.interleave(of_files, parallel_reads or 1, 1, parallel_reads)
        vars(self).update(vars(made))


class TextLineDataset(_Files):
    """The lines of text files, without their ends or a byte-order mark."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(build.text_line_dataset, filenames, compression_type, num_parallel_reads)


class TFRecordDataset(_Files):
    """The records of TFRecord files. `compression_type` may be "GZIP" or "ZLIB"."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(build.tf_record_dataset, filenames, compression_type, num_parallel_reads)


class FixedLengthRecordDataset(_Files):
    """Each `record_bytes` of files, between a header and a footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        sizes = [handles.count(each, 0) for each in (header_bytes, record_bytes, footer_bytes)]

        def read(names: Tensor, compression: Any) -> Tensor:
            return build.fixed_length_record_dataset(names, compression, *sizes)

        super().__init__(read, filenames, compression_type, num_parallel_reads)


class CsvDataset(_Files):
    """The rows of CSV files as tuples. A column has a default, or if it is required a dtype."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: Any = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] | None = None,
        exclude_cols: Sequence[int] | None = None,
    ) -> None:
        defaults = [
            ops.zeros([0], each) if isinstance(each, dtypes.DType) else _core.convert(each)
            for each in record_defaults
        ]
        columns = [[] if each is None else each for each in (select_cols, exclude_cols)]

        def read(names: Tensor, compression: Any) -> Tensor:
            syntax = header, field_delim, use_quote_delim, na_value
            return build.csv_dataset(names, compression, defaults, *syntax, *columns)

        spec = tuple(TensorSpec([], each.dtype) for each in defaults)
        super().__init__(read, filenames, compression_type, None, spec)
