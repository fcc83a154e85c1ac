"""A tensor that is zero but for some rows, as the gradient of a gather is."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._values import composites, dtypes, nests
from tracefn._values.shape import TensorShape, TensorSpec
from tracefn._values.tensor import Reference, get_static_value

_to_dense = _core.builder("slices_to_dense")
_range = _core.builder("range")
_sum_duplicates = _core.builder("sum_duplicate_slices")


class IndexedSlices(composites.CompositeTensor):
    """A tensor of `dense_shape` whose row `indices[i]` is `values[i]`, and whose other rows are 0.

    The values of an index that is there more than once add up. With a `dense_shape`, it can be
    used wherever a tensor can, at the cost of making the whole tensor.
    """

    _numbers: Any = None  # The values as given, if those were no tensor and so had no dtype yet.
    # Once a tape watches it, the parts by which tapes follow it: all rows, in order.
    _whole: tuple[Any, ...] = ()

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        if not isinstance(values, (Tensor, _core.VariableBase)):
            self._numbers = values
        self._parts = _core.convert(values), _as_integers(indices)
        self._static = TensorShape(None)
        if dense_shape is not None:
            self._parts += (_as_integers(dense_shape),)
            self._static = _static_shape(self.dense_shape, self.values.shape)

    @property
    def values(self) -> Any:
        """The rows, one for each index."""
        return self._parts[0]

    @property
    def indices(self) -> Any:
        """A vector with the number of each row."""
        return self._parts[1]

    @property
    def dense_shape(self) -> Any:
        """A vector with the shape of the whole tensor, or None."""
        return self._parts[2] if len(self._parts) > 2 else None

    @property
    def ndim(self) -> int | None:
        """The number of axes, or None if that is not known."""
        return self._static.rank

    @property
    def numpy(self) -> Callable[[], Any]:
        """A method that gives the whole tensor as an array. Symbolic slices lack it."""
        for part in self._parts:
            _ = part.numpy
        return lambda: _core.convert(self).numpy()

    def set_shape(self, shape: Any) -> None:
        """Checks that the whole tensor may have this shape."""
        self._static.assert_is_compatible_with(shape)

    def ref(self) -> Reference:
        """A key for this object in a set or a dict."""
        return Reference(self)

    @property
    def _watched(self) -> Tensor | None:
        """The tensor by which tapes follow it, unless that belongs to a trace that has ended."""
        whole = self._whole[0] if self._whole else None
        is_gone = _core.is_symbolic(whole) and not _core.is_within(whole, sys.getrecursionlimit())
        return None if is_gone else whole

    def _watch(self) -> None:
        """From now on it acts as one tensor, which can be the source of a derivative."""
        if self._watched is None:
            whole = _core.convert(self)
            rows = _range(self.dense_shape[0], None, 1, self.indices.dtype)
            self._whole = whole, rows, self.dense_shape

    def _components(self) -> Sequence[Any]:
        return self._parts if self._watched is None else self._whole

    def _map(self, function: Callable[[Tensor], Tensor]) -> Any:
        """The result of a function that scales each row, and so keeps zeros."""
        if (whole := self._watched) is not None:
            return function(whole)
        return self._with_components([function(self.values), *self._parts[1:]])

    def _summed(self) -> Tensor:
        """A tensor with the norm of the whole: see SumDuplicates in the core."""
        return _sum_duplicates(*self._parts[:2]) if self._watched is None else self._watched

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        if self._watched is not None:
            return self._watched
        if self.dense_shape is None:
            raise ValueError(f"an IndexedSlices needs a `dense_shape` to become a tensor: {self}")
        dense = _to_dense(*self._parts)
        dense.set_shape(self._static)
        return dense

    def __neg__(self) -> Any:
        return self._map(lambda values: -values)

    def __len__(self) -> int:
        return self._static[0] or len(_core.convert(self))

    def __getattr__(self, name: str) -> Any:
        if name in ("name", "device", "op", "graph"):
            return getattr(self.values, name)
        raise AttributeError(f"an IndexedSlices has no attribute {name!r}")

    def __format__(self, format_spec: str) -> str:
        return format(_core.convert(self), format_spec) if format_spec else str(self)

    def __repr__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{shape})"


def _of_whole_tensor(name: str) -> Callable[..., Any]:
    def method(self: IndexedSlices, /, *args: Any, **kwargs: Any) -> Any:
        is_comparison = name in ("__eq__", "__ne__")
        if is_comparison and (self.dense_shape is None or args[0] is None):
            return NotImplemented
        return getattr(_core.convert(self), name)(*args, **kwargs)

    return method


for _name in "add sub mul truediv floordiv mod divmod pow matmul".split():
    setattr(IndexedSlices, f"__{_name}__", _of_whole_tensor(f"__{_name}__"))
    setattr(IndexedSlices, f"__r{_name}__", _of_whole_tensor(f"__r{_name}__"))
for _name in "abs pos lt le gt ge eq ne getitem iter reversed int float array dlpack".split():
    setattr(IndexedSlices, f"__{_name}__", _of_whole_tensor(f"__{_name}__"))
for _name in "bool", "dlpack_device":
    setattr(IndexedSlices, f"__{_name}__", _of_whole_tensor(f"__{_name}__"))


class IndexedSlicesSpec(composites.CompositeSpec):
    """Describes IndexedSlices. `shape` is that of the whole tensor.

    Without a `dense_shape_dtype`, it describes those that have no `dense_shape`.
    """

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        indices_dtype: Any = dtypes.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        self._static = TensorShape(shape)
        count = TensorShape(indices_shape).merge_with([None])
        values = None if self._static.rank is None else count.concatenate(self._static[1:])
        self._parts = TensorSpec(values, dtype), TensorSpec(count, indices_dtype)
        if dense_shape_dtype is not None:
            self._parts += (TensorSpec([self._static.rank], dense_shape_dtype),)

    @classmethod
    def from_value(cls, value: IndexedSlices) -> IndexedSlicesSpec:
        """The most specific spec of `value`."""
        return cls._assemble(list(map(TensorSpec.from_tensor, value._parts)), value.shape)

    def _serialize(self) -> tuple[Any, ...]:
        values, indices, *dense_shape = self._parts
        dense_shape_dtype = dense_shape[0].dtype if dense_shape else None
        return self._static, values.dtype, indices.dtype, dense_shape_dtype, indices.shape


composites.register("indexed slices", IndexedSlices, IndexedSlicesSpec)


def _as_integers(value: Any) -> Tensor:
    """An empty list would be one of floats."""
    is_empty = isinstance(value, (list, tuple)) and not value
    return _core.convert(value, dtypes.int32 if is_empty else None)


def _static_shape(dense_shape: Tensor, of_values: TensorShape) -> TensorShape:
    sizes = get_static_value(dense_shape, partial=True)
    if sizes is not None and sizes.ndim == 1:
        return TensorShape([None if size is None else int(size) for size in sizes])
    return TensorShape([None, *of_values[1:]] if of_values.rank else None)


def densified(nest: Any) -> Any:
    """`nest`, with the whole tensor in place of each IndexedSlices."""
    if isinstance(nest, IndexedSlices):
        return _core.convert(nest)
    return nest if isinstance(nest, nests.Composite) else nests.map_children(densified, nest)
