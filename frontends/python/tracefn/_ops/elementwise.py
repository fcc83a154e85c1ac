"""Ops on each element. Operands have one dtype, and their shapes are broadcast."""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import Binary, Unary, build, for_cast, named, truths


def _unary(op: str, doc: str) -> Unary:
    builder = _core.builder(op)

    def function(x: Any, name: str | None = None) -> Tensor:
        return builder(x, name)

    return named(function, __name__, op, f"{doc} (for each element).")


def _binary(op: str, doc: str) -> Binary:
    builder = _core.builder(op)

    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return builder(x, y, name)

    return named(function, __name__, op, f"{doc} (for each pair of elements).")


abs = _unary("abs", "The absolute value")
acos = _unary("acos", "The arc cosine")
acosh = _unary("acosh", "The inverse hyperbolic cosine")
asin = _unary("asin", "The arc sine")
asinh = _unary("asinh", "The inverse hyperbolic sine")
atan = _unary("atan", "The arc tangent")
atanh = _unary("atanh", "The inverse hyperbolic tangent")
ceil = _unary("ceil", "The least integer that is not below")
cos = _unary("cos", "The cosine")
cosh = _unary("cosh", "The hyperbolic cosine")
erf = _unary("erf", "The error function")
erfc = _unary("erfc", "`1 - erf(x)`, accurate for large `x`")
exp = _unary("exp", "`e ** x`")
expm1 = _unary("expm1", "`exp(x) - 1`, accurate near 0")
floor = _unary("floor", "The greatest integer that is not above")
invert = _unary("invert", "The bits, flipped")
is_finite = _unary("is_finite", "Whether it is neither infinite nor NaN")
is_inf = _unary("is_inf", "Whether it is infinite")
is_nan = _unary("is_nan", "Whether it is NaN")
log = _unary("log", "The natural logarithm")
log1p = _unary("log1p", "`log(1 + x)`, accurate near 0")
log_sigmoid = _unary("log_sigmoid", "`log(sigmoid(x))`, with no overflow")
negative = _unary("negative", "`-x`")
reciprocal = _unary("reciprocal", "`1 / x`")
rint = _unary("rint", "The nearest integer; halves go to the even one")
round = _unary("round", "The nearest integer; halves go to the even one")
rsqrt = _unary("rsqrt", "`1 / sqrt(x)`")
sigmoid = _unary("sigmoid", "`1 / (1 + exp(-x))`")
sign = _unary("sign", "-1, 0 or 1")
sin = _unary("sin", "The sine")
sinh = _unary("sinh", "The hyperbolic sine")
sqrt = _unary("sqrt", "The square root")
square = _unary("square", "`x * x`")
tan = _unary("tan", "The tangent")
tanh = _unary("tanh", "The hyperbolic tangent")

add = _binary("add", "`x + y`")
bitwise_and = _binary("bitwise_and", "`x & y`")
bitwise_or = _binary("bitwise_or", "`x | y`")
bitwise_xor = _binary("bitwise_xor", "`x ^ y`")
divide = _binary("divide", "`x / y`; integers give floats")
divide_no_nan = _binary("divide_no_nan", "`x / y`, or 0 where `y` is 0")
equal = _binary("equal", "`x == y`")
floordiv = _binary("floordiv", "`x // y`, rounded towards minus infinity")
floormod = _binary("floormod", "`x % y`, with the sign of `y`")
greater = _binary("greater", "`x > y`")
greater_equal = _binary("greater_equal", "`x >= y`")
left_shift = _binary("left_shift", "`x << y`")
less = _binary("less", "`x < y`")
less_equal = _binary("less_equal", "`x <= y`")
maximum = _binary("maximum", "The greater; NaN if either is")
minimum = _binary("minimum", "The lesser; NaN if either is")
multiply = _binary("multiply", "`x * y`")
multiply_no_nan = _binary("multiply_no_nan", "`x * y`, or 0 where `y` is 0")
not_equal = _binary("not_equal", "`x != y`")
pow = _binary("pow", "`x ** y`")
right_shift = _binary("right_shift", "`x >> y`")
squared_difference = _binary("squared_difference", "`(x - y) ** 2`")
subtract = _binary("subtract", "`x - y`")
xlogy = _binary("xlogy", "`x * log(y)`, or 0 where `x` is 0")


def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of each point `(x, y)`, from -pi to pi."""
    return build.atan2(y, x, name)


def logical_not(x: Any, name: str | None = None) -> Tensor:
    """`not x` (for each element)."""
    return build.logical_not(truths(x), name)


def logical_and(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x and y` (for each pair of elements)."""
    return build.logical_and(truths(x), truths(y), name)


def logical_or(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x or y` (for each pair of elements)."""
    return build.logical_or(truths(x), truths(y), name)


def logical_xor(x: Any, y: Any, name: str = "LogicalXor") -> Tensor:
    """Whether just one holds (for each pair of elements)."""
    return build.logical_xor(truths(x), truths(y), name)


def add_n(inputs: Any, name: str | None = None) -> Tensor:
    """The sum of a list of tensors of one shape."""
    inputs = tuple(inputs)
    if not inputs:
        raise ValueError("add_n needs at least one tensor")
    return build.add_n(inputs, name)


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`x` as another dtype. Floats become integers by rounding towards 0."""
    return build.cast(x if type(x) is Tensor else for_cast(x, dtype), dtype, name)


def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another dtype. A wider one takes up the last axis; a narrower adds one."""
    return build.bitcast(input, type, name)


def clip_by_value(
    t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None
) -> Tensor:
    """`t`, with each element brought between the two bounds."""
    return build.clip_by_value(t, clip_value_min, clip_value_max, name)
