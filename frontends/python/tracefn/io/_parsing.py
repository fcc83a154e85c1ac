"""Parses CSV and serialized Examples: lays out the arguments of the core's ops, and their results."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from tracefn import _core, errors, sparse
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._values import dtypes, ragged
from tracefn._values.ragged import RaggedTensor
from tracefn._values.shape import TensorShape
from tracefn._values.sparse import SparseTensor
from tracefn.io._features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)

_Features = Mapping[str, Any]


def _strings(texts: Any) -> Tensor:
    return _core.convert(texts, dtypes.string)


def _index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


class _Group:
    """The features of one map: an Example's, or a SequenceExample's context or feature lists."""

    def __init__(self, features: _Features | None, has_steps: bool = False) -> None:
        self.features, self.has_steps = dict(sorted((features or {}).items())), has_steps
        # Each is an ordered set of what to read. One key may be read in several ways.
        self.sparse: dict[tuple[str, dtypes.DType], Any] = {}
        self.ragged: dict[tuple[str, dtypes.DType, dtypes.DType], Any] = {}
        self.dense: dict[str, Any] = {}
        self.shapes: list[int] = []
        self.defaults: list[Tensor] = []
        for key, feature in self.features.items():
            self._add(key, feature)

    def _add(self, key: str, feature: Any) -> None:
        kinds: tuple[type, ...] = (VarLenFeature, RaggedFeature, FixedLenSequenceFeature)
        kinds += () if self.has_steps else (FixedLenFeature, SparseFeature)
        if not isinstance(feature, kinds):
            names = ", ".join(each.__name__ for each in kinds)
            raise ValueError(f"the feature `{key}` must be one of {names}, but is {feature!r}")
        dtype = dtypes.as_dtype(feature.dtype)  # type: ignore[attr-defined]
        if dtype not in (dtypes.float32, dtypes.int64, dtypes.string):
            raise errors._class_for(errors.InvalidArgumentError.error_code, TypeError)(
                None,
                None,
                f"the feature `{key}` cannot be {dtype.name}: an Example holds float32, int64 and "
                "string. Parse it as one of those, and cast it.",
            )
        if isinstance(feature, VarLenFeature):
            self.sparse[key, dtype] = None
        elif isinstance(feature, SparseFeature):
            self.sparse.update({(each, dtypes.int64): None for each in _index_keys(feature)})
            self.sparse[feature.value_key, dtype] = None
        elif isinstance(feature, RaggedFeature):
            self.ragged[feature.value_key or key, dtype, feature.row_splits_dtype] = None
            for each in feature.partitions:
                if not isinstance(each, RaggedFeature.UniformRowLength):
                    self.ragged[each.key, dtypes.int64, feature.row_splits_dtype] = None
        else:
            self._add_dense(key, feature, dtype)

    def _add_dense(self, key: str, feature: Any, dtype: dtypes.DType) -> None:
        shape, default = TensorShape(feature.shape), feature.default_value
        if not shape.is_fully_defined():
            raise ValueError(
                f"the shape of the feature `{key}` must be known, but is {shape}. For an unknown "
                "length, use FixedLenSequenceFeature."
            )
        sizes: list[Any] = shape.as_list()
        fits = sizes
        if self.has_steps:
            if default is not None:
                raise ValueError(f"the feature list `{key}` cannot have a `default_value`")
        elif isinstance(feature, FixedLenSequenceFeature):
            if not feature.allow_missing:
                raise ValueError(f"the feature `{key}` needs allow_missing=True in an Example")
            sizes, fits = [-1, *sizes], []
            default = ("" if dtype == dtypes.string else 0) if default is None else default
        self.dense[key] = dtype
        self.shapes += [len(sizes), *sizes]
        if not self.has_steps:
            value = _core.convert([] if default is None else default, dtype)
            is_fit = value.shape in ([0], fits)
            self.defaults.append(value if is_fit else build.reshape(value, fits))

    def keys(self) -> list[Tensor]:
        lists = [each[0] for each in self.sparse], [*self.dense], [each[0] for each in self.ragged]
        return [_strings(each) for each in lists]

    def attributes(self) -> list[list[int]]:
        def numbers(reads: Any, place: int) -> list[int]:
            return [each[place].as_datatype_enum for each in reads]

        ragged_types = numbers(self.ragged, 1), numbers(self.ragged, 2)
        return [numbers(self.sparse, 1), self.shapes, *ragged_types]

    def collect(self, outputs: Iterator[Tensor], rank: int | None) -> tuple[Any, Any]:
        """Takes its share of the op's outputs. Returns the features, and the dense lengths."""

        def take(reads: Any, lists: int) -> dict[Any, Any]:
            columns = [list(itertools.islice(outputs, len(reads))) for _ in range(lists)]
            return dict(zip(reads, zip(*columns, strict=True), strict=True))

        sparses = {read: SparseTensor(*parts) for read, parts in take(self.sparse, 3).items()}
        denses = take(self.dense, 1 + self.has_steps)
        raggeds = take(self.ragged, 2 + self.has_steps)
        if raggeds and rank is None:
            raise ValueError("for a RaggedFeature, the rank of `serialized` must be known")
        if rank == 0 and not self.has_steps:  # TensorFlow's op gives no splits for a scalar.
            for read, (values, splits) in raggeds.items():
                raggeds[read] = values, ops.stack([0, ops.size(values, splits.dtype)])
        found: dict[str, Any] = {}
        for key, feature in self.features.items():
            if isinstance(feature, VarLenFeature):
                found[key] = sparses[key, dtypes.as_dtype(feature.dtype)]
            elif isinstance(feature, SparseFeature):
                found[key] = _merged(feature, sparses)
            elif isinstance(feature, RaggedFeature):
                batch = _nested(key, feature, raggeds)
                found[key] = batch if rank else batch.values
            else:
                found[key] = denses[key][0]
        return found, {key: parts[-1] for key, parts in denses.items()}


def _merged(feature: SparseFeature, sparses: Mapping[Any, SparseTensor]) -> SparseTensor:
    values = sparses[feature.value_key, dtypes.as_dtype(feature.dtype)]
    ids = [sparses[key, dtypes.int64].values[:, None] for key in _index_keys(feature)]
    sizes = build.reshape(_core.convert(feature.size, dtypes.int64), [len(ids)])
    merged = SparseTensor(
        build.concat([values.indices[:, :-1], *ids], 1),
        values.values,
        build.concat([values.dense_shape[:-1], sizes], 0),
    )
    return merged if feature.already_sorted else sparse.reorder(merged)


def _nested(key: str, feature: RaggedFeature, raggeds: Mapping[Any, Any]) -> RaggedTensor:
    """With an axis for the examples, even if they are a scalar."""
    index_dtype = feature.row_splits_dtype
    values, *outer, splits = raggeds[feature.value_key or key, feature.dtype, index_dtype]
    rows, validate = ragged.partitioned(values, splits), feature.validate
    ends: Any
    for each in reversed(feature.partitions):
        if isinstance(each, RaggedFeature.UniformRowLength):
            split = _split_evenly(rows, each.length, validate)
            ends = split.row_splits * each.length
        else:
            numbers, *_, splits = raggeds[each.key, dtypes.int64, index_dtype]
            numbers = ragged.partitioned(build.cast(numbers, index_dtype), splits)
            split = _split_by(rows, each, numbers, validate)
            ends = ops.gather(split.values.row_splits, split.row_splits) if validate else None
        if validate:
            ops.assert_equal(
                ends, rows.row_splits, f"the values of `{key}` do not fit its partitions"
            )
        rows = split
    return ragged.partitioned(rows, outer[0]) if outer else rows


def _split_evenly(rows: RaggedTensor, length: int, validate: bool) -> RaggedTensor:
    values = rows.values
    if isinstance(values, RaggedTensor):
        size = _core.convert(length, rows.row_splits.dtype)
        values = RaggedTensor.from_uniform_row_length(values, size, validate=validate)
    else:
        values = build.reshape(values, [-1, length, *values.shape[1:]])
    return ragged.partitioned(values, rows.row_splits // length)


def _split_by(rows: RaggedTensor, kind: Any, numbers: RaggedTensor, validate: bool) -> RaggedTensor:
    """Splits each of `rows` as the same row of `numbers` says, which counts from the row's start."""
    flat, owners, counts = numbers.values, numbers.value_rowids(), numbers.row_lengths()
    if isinstance(kind, RaggedFeature.RowLengths):
        inner = RaggedTensor.from_row_lengths(rows.values, flat, validate=validate)
    elif isinstance(kind, RaggedFeature.ValueRowIds):
        counts = ops.maximum(ops.unsorted_segment_max(flat + 1, owners, numbers.nrows()), 0)
        counts = ops.ensure_shape(counts, numbers.shape[:1])
        ids = flat + ops.gather(ops.cumsum(counts, exclusive=True), owners)
        inner = RaggedTensor.from_value_rowids(rows.values, ids, validate=validate)
    else:
        places = flat + ops.gather(rows.row_splits, owners)
        if isinstance(kind, RaggedFeature.RowSplits):
            firsts = ops.gather(numbers.row_splits, owners)
            is_limit = ops.range(ops.size(flat, flat.dtype)) > firsts
            places, counts = ops.boolean_mask(places, is_limit), ops.maximum(counts - 1, 0)
        is_start = isinstance(kind, RaggedFeature.RowStarts)
        make = RaggedTensor.from_row_starts if is_start else RaggedTensor.from_row_limits
        inner = make(rows.values, places, validate=validate)
    return RaggedTensor.from_row_lengths(inner, counts, validate=False)


def _examples(serialized: Any, names: Any) -> list[Tensor]:
    return [_strings(serialized), _strings([] if names is None else names)]


def _scalar(serialized: Any) -> Tensor:
    tensor = _strings(serialized)
    if tensor.shape.rank not in (0, None):
        raise ValueError(
            f"`serialized` must be a scalar, but has shape {tensor.shape}. For a batch, use the "
            "function without `single` in its name."
        )
    return tensor if tensor.shape.rank == 0 else ops.ensure_shape(tensor, [])


def parse_example(
    serialized: Any, features: _Features, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """The tensor for each of `features`, from a serialized Example or a vector of them.

    `example_names` are for error messages.
    """
    if not features:
        raise ValueError("`features` is empty")
    group, inputs = _Group(features), _examples(serialized, example_names)
    outputs = build.parse_example(inputs + group.keys() + group.defaults, *group.attributes(), name)
    return group.collect(iter(outputs), inputs[0].shape.rank)[0]


def parse_single_example(
    serialized: Any, features: _Features, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """As `parse_example`, for a scalar."""
    return parse_example(_scalar(serialized), features, example_names, name)


def parse_sequence_example(
    serialized: Any,
    context_features: _Features | None = None,
    sequence_features: _Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Tensor]]:
    """The context, the feature lists and the dense lists' lengths, from SequenceExamples.

    A feature list has an axis for its steps, and a dense one is padded with zeros.
    """
    if not (context_features or sequence_features):
        raise ValueError("both `context_features` and `sequence_features` are empty")
    context, lists = _Group(context_features), _Group(sequence_features, has_steps=True)
    inputs = _examples(serialized, example_names) + context.keys() + lists.keys()
    may_be_missing = [bool(lists.features[key].allow_missing) for key in lists.dense]
    inputs += [_core.convert(may_be_missing, dtypes.bool_), *context.defaults]
    dense_types = [each.as_datatype_enum for each in lists.dense.values()]
    attributes = *context.attributes(), *lists.attributes(), dense_types
    outputs = iter(build.parse_sequence_example(inputs, *attributes, name))
    rank = inputs[0].shape.rank
    return context.collect(outputs, rank)[0], *lists.collect(outputs, rank)


def parse_single_sequence_example(
    serialized: Any,
    context_features: _Features | None = None,
    sequence_features: _Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The context and the feature lists of one serialized SequenceExample."""
    arguments = context_features, sequence_features, example_name, name
    return parse_sequence_example(_scalar(serialized), *arguments)[:2]


def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
    name: str | None = None,
) -> list[Tensor]:
    """A tensor for each column of the CSV `records`, or of `select_cols`, with their shape.

    Each of `record_defaults` gives a column's dtype, and the value of its fields that are empty or
    `na_value`. One without elements makes the column required.
    """
    defaults = [_core.convert(each) for each in record_defaults]
    options = field_delim, use_quote_delim, na_value, select_cols
    return build.decode_csv(records, defaults, *options, name)
