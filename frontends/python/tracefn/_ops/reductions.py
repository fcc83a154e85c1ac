"""Ops that combine the elements along axes."""

from __future__ import annotations

from typing import Any, Protocol

from tracefn import _core, _dtypes
from tracefn._core import Tensor
from tracefn._ops import build, named, require


class Reduction(Protocol):
    def __call__(
        self, input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor: ...


def _reduction(op: str, doc: str) -> Reduction:
    builder = _core.builder(op)

    def function(
        input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        return builder(input_tensor, axis, keepdims, name)

    doc += " along `axis`: one, several, or all if it is None. `keepdims` leaves them with size 1."
    return named(function, __name__, op, doc)


reduce_all = _reduction("reduce_all", "Whether all elements hold")
reduce_any = _reduction("reduce_any", "Whether any element holds")
reduce_max = _reduction("reduce_max", "The greatest element")
reduce_mean = _reduction("reduce_mean", "The mean, in the dtype of the input,")
reduce_min = _reduction("reduce_min", "The least element")
reduce_prod = _reduction("reduce_prod", "The product")
reduce_sum = _reduction("reduce_sum", "The sum")


def argmax(
    input: Any, axis: Any = None, output_type: Any = _dtypes.int64, name: str | None = None
) -> Tensor:
    """The index of the first greatest element along `axis`, which is 0 by default."""
    return build.argmax(input, 0 if axis is None else axis, output_type, name)


def argmin(
    input: Any, axis: Any = None, output_type: Any = _dtypes.int64, name: str | None = None
) -> Tensor:
    """The index of the first least element along `axis`, which is 0 by default."""
    return build.argmin(input, 0 if axis is None else axis, output_type, name)


def cumsum(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """The running sum. With `exclusive`, each leaves out its own element."""
    return build.cumsum(x, axis, exclusive, reverse, name)


def cumprod(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """The running product. With `exclusive`, each leaves out its own element."""
    return build.cumprod(x, axis, exclusive, reverse, name)


def unsorted_segment_sum(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The sum of the slices of `data` that have each id. Negative ids are left out."""
    return build.unsorted_segment_sum(data, segment_ids, num_segments, name)


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    name: str | None = None,
) -> Tensor:
    """The matrix product over the last two axes. The others are broadcast.

    For real numbers, an adjoint is a transpose. The hints about sparsity change no result.
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("matmul: an operand may be transposed or adjoint, but not both")
    result = build.matmul(a, b, transpose_a or adjoint_a, transpose_b or adjoint_b, name)
    if output_type is not None:
        require("matmul", "output_type", output_type, result.dtype)
    return result
