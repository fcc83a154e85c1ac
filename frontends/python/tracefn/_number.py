"""A Python number whose value is decided when the graph runs."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tracefn import _core, _dtypes, errors
from tracefn._core import Tensor
from tracefn._dtypes import DType
from tracefn._ops import elementwise
from tracefn._variable import Variable

KINDS: tuple[type, ...] = (bool, int, float)  # Each can hold the ones before it.
# What holds a Python number exactly, and what it becomes as a tensor.
EXACT = {bool: _dtypes.bool_, int: _dtypes.int64, float: _dtypes.float64}
DEFAULT = {bool: _dtypes.bool_, int: _dtypes.int32, float: _dtypes.float32}


def kind_of(value: Any) -> type | None:
    """bool, int or float for a Python number or a Number, and otherwise None."""
    if isinstance(value, Number):
        return value.kind
    return type(value) if type(value) in EXACT else None


def wider(*kinds: Any) -> type:
    return max(kinds, key=KINDS.index)


def fits(kind: type, dtype: DType) -> bool:
    """Whether a Python number of this kind converts to `dtype`."""
    if kind is bool:
        return dtype == _dtypes.bool_
    return dtype.is_floating or (kind is int and dtype.is_integer)


def as_tensor(number: Any, dtype: DType) -> Tensor:
    """A Python number or a Number, in a dtype that is at least as wide in kind."""
    if isinstance(number, Number):
        return number.cast(dtype)
    return _core.convert(number if dtype == _dtypes.bool_ else +number, dtype)


def _binary(function: Callable[[Any, Any], Any], least: type, reflected: bool = False) -> Any:
    """An operator on numbers that computes in the kind `least`, or in a wider operand's."""
    compares = function.__name__ in ("lt", "le", "gt", "ge", "eq", "ne")

    def method(self: Number, other: Any) -> Any:
        if isinstance(other, (np.float64, np.int64)):  # As `np.sqrt(2)`: it has no dtype to keep.
            other = other.item()
        kind = kind_of(other)
        if kind is not None:
            kind = wider(least, self.kind, kind)
            operands = self.cast(EXACT[kind]), as_tensor(other, EXACT[kind])
        elif isinstance(other, (Tensor, Variable)) or hasattr(other, "__array__"):
            other = _core.convert(other)
            operands = self.__tf_tensor__(other.dtype), other
        else:
            return NotImplemented
        result = function(*(reversed(operands) if reflected else operands))
        return result if kind is None else Number(bool if compares else kind, result)

    return method


def _both(function: Callable[[Any, Any], Any], least: type) -> tuple[Any, Any]:
    return _binary(function, least), _binary(function, least, reflected=True)


class Number:
    """Stands for a bool, int or float that a tensor loop or branch computes.

    As the Python number would, it takes the dtype of any tensor that it meets. Among numbers it
    computes in 64 bits.
    """

    __slots__ = ("_tensor", "kind")
    __array_ufunc__ = None

    def __init__(self, kind: type, tensor: Tensor) -> None:
        self.kind = kind
        self._tensor = tensor  # A scalar of any dtype that holds the value.

    @property
    def storage(self) -> DType:
        return self._tensor.dtype

    def cast(self, dtype: DType) -> Tensor:
        return (
            self._tensor if dtype == self._tensor.dtype else elementwise.cast(self._tensor, dtype)
        )

    def belongs_to(self, trace: Any) -> bool:
        return trace.owns(self._tensor)

    def inspect(self) -> type:
        """Its kind, for a decision that would differ if it were a tensor."""
        return self.kind

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        if dtype is None or not fits(self.kind, dtype):
            dtype = DEFAULT[self.kind]
        result = self.cast(dtype)
        if dtype.is_integer and not np.can_cast(self.storage.as_numpy_dtype, dtype.as_numpy_dtype):
            from tracefn._staging.context import require_fit

            # A Python int would be refused, or become an int64, which a graph cannot do.
            wide = self.cast(EXACT[int])
            low, high = max(dtype.min, EXACT[int].min), min(dtype.max, EXACT[int].max)
            require_fit(Number(bool, (wide >= low) & (wide <= high)))
        return result

    def __getattr__(self, name: str) -> Any:
        # In TensorFlow it is a tensor, so programs ask it for `dtype` and `shape`.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.cast(DEFAULT[self.kind]), name)

    def __getitem__(self, key: Any) -> Tensor:
        return self.__tf_tensor__()[key]

    def __repr__(self) -> str:
        return f"<symbolic {self.kind.__name__}>"

    def _unknown(self, *_: Any) -> Any:
        file, line = _core.source_line()
        raise errors.OperatorNotAllowedInGraphError(
            f"{file}:{line}: this {self.kind.__name__} depends on a tensor condition or loop, so "
            "it has no value while tracing and cannot be used as a Python bool, index or key. "
            "Use it with tensors: tf.gather(items, i) in place of items[i]."
        )

    __bool__ = __index__ = __int__ = __float__ = __hash__ = __iter__ = _unknown

    __add__, __radd__ = _both(operator.add, int)
    __sub__, __rsub__ = _both(operator.sub, int)
    __mul__, __rmul__ = _both(operator.mul, int)
    __truediv__, __rtruediv__ = _both(operator.truediv, float)
    __floordiv__, __rfloordiv__ = _both(operator.floordiv, int)
    __mod__, __rmod__ = _both(operator.mod, int)
    _power, __rpow__ = _both(operator.pow, int)
    __and__, __rand__ = _both(operator.and_, bool)
    __or__, __ror__ = _both(operator.or_, bool)
    __xor__, __rxor__ = _both(operator.xor, bool)
    __lt__, __gt__ = _binary(operator.lt, int), _binary(operator.gt, int)
    __le__, __ge__ = _binary(operator.le, int), _binary(operator.ge, int)
    __eq__, __ne__ = _binary(operator.eq, bool), _binary(operator.ne, bool)

    def __pow__(self, other: Any) -> Any:
        return self._power(float(other) if type(other) is int and other < 0 else other)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __lshift__(self, other: Any) -> Any:
        return self * 2**other

    def __rlshift__(self, other: Any) -> Any:
        return other * 2**self

    def __rshift__(self, other: Any) -> Any:
        return self // 2**other

    def __rrshift__(self, other: Any) -> Any:
        return other // 2**self

    def __round__(self) -> Number:
        if self.inspect() is not float:
            return +self
        return Number(int, elementwise.cast(elementwise.round(self.cast(EXACT[float])), EXACT[int]))

    def _unary(self, function: Callable[[Tensor], Tensor]) -> Number:
        kind = wider(int, self.kind)
        return Number(kind, function(self.cast(EXACT[kind])))

    def __neg__(self) -> Number:
        return self._unary(operator.neg)

    def __pos__(self) -> Number:
        return self._unary(lambda tensor: tensor)

    def __abs__(self) -> Number:
        return self._unary(abs)

    def __invert__(self) -> Number:
        return -self - 1
