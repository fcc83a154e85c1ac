"""A tensor that is zero but for some rows, as the gradient of a gather is."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from tracefn import _core, _pickling
from tracefn._core import Tensor
from tracefn._values import dtypes, nests
from tracefn._values.dtypes import DType
from tracefn._values.shape import TensorShape, TensorSpec
from tracefn._values.tensor import Reference, get_static_value

_to_dense = _core.builder("slices_to_dense")
_range = _core.builder("range")
_sum_duplicates = _core.builder("sum_duplicate_slices")


class _Slices(nests.Composite):
    """What slices and their spec share. Each has the other's structure."""

    _parts: tuple[Any, ...]  # The values, the indices, and any dense shape.
    _shape: TensorShape

    @property
    def shape(self) -> TensorShape:
        """What is known now of the shape of the whole tensor."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._parts[0].dtype

    def _components(self) -> Sequence[Any]:
        return self._parts

    def _with_components(self, components: Sequence[Any]) -> Any:
        return assemble(components, self._shape)

    def _facts(self) -> tuple[Any, ...]:
        return (self._shape,)

    def _stands_for(self, value: Any) -> bool:
        return isinstance(value, _Slices) and self._shape.is_compatible_with(value._shape)

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced("indexed slices", self._parts, self._shape)


class IndexedSlices(_Slices):
    """A tensor of `dense_shape` whose row `indices[i]` is `values[i]`, and whose other rows are 0.

    The values of an index that is there more than once add up. With a `dense_shape`, it can be
    used wherever a tensor can, at the cost of making the whole tensor.
    """

    # Makes NumPy leave `array + slices` to the slices.
    __array_priority__ = 100
    _numbers: Any = None  # The values as given, if those were no tensor and so had no dtype yet.
    # Once a tape watches it, the parts by which tapes follow it: all rows, in order.
    _whole: tuple[Any, ...] = ()

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        if not isinstance(values, (Tensor, _core.VariableBase)):
            self._numbers = values
        self._parts = _core.convert(values), _as_integers(indices)
        self._shape = TensorShape(None)
        if dense_shape is not None:
            self._parts += (_as_integers(dense_shape),)
            self._shape = _static_shape(self.dense_shape, self.values.shape)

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
        return self._shape.rank

    @property
    def numpy(self) -> Callable[[], Any]:
        """A method that gives the whole tensor as an array. Symbolic slices lack it."""
        for part in self._parts:
            _ = part.numpy
        return lambda: _core.convert(self).numpy()

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self._shape

    def set_shape(self, shape: Any) -> None:
        """Checks that the whole tensor may have this shape."""
        self._shape.assert_is_compatible_with(shape)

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
        dense.set_shape(self._shape)
        return dense

    def __neg__(self) -> Any:
        return self._map(lambda values: -values)

    def __len__(self) -> int:
        return self._shape[0] or len(_core.convert(self))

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


class IndexedSlicesSpec(_Slices):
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
        self._shape = TensorShape(shape)
        count = TensorShape(indices_shape).merge_with([None])
        values = None if self._shape.rank is None else count.concatenate(self._shape[1:])
        self._parts = TensorSpec(values, dtype), TensorSpec(count, indices_dtype)
        if dense_shape_dtype is not None:
            self._parts += (TensorSpec([self._shape.rank], dense_shape_dtype),)

    @property
    def value_type(self) -> type[IndexedSlices]:
        """The class of what it describes."""
        return IndexedSlices

    @classmethod
    def from_value(cls, value: IndexedSlices) -> IndexedSlicesSpec:
        """The most specific spec of `value`."""
        return assemble(list(map(TensorSpec.from_tensor, value._parts)), value.shape)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some slices fit both."""
        return (
            self._stands_for(spec_or_value)
            and len(self._parts) == len(spec_or_value._parts)
            and all(map(TensorSpec.is_compatible_with, self._parts, spec_or_value._parts))
        )

    def _key(self) -> tuple[Any, ...]:
        values, indices, *dense_shape = self._parts
        dense_shape_dtype = dense_shape[0].dtype if dense_shape else None
        return self._shape, values.dtype, indices.dtype, dense_shape_dtype, indices.shape

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexedSlicesSpec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"IndexedSlicesSpec{self._key()!r}"


@_pickling.restores("indexed slices")
def assemble(parts: Sequence[Any], shape: TensorShape) -> Any:
    """Slices with these parts, which may only stand for tensors; or a spec, if they are specs."""
    is_spec = all(isinstance(part, TensorSpec) for part in parts)
    result = object.__new__(IndexedSlicesSpec if is_spec else IndexedSlices)
    result._parts, result._shape = tuple(parts), shape
    return result


def _as_integers(value: Any) -> Tensor:
    """An empty list would be one of floats."""
    is_empty = isinstance(value, (list, tuple)) and not value
    return _core.convert(value, dtypes.int32 if is_empty else None)


def _static_shape(dense_shape: Tensor, of_values: TensorShape) -> TensorShape:
    sizes = get_static_value(dense_shape, partial=True)
    if sizes is not None and sizes.ndim == 1:
        return TensorShape([None if size is None else int(size) for size in sizes])
    return TensorShape([None, *of_values[1:]] if of_values.rank else None)


def are_alike(first: Any, second: Any) -> bool:
    """Whether both are slices, and one loop or branch can carry either as such."""
    return (
        isinstance(first, IndexedSlices)
        and isinstance(second, IndexedSlices)
        and first.shape == second.shape
        and [part.dtype for part in first._parts] == [part.dtype for part in second._parts]
    )


def densified(nest: Any) -> Any:
    """`nest`, with the whole tensor in place of each IndexedSlices."""
    if isinstance(nest, IndexedSlices):
        return _core.convert(nest)
    return nest if isinstance(nest, nests.Composite) else nests.map_children(densified, nest)
