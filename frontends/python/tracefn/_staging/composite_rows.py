"""How maps and folds take the rows of sparse and ragged tensors, and how a map stacks such."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._ops.ragged.rows import as_ragged, ragged_rank
from tracefn._staging.tensor_array import TensorArray
from tracefn._values import dtypes, ragged
from tracefn._values.ragged import RaggedTensor, RaggedTensorSpec
from tracefn._values.shape import TensorSpec
from tracefn._values.sparse import SparseTensor, SparseTensorSpec


def numbered(value: Any) -> Any:
    """The numbers of the rows of a sparse or ragged tensor; any other value itself."""
    if isinstance(value, RaggedTensor):
        return ops.range(value.nrows(dtypes.int64))
    return ops.range(value.dense_shape[0]) if isinstance(value, SparseTensor) else value


def row(value: Any, taken: Tensor) -> Any:
    """The row of `value` for one of `numbered(value)`."""
    if not isinstance(value, SparseTensor):
        return value[taken] if isinstance(value, RaggedTensor) else taken
    places = ops.where(value.indices[:, 0] == taken)[:, 0]
    parts = ops.gather(value.indices, places)[:, 1:], ops.gather(value.values, places)
    return value._assemble([*parts, value.dense_shape[1:]], value.shape[1:])


class Pile:
    """Stacks values of one spec. Each gives pieces, which are joined along their first axis."""

    def __init__(self, spec: Any, pieces: Sequence[TensorSpec]) -> None:
        self._spec, self._piece_specs = spec, pieces

    def _pieces(self, value: Any, index: Tensor) -> Sequence[Any]:
        raise NotImplementedError

    def _stacked(self, *joined: Tensor) -> Any:
        raise NotImplementedError

    def start(self) -> list[TensorArray]:
        """The state for a loop to carry."""
        return [
            TensorArray(each.dtype, 0, True, infer_shape=False, element_shape=each.shape)
            for each in self._piece_specs
        ]

    def add(self, arrays: Sequence[TensorArray], value: Any) -> list[TensorArray]:
        """The state after one more value."""
        index = arrays[0].size()
        pieces = self._pieces(value, index)
        return [array.write(index, piece) for array, piece in zip(arrays, pieces, strict=True)]

    def finish(self, arrays: Sequence[TensorArray]) -> Any:
        """All the values, stacked."""
        return self._stacked(*(array.concat() for array in arrays))

    def _check(self, value: Any) -> None:
        if not self._spec.is_compatible_with(value):
            raise ValueError(f"`fn` must give values of {self._spec!r}, but gives {value!r}")


class _RaggedPile(Pile):
    def __init__(self, spec: RaggedTensorSpec) -> None:
        flat = TensorSpec([None] + spec.shape[spec.ragged_rank + 1 :], spec.dtype)
        lengths = TensorSpec([None], spec.row_splits_dtype)
        super().__init__(spec, [flat] + [lengths] * (spec.ragged_rank + 1))

    def _pieces(self, value: Any, index: Tensor) -> Sequence[Any]:
        dtype = self._spec.row_splits_dtype
        value = as_ragged(ragged.convert(value, None, self._spec.dtype), self._spec.ragged_rank)
        value = value.with_row_splits_dtype(dtype) if ragged_rank(value) else value
        self._check(value)
        count = ragged.count_rows(value, dtype)[None]
        if not ragged_rank(value):
            return value, count
        return value.flat_values, count, *value.nested_row_lengths()

    def _stacked(self, *joined: Tensor) -> Any:
        return RaggedTensor.from_nested_row_lengths(joined[0], joined[1:], validate=False)


class _SparsePile(Pile):
    def __init__(self, spec: SparseTensorSpec) -> None:
        indices, values, _ = spec._batch(None)._component_specs
        super().__init__(spec, [indices, values, TensorSpec([None, spec.shape.rank], dtypes.int64)])

    def _pieces(self, value: Any, index: Tensor) -> Sequence[Any]:
        self._check(value)
        rows = ops.fill([ops.size(value.values), 1], ops.cast(index, dtypes.int64))
        return ops.concat([rows, value.indices], 1), value.values, value.dense_shape[None]

    def _stacked(self, *joined: Tensor) -> Any:
        indices, values, shapes = joined
        sizes = ops.shape(shapes, dtypes.int64)[:1], ops.maximum(ops.reduce_max(shapes, 0), 0)
        return SparseTensor(indices, values, ops.concat(sizes, 0))


def pile_for(spec: Any) -> Pile:
    """The way to stack values of a sparse or ragged spec."""
    if not isinstance(spec, (RaggedTensorSpec, SparseTensorSpec)):
        raise TypeError(f"the values of {spec!r} cannot be stacked")
    return _RaggedPile(spec) if isinstance(spec, RaggedTensorSpec) else _SparsePile(spec)
