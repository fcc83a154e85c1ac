"""Checks that run on each call, in program order. One that fails raises InvalidArgumentError."""

from __future__ import annotations

from typing import Any

import numpy as np

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build, truths
from tracefn._staging import text
from tracefn._values import dtypes

__all__ = [
    "Assert",
    "assert_equal",
    "assert_greater",
    "assert_greater_equal",
    "assert_less",
    "assert_less_equal",
    "assert_near",
    "assert_non_negative",
    "assert_positive",
    "check_numerics",
]

_assert = _core.builder("assert")


def Assert(
    condition: Any, data: Any, summarize: int | None = None, name: str | None = None
) -> None:
    """Fails unless the bool scalar `condition` holds, and shows `summarize` elements of `data`."""
    parts = (text.assertion_data(each) if type(each) is str and each else [each] for each in data)
    tensors = [_core.convert(each) for part in parts for each in part]
    _assert(truths(condition), tensors, 3 if summarize is None else summarize, name)


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """`tensor`, unless it holds a NaN or an infinity."""
    return build.check_numerics(tensor, message, name)


def _pair(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    x = _core.convert(x, None, y.dtype if isinstance(y, (Tensor, _core.VariableBase)) else None)
    return x, _core.convert(y, None, x.dtype)


def _check(
    holds: Tensor, claim: str, operands: Any, message: Any, summarize: int | None, name: str | None
) -> None:
    data = [] if message is None else [message]
    data.append(f"Condition {claim} did not hold element-wise:")
    for label, operand in zip("xy", operands, strict=False):
        data += [f"{label} =", operand]
    Assert(build.reduce_all(holds, None, False), data, summarize, name)


def _compare(op: Any, sign: str, x: Any, y: Any, *options: Any) -> None:
    operands = _pair(x, y)
    _check(op(*operands), f"x {sign} y", operands, *options)


def assert_equal(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Fails unless `x == y` everywhere."""
    _compare(build.equal, "==", x, y, message, summarize, name)


def assert_less(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Fails unless `x < y` everywhere."""
    _compare(build.less, "<", x, y, message, summarize, name)


def assert_less_equal(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Fails unless `x <= y` everywhere."""
    _compare(build.less_equal, "<=", x, y, message, summarize, name)


def assert_greater(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Fails unless `x > y` everywhere."""
    _compare(build.greater, ">", x, y, message, summarize, name)


def assert_greater_equal(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Fails unless `x >= y` everywhere."""
    _compare(build.greater_equal, ">=", x, y, message, summarize, name)


def assert_positive(
    x: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Fails unless `x > 0` everywhere."""
    x = _core.convert(x)
    _check(x > 0, "x > 0", [x], message, summarize, name)


def assert_non_negative(
    x: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Fails unless `x >= 0` everywhere."""
    x = _core.convert(x)
    _check(x >= 0, "x >= 0", [x], message, summarize, name)


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Fails unless `abs(x - y) <= atol + rtol * abs(y)`. Both default to 10 times the epsilon."""
    x, y = _pair(x, y)
    if not x.dtype.is_floating:
        raise TypeError(f"assert_near needs floats, but `x` has the dtype {x.dtype.name}")
    default = 10 * (2.0**-7 if x.dtype is dtypes.bfloat16 else float(np.finfo(x.dtype.name).eps))
    tolerance = abs(y) * (default if rtol is None else rtol) + (default if atol is None else atol)
    _check(abs(x - y) <= tolerance, "x ~= y", [x, y], message, summarize, name)
