"""Ragged and sparse parts of elements, as tensors that can be stacked whatever their sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tracefn import sparse
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._values import dtypes
from tracefn._values.ragged import RaggedTensor, RaggedTensorSpec
from tracefn._values.shape import TensorSpec
from tracefn._values.sparse import SparseTensor, SparseTensorSpec

_BOXES = TensorSpec(None, dtypes.string)


class Ragged:
    """One box, or after batching a tensor of them."""

    _component_specs = (_BOXES,)

    def __init__(self, spec: RaggedTensorSpec) -> None:
        self._spec = spec

    def _to_components(self, value: Any) -> Sequence[Tensor]:
        return [self._spec._box(value)]

    def rows(self, value: Any) -> Sequence[Tensor]:
        return [self._spec._box_rows(value)]

    def _from_components(self, components: Sequence[Tensor]) -> Any:
        return self._spec._unbox(components[0])


class Sparse:
    """A box of the indices, a box of the values, and the dense shape.

    The axes that batching adds come before those of the shape, which becomes the least that holds
    all.
    """

    _component_specs = _BOXES, _BOXES, TensorSpec(None, dtypes.int64)

    def __init__(self, spec: SparseTensorSpec) -> None:
        self._spec = spec

    def _to_components(self, value: SparseTensor) -> Sequence[Tensor]:
        boxes = [RaggedTensorSpec.from_value(x)._box(x) for x in (value.indices, value.values)]
        return [*boxes, value.dense_shape]

    def rows(self, value: SparseTensor) -> Sequence[Tensor]:
        value = sparse.reorder(value)
        count, rows = value.dense_shape[0], value.indices[:, 0]
        splits = ops.searchsorted(rows, ops.range(count + 1), out_type=dtypes.int64)
        parts = [
            RaggedTensor.from_row_splits(each, splits, validate=False)
            for each in (value.indices[:, 1:], value.values)
        ]
        boxes = [RaggedTensorSpec.from_value(each)._box_rows(each) for each in parts]
        return [*boxes, ops.tile(value.dense_shape[None, 1:], [count, 1])]

    def _from_components(self, components: Sequence[Tensor]) -> SparseTensor:
        specs = (
            RaggedTensorSpec([None, None, None], dtypes.int64, 1),
            RaggedTensorSpec([None, None], self._spec.dtype, 1),
        )
        indices, values = (
            spec._unbox(ops.reshape(boxes, [-1]))
            for spec, boxes in zip(specs, components, strict=False)
        )
        sizes = ops.shape(components[2], dtypes.int64)
        outer, rank = sizes[:-1], sizes[-1]
        inner = ops.reduce_max(ops.reshape(components[2], [ops.reduce_prod(outer), rank]), 0)
        strides = ops.cumprod(outer, exclusive=True, reverse=True)
        places = values.value_rowids()[:, None] // strides % outer
        joined = ops.concat([places, indices.values], 1)
        return self._spec._from_components([joined, values.values, ops.concat([outer, inner], 0)])
