"""Ops that combine the elements along axes."""

from __future__ import annotations

from typing import Any, Protocol

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build, named, truths
from tracefn._values import dtypes


class Reduction(Protocol):
    def __call__(
        self, input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor: ...


def _reduction(op: str, doc: str, of_truths: bool = False) -> Reduction:
    builder = _core.builder(op)

    def function(
        input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        return builder(truths(input_tensor) if of_truths else input_tensor, axis, keepdims, name)

    doc += " along `axis`: one, several, or all if it is None. `keepdims` leaves them with size 1."
    return named(function, __name__, op, doc)


reduce_all = _reduction("reduce_all", "Whether all elements hold", of_truths=True)
reduce_any = _reduction("reduce_any", "Whether any element holds", of_truths=True)
reduce_logsumexp = _reduction("reduce_logsumexp", "`log(sum(exp(x)))`, with no overflow,")
reduce_max = _reduction("reduce_max", "The greatest element")
reduce_mean = _reduction("reduce_mean", "The mean, in the dtype of the input,")
reduce_min = _reduction("reduce_min", "The least element")
reduce_prod = _reduction("reduce_prod", "The product")
reduce_std = _reduction("reduce_std", "The root of the variance")
reduce_sum = _reduction("reduce_sum", "The sum")
reduce_variance = _reduction("reduce_variance", "The mean square distance from the mean")


def argmax(
    input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """The index of the first greatest element along `axis`, which is 0 by default."""
    return build.argmax(input, 0 if axis is None else axis, output_type or dtypes.int64, name)


def argmin(
    input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """The index of the first least element along `axis`, which is 0 by default."""
    return build.argmin(input, 0 if axis is None else axis, output_type or dtypes.int64, name)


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


def count_nonzero(
    input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """How many elements along `axis` are not zero, false or empty."""
    return build.count_nonzero(input, axis, keepdims, dtype, name)
