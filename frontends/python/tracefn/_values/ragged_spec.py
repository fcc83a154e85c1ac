"""The parts of a ragged tensor, and the spec that describes them.

The parts are the flat values, and then the row splits of each ragged axis, outermost first. The
`_static` fact has, for each of those axes, the length that all rows are known to have, or None.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tracefn import _core
from tracefn._core import Tensor
from tracefn._values import composites, dtypes
from tracefn._values.builders import build
from tracefn._values.dtypes import DType
from tracefn._values.shape import TensorShape, TensorSpec


class RaggedParts(composites.Parts):
    """What a ragged tensor and its spec share."""

    @classmethod
    def _assemble(cls, parts: Sequence[Any], static: Any) -> Any:
        if len(parts) == 1 and isinstance(parts[0], Tensor):
            return parts[0]
        return super()._assemble(parts, static)

    @classmethod
    def _static_of(cls, shape: TensorShape, count: int) -> TensorShape:
        return TensorShape([shape[axis] for axis in range(1, count)])

    @property
    def ragged_rank(self) -> int:
        """How many axes are held as row splits. They follow the first."""
        return len(self._parts) - 1

    @property
    def shape(self) -> TensorShape:
        """What is known now of the shape. A ragged axis has None."""
        flat = self._parts[0].shape
        if self.ragged_rank == 0:
            return flat
        count = self._parts[1].shape[0]
        return [count - 1 if count else None] + self._static + flat[1:]

    def _stands_for(self, value: Any) -> bool:
        """A trace relies on the lengths that it knows, so rows that have values must have those."""
        if not super()._stands_for(value):
            return False
        return not any(
            (np.diff(splits.numpy()) != length).any()
            for length, splits in zip(self._static, value._parts[1:], strict=True)
            if length is not None and isinstance(splits, Tensor) and not _core.is_symbolic(splits)
        )


class RaggedTensorSpec(RaggedParts, composites.CompositeSpec):
    """Describes ragged tensors. By default all axes but the first are ragged.

    With a `ragged_rank` of 0 it describes dense tensors that are to be the rows of a ragged one.
    """

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> None:
        shape = TensorShape(shape)
        if ragged_rank is None:
            if shape.rank is None:
                raise ValueError("a RaggedTensorSpec needs a `ragged_rank`, or a shape with a rank")
            ragged_rank = shape.rank - 1
        if not isinstance(ragged_rank, int):
            raise TypeError(f"`ragged_rank` must be an int, but is {ragged_rank!r}")
        if ragged_rank < 0 or (shape.rank is not None and ragged_rank >= shape.rank):
            raise ValueError(f"the shape {shape} cannot have a `ragged_rank` of {ragged_rank}")
        self._splits_dtype = index_dtype(row_splits_dtype)
        self._static = self._static_of(shape, ragged_rank + 1)
        counts = [None if shape[0] is None else shape[0] + 1] + [None] * ragged_rank
        self._parts = (
            TensorSpec([None] + shape[ragged_rank + 1 :] if ragged_rank else shape, dtype),
            *(TensorSpec([count], self._splits_dtype) for count in counts[:ragged_rank]),
        )

    _splits_dtype = dtypes.int64  # Counts only if there are no row splits.

    @classmethod
    def from_value(cls, value: Any) -> RaggedTensorSpec:
        """The most specific spec of `value`."""
        if not isinstance(value, RaggedParts):
            return cls(value.shape, value.dtype, 0)
        return cls(value.shape, value.dtype, value.ragged_rank, value._parts[1].dtype)

    @property
    def row_splits_dtype(self) -> DType:
        """int32 or int64."""
        return self._parts[1].dtype if self.ragged_rank else self._splits_dtype

    @property
    def value_type(self) -> Any:
        """The class of what it describes."""
        return self._value_class if self.ragged_rank else Tensor

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some value fits both."""
        if self.ragged_rank == 0 and isinstance(spec_or_value, (Tensor, TensorSpec)):
            return self._parts[0].is_compatible_with(spec_or_value)
        return super().is_compatible_with(spec_or_value)

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.ragged_rank, self.row_splits_dtype

    def _to_components(self, value: Any) -> Sequence[Any]:
        return value._parts if isinstance(value, RaggedParts) else [value]

    def _batch(self, batch_size: int | None) -> RaggedTensorSpec:
        shape = [batch_size] + self.shape
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank + 1, self.row_splits_dtype)

    def _unbatch(self) -> RaggedTensorSpec:
        if self.ragged_rank == 0:
            raise ValueError(f"{self!r} has no ragged axis, so its rows have no such spec")
        shape = self._row_shape()
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank - 1, self.row_splits_dtype)

    # A dataset holds a ragged tensor as a box: a string that can be stacked with others.

    def _box(self, value: Any) -> Tensor:
        """A scalar that holds `value`."""
        flat, *splits = self._to_components(value)
        return build.box_ragged(flat, splits, False)

    def _box_rows(self, value: Any) -> Tensor:
        """A vector with a box for each row of `value`."""
        return build.box_ragged(value.flat_values, value.nested_row_splits, True)

    def _unbox(self, boxes: Tensor) -> Any:
        """The value of this spec whose outer axes are those of `boxes`, which may have any rank."""
        parts = build.unbox_ragged(boxes, self.ragged_rank, self.dtype, self.row_splits_dtype)
        return self._from_components(parts)


def index_dtype(dtype: Any) -> DType:
    """`dtype`, if row splits can have it."""
    dtype = dtypes.as_dtype(dtype)
    if dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"rows are described by int32 or int64, not by {dtype.name}")
    return dtype
