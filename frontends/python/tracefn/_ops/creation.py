"""Ops that make tensors from a few numbers."""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build, require
from tracefn._values import dtypes


def fill(dims: Any, value: Any, name: str | None = None, layout: None = None) -> Tensor:
    """A tensor of the shape `dims` in which each element is `value`."""
    if layout is not None:
        require("fill", "layout", layout, None)
    return build.fill(dims, value, name)


def zeros(
    shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of zeros."""
    if layout is not None:
        require("zeros", "layout", layout, None)
    return build.zeros(shape, dtype, name)


def ones(
    shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of ones."""
    if layout is not None:
        require("ones", "layout", layout, None)
    return build.ones(shape, dtype, name)


def zeros_like(
    input: Any, dtype: Any = None, name: str | None = None, layout: None = None
) -> Tensor:
    """Zeros with the shape of `input`, and by default its dtype."""
    if layout is not None:
        require("zeros_like", "layout", layout, None)
    return build.zeros_like(input, dtype, name)


def ones_like(
    input: Any, dtype: Any = None, name: str | None = None, layout: None = None
) -> Tensor:
    """Ones with the shape of `input`, and by default its dtype."""
    if layout is not None:
        require("ones_like", "layout", layout, None)
    return build.ones_like(input, dtype, name)


def _is_float64(bound: Any) -> bool:
    return getattr(bound, "dtype", None) == dtypes.float64.name


def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str = "range"
) -> Tensor:
    """The numbers from `start` up to but without `limit`, or from 0 up to one argument."""
    if limit is None and dtype is None and type(start) is type(delta) is int:
        return build.range(0, start, delta, None, name)
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is not None:
        given = (b if isinstance(b, Tensor) else _core.convert(b, dtype) for b in bounds)
        return build.range(*given, dtype, name)
    # NumPy's numbers keep their dtype, and others lose no digits beside a float64.
    hint = dtypes.float64 if any(_is_float64(b) for b in bounds) else None
    return build.range(*(_core.convert(b, None, hint) for b in bounds), None, name)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: int = 0) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, both included, along a new axis."""
    return build.linspace(start, stop, num, axis, name)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """A matrix, or a batch of them, with ones on the diagonal and zeros elsewhere."""
    return build.eye(num_rows, num_columns, batch_shape, dtype, name)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Adds an axis of size `depth`, with `on_value` at each index and `off_value` elsewhere."""
    named = {value.dtype for value in (on_value, off_value) if isinstance(value, Tensor)}
    if len(named if dtype is None else named | {dtypes.as_dtype(dtype)}) > 1:
        raise TypeError("one_hot: `on_value`, `off_value` and `dtype` must agree on the dtype")
    if dtype is None:
        given = [value for value in (on_value, off_value) if value is not None]
        dtype = _core.convert(given).dtype
    on, off = (True, False) if dtype == dtypes.bool_ else (1, 0)
    on_value = _core.convert(on if on_value is None else on_value, dtype)
    off_value = _core.convert(off if off_value is None else off_value, dtype)
    return build.one_hot(indices, depth, on_value, off_value, -1 if axis is None else axis, name)


def meshgrid(*args: Any, indexing: str = "xy", name: str = "meshgrid") -> list[Tensor]:
    """Each vector, repeated over the grid of all of them. "xy" swaps the grid's first two axes."""
    return build.meshgrid(args, indexing, name)


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool_, name: str | None = None
) -> Tensor:
    """Adds an axis of size `maxlen`, by default the greatest length, true below each length."""
    return build.sequence_mask(lengths, maxlen, dtypes.bool_ if dtype is None else dtype, name)
