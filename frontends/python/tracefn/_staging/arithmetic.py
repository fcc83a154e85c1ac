"""Python's arithmetic on int64 and float64 scalars, with a check wherever the two could differ.

Each operand has bounds that are known while tracing, and a check that they settle is left out.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging.faults import Fault
from tracefn._values import dtypes
from tracefn._values.dtypes import DType

LOWEST, HIGHEST = -(2**63), 2**63 - 1

OVERFLOW = Fault(
    None,
    "a Python int that depends on a tensor condition or loop overflows 64 bits. Use a float, or "
    "keep it small with `%`.",
)
_ZERO_DIVISOR = Fault(ZeroDivisionError, "division by zero")
_ZERO_BASE = Fault(ZeroDivisionError, "0.0 cannot be raised to a negative power")
_BAD_POWER = Fault(OverflowError, "the power is too large for a float, or is no real number")
_NEGATIVE_SHIFT = Fault(ValueError, "negative shift count")
_NOT_A_NUMBER = Fault(ValueError, "cannot convert float NaN to integer")
_INFINITE = Fault(OverflowError, "cannot convert float infinity to integer")

Require = Callable[[Tensor | None, Fault], None]


class Operand(NamedTuple):
    """A scalar, with bounds on its value that are known while tracing."""

    tensor: Tensor
    low: Any = -math.inf
    high: Any = math.inf

    def may_be(self, value: int) -> bool:
        return not (value < self.low or value > self.high)

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)


def _checked(
    result: Tensor, bounds: list[int], require: Require, is_exact: Callable[[], Tensor]
) -> Operand:
    """An int between the extremes of `bounds`, which may have wrapped if those are too wide."""
    low, high = min(bounds), max(bounds)
    if low < LOWEST or high > HIGHEST:
        require(is_exact(), OVERFLOW)
    return Operand(result, min(max(low, LOWEST), HIGHEST), max(min(high, HIGHEST), LOWEST))


def _real(x: Tensor) -> Tensor:
    return ops.cast(x, dtypes.float64)


def is_near(result: Tensor, estimate: Tensor) -> Tensor:
    """Whether an int64 has not wrapped, which would move it 2**64 from its float64 estimate."""
    return abs(_real(result) - estimate) < 2.0**62


def _add(x: Operand, y: Operand, require: Require) -> Operand:
    total = x.tensor + y.tensor

    def is_exact() -> Tensor:
        if y.low >= 0 or x.low >= 0:
            return total >= (x if y.low >= 0 else y).tensor
        return ((total ^ x.tensor) & (total ^ y.tensor)) >= 0

    return _checked(total, [x.low + y.low, x.high + y.high], require, is_exact)


def _subtract(x: Operand, y: Operand, require: Require) -> Operand:
    rest = x.tensor - y.tensor

    def is_exact() -> Tensor:
        if y.low >= 0:
            return rest <= x.tensor
        return ((x.tensor ^ y.tensor) & (x.tensor ^ rest)) >= 0

    return _checked(rest, [x.low - y.high, x.high - y.low], require, is_exact)


def _multiply(x: Operand, y: Operand, require: Require) -> Operand:
    product = x.tensor * y.tensor

    def is_exact() -> Tensor:
        for factor, other in ((x, y), (y, x)):
            if factor.low == factor.high > 0:
                least, most = -(-LOWEST // factor.low), HIGHEST // factor.low
                return (other.tensor >= least) & (other.tensor <= most)
        return is_near(product, _real(x.tensor) * _real(y.tensor))

    return _checked(product, [a * b for a in x[1:] for b in y[1:]], require, is_exact)


def _floor_divide(x: Operand, y: Operand, require: Require) -> Operand:
    if y.may_be(0):
        require(None, _ZERO_DIVISOR)
    quotient = x.tensor // y.tensor
    if y.low > 0 or y.high < 0:
        bounds = [a // b for a in x[1:] for b in y[1:]]
    else:
        bounds = [-x.magnitude, x.magnitude]
    # Only LOWEST // -1 wraps, and there all three are negative.
    return _checked(quotient, bounds, require, lambda: (quotient & x.tensor & y.tensor) >= 0)


def _modulo(x: Operand, y: Operand, require: Require) -> Operand:
    if y.may_be(0):
        require(None, _ZERO_DIVISOR)
    return Operand(x.tensor % y.tensor, min(y.low + 1, 0), max(y.high - 1, 0))


def _power(x: Operand, y: Operand, require: Require) -> Operand:
    power = x.tensor**y.tensor
    most = max(x.magnitude, 1) ** min(max(y.high, 0), 64)
    return _checked(
        power,
        [-most if x.low < 0 else 0, most],
        require,
        lambda: is_near(power, _real(x.tensor) ** _real(y.tensor)),
    )


def _shift_left(x: Operand, y: Operand, require: Require) -> Operand:
    if y.low < 0:
        require(y.tensor >= 0, _NEGATIVE_SHIFT)
    shifted = x.tensor << y.tensor  # The op takes a count above 63 as 63.

    def is_exact() -> Tensor:
        comes_back = (shifted >> y.tensor) == x.tensor
        return comes_back if y.high < 64 else comes_back & ((y.tensor < 64) | (x.tensor == 0))

    bounds = [a << min(max(b, 0), 64) for a in x[1:] for b in y[1:]]
    return _checked(shifted, bounds, require, is_exact)


def _shift_right(x: Operand, y: Operand, require: Require) -> Operand:
    if y.low < 0:
        require(y.tensor >= 0, _NEGATIVE_SHIFT)
    bounds = [a >> max(b, 0) for a in x[1:] for b in y[1:]]
    return Operand(x.tensor >> y.tensor, min(bounds), max(bounds))


def _bitwise(function: Callable[[Any, Any], Any]) -> Callable[..., Operand]:
    def apply(x: Operand, y: Operand, _: Require) -> Operand:
        masks = [each.high for each in (x, y) if each.low >= 0]
        if function is operator.and_ and masks:
            return Operand(x.tensor & y.tensor, 0, min(masks))
        limit = 1 << min(max(x.magnitude, y.magnitude).bit_length(), 63)
        return Operand(function(x.tensor, y.tensor), 0 if len(masks) == 2 else -limit, limit - 1)

    return apply


def absolute(x: Operand, require: Require) -> Operand:
    """`abs(x)` for an int."""
    result = abs(x.tensor)
    return _checked(result, [0, x.magnitude], require, lambda: result >= 0)


def _dividing(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Operand]:
    def apply(x: Operand, y: Operand, require: Require) -> Operand:
        if y.may_be(0):
            require(y.tensor != 0, _ZERO_DIVISOR)
        return Operand(function(x.tensor, y.tensor))

    return apply


def _whole_quotient(x: Tensor, y: Tensor) -> Tensor:
    """`x // y` as Python has it: 1.0 // 0.1 is 9.0, though 1.0 / 0.1 rounds to 10.0."""
    rest = x % y
    return ops.where(abs(rest) == math.inf, -1.0, ops.round((x - rest) / y))


def _real_power(x: Operand, y: Operand, require: Require) -> Operand:
    power = x.tensor**y.tensor
    is_given = [abs(each.tensor) < math.inf for each in (x, y)]
    if x.may_be(0) and y.low < 0:
        require((x.tensor != 0) | (y.tensor >= 0) | ~is_given[1], _ZERO_BASE)
    if not (x.low >= 0 and x.high <= 1 and y.low >= 0):
        require((abs(power) < math.inf) | ~(is_given[0] & is_given[1]), _BAD_POWER)
    return Operand(power)


def _complex_power(x: Operand, y: Operand, require: Require) -> Operand:
    if x.may_be(0):
        is_natural = (ops.real(y.tensor) >= 0) & (ops.imag(y.tensor) == 0)
        require((x.tensor != 0) | is_natural, _ZERO_BASE)
    return Operand(x.tensor**y.tensor)


# By the kind in which an operator computes. Any other is the same for tensors as for numbers.
OPERATORS: dict[type, dict[Any, Callable[[Operand, Operand, Require], Operand]]] = {
    bool: {},
    int: {
        operator.add: _add,
        operator.sub: _subtract,
        operator.mul: _multiply,
        operator.floordiv: _floor_divide,
        operator.mod: _modulo,
        operator.pow: _power,
        operator.lshift: _shift_left,
        operator.rshift: _shift_right,
        **{each: _bitwise(each) for each in (operator.and_, operator.or_, operator.xor)},
    },
    float: {
        operator.truediv: _dividing(operator.truediv),
        operator.floordiv: _dividing(_whole_quotient),
        operator.mod: _dividing(operator.mod),
        operator.pow: _real_power,
    },
    complex: {operator.truediv: _dividing(operator.truediv), operator.pow: _complex_power},
}


def truncated(x: Tensor, require: Require) -> Tensor:
    """`int(x)` for a float or a uint64, as an int64."""
    if x.dtype.is_floating:
        x = _real(x)
        size = abs(x)
        require(size <= math.inf, _NOT_A_NUMBER)
        require(size != math.inf, _INFINITE)
        require((x >= -(2.0**63)) & (x < 2.0**63), OVERFLOW)
    else:
        require(x <= HIGHEST, OVERFLOW)
    return ops.cast(x, dtypes.int64)


def misfit(dtype: DType) -> Fault:
    text = f"a Python int overflows the dtype that it takes as a tensor, {dtype.name}."
    return Fault(None, f"{text} Use an int64 tensor.")


def check_fit(x: Operand, dtype: DType, require: Require) -> None:
    """Requires an integer dtype to hold all of `x`, which may have any shape."""
    tests = [x.tensor >= dtype.min] if x.low < dtype.min else []
    tests += [x.tensor <= dtype.max] if x.high > dtype.max else []
    if tests:
        fits = tests[0] & tests[1] if len(tests) == 2 else tests[0]
        require(fits if fits.shape.rank == 0 else ops.reduce_all(fits), misfit(dtype))
