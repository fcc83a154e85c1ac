"""Input pipelines."""

from tracefn._data.base import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, DatasetSpec
from tracefn._data.dataset import Dataset
from tracefn._data.files import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from tracefn._data.iterator import Iterator, IteratorSpec, NumpyIterator
from tracefn._data.options import Options
from tracefn.data import experimental

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Dataset",
    "DatasetSpec",
    "FixedLengthRecordDataset",
    "Iterator",
    "IteratorSpec",
    "NumpyIterator",
    "Options",
    "TFRecordDataset",
    "TextLineDataset",
    "experimental",
]
