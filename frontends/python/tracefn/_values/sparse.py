"""A tensor that lists only some of its elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from tracefn import _core
from tracefn._core import Tensor
from tracefn._values import composites, dtypes
from tracefn._values.builders import build
from tracefn._values.shape import TensorShape, TensorSpec
from tracefn._values.tensor import static_sizes


class SparseTensor(composites.CompositeTensor):
    """A tensor of `dense_shape` that has `values[i]` at `indices[i]`, and zeros elsewhere.

    Most ops need the indices in row-major order, which `tf.sparse.reorder` gives them.
    """

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        indices = _core.convert(indices, dtypes.int64)
        values = _core.convert(values)
        dense_shape = _core.convert(dense_shape, dtypes.int64)
        count, rank = indices.shape.with_rank(2)
        if not (
            values.shape.is_compatible_with([count])
            and dense_shape.shape.is_compatible_with([rank])
        ):
            raise ValueError(
                "a SparseTensor needs `indices` of shape [n, rank], `values` of [n] and a "
                f"`dense_shape` of [rank], but they have the shapes {indices.shape}, "
                f"{values.shape} and {dense_shape.shape}"
            )
        self._parts = indices, values, dense_shape
        self._static = static_sizes(dense_shape)
        if rank is not None:
            self._static = self._static.with_rank(rank)

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        """One with the `indices`, `values` and `dense_shape` of the argument."""
        value = sparse_tensor_value
        return cls(value.indices, value.values, value.dense_shape)

    @property
    def indices(self) -> Tensor:
        """An int64 matrix with a row of coordinates for each value."""
        return self._parts[0]

    @property
    def values(self) -> Tensor:
        """A vector with the elements that are listed."""
        return self._parts[1]

    _values_part = values

    @property
    def dense_shape(self) -> Tensor:
        """An int64 vector with the shape of the whole tensor."""
        return self._parts[2]

    def with_values(self, new_values: Any) -> SparseTensor:
        """The same, with other values at the same indices."""
        result = SparseTensor(self.indices, new_values, self.dense_shape)
        result._static = self._static
        return result

    def set_shape(self, shape: Any) -> None:
        """Adds to what is known about the shape."""
        self._static = self._static.merge_with(shape)

    def _with_values_of(self, components: Sequence[Any]) -> Any:
        return _assembled(components, self._static)

    def _map(self, function: Any) -> SparseTensor:
        return self.with_values(function(self.values))

    def _at_indices(self, dense: Any) -> Tensor:
        """The elements of a tensor that broadcasts to this one's shape, without doing so."""
        dense = _core.convert(dense, self.dtype)
        rank = dense.shape.rank
        if rank == 0:
            return dense
        sizes = build.shape(dense, dtypes.int64)
        first = build.size(self.dense_shape, dtypes.int32) - build.rank(dense)
        fits = (sizes == 1) | (sizes == self.dense_shape[first:])
        problem = ["a tensor of shape", sizes, "does not broadcast to", self.dense_shape]
        build.assert_that(build.reduce_all(fits, None, False), problem, -1)
        return build.gather_nd(dense, build.minimum(self.indices[:, first:], sizes - 1), 0)

    def __mul__(self, other: Any) -> SparseTensor:
        return self.with_values(self.values * self._at_indices(other))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> SparseTensor:
        return self.with_values(self.values / self._at_indices(other))

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> NoReturn:
        raise composites.NotDenseError(
            "a SparseTensor cannot be used as a dense tensor. Use the functions of tf.sparse, "
            "or tf.sparse.to_dense."
        )

    def __repr__(self) -> str:
        indices, values, dense_shape = self._parts
        return f"SparseTensor(indices={indices!s}, values={values!s}, dense_shape={dense_shape!s})"


class SparseTensorSpec(composites.CompositeSpec):
    """Describes the sparse tensors that have a dtype and fit a shape."""

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self._static = TensorShape(shape)
        rank = self._static.rank
        self._parts = (
            TensorSpec([None, rank], dtypes.int64),
            TensorSpec([None], dtype),
            TensorSpec([rank], dtypes.int64),
        )

    @classmethod
    def from_value(cls, value: SparseTensor) -> SparseTensorSpec:
        """The most specific spec of `value`."""
        return cls(value.shape, value.dtype)

    @property
    def _values_part(self) -> TensorSpec:
        return self._parts[1]

    def _with_values_of(self, components: Sequence[Any]) -> Any:
        return _assembled(components, self._static)

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    def _batch(self, batch_size: int | None) -> SparseTensorSpec:
        return SparseTensorSpec([batch_size] + self.shape, self.dtype)

    def _unbatch(self) -> SparseTensorSpec:
        return SparseTensorSpec(self._row_shape(), self.dtype)


def _assembled(parts: Sequence[Any], shape: TensorShape) -> Any:
    """A `dense_shape` that has a value says more than `shape`."""
    sizes = parts[2]
    if isinstance(sizes, Tensor) and not _core.is_symbolic(sizes) and sizes.dtype is dtypes.int64:
        known = sizes.numpy()
        shape = TensorShape(known) if known.ndim == 1 and (known >= 0).all() else shape
    return SparseTensor._assemble(parts, shape)


composites.register("sparse tensor", SparseTensor, SparseTensorSpec)
