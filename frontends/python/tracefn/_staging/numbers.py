"""A Python number whose value is decided when the graph runs."""

from __future__ import annotations

import math
import operator
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tracefn import _core, errors
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging import arithmetic, faults
from tracefn._staging.arithmetic import Operand, Require
from tracefn._values import dtypes, origins
from tracefn._values.dtypes import DType
from tracefn._values.variable import Variable

KINDS: tuple[type, ...] = (bool, int, float, complex)  # Each can hold the ones before it.
# What holds a Python number exactly, and what it becomes as a tensor.
EXACT = {bool: dtypes.bool_, int: dtypes.int64, float: dtypes.float64, complex: dtypes.complex128}
DEFAULT = EXACT | {int: dtypes.int32, float: dtypes.float32}
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
_OF_COMPLEX = {
    getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "pow", "eq", "ne")
}
# The text that these make of a value is only ever shown to a person.
_REPORTERS = frozenset("IPython _pydevd_bundle _pytest absl logging pdb traceback".split())

Bounds = tuple[Any, Any]


def kind_of(value: Any) -> type | None:
    """One of KINDS for a Python number or a Number, and otherwise None."""
    if isinstance(value, Number):
        return value.kind
    return type(value) if type(value) in EXACT else None


def wider(*kinds: Any) -> type:
    return max(kinds, key=KINDS.index)


def fits(kind: type, dtype: DType) -> bool:
    """Whether a Python number of this kind converts to `dtype`."""
    if kind is bool:
        return dtype == dtypes.bool_
    if kind is complex:
        return dtype.is_complex
    return dtype.is_numeric if kind is int else dtype.is_floating or dtype.is_complex


def bounds_of(dtype: DType) -> Bounds:
    """The least and the greatest value of a number that is stored in `dtype`."""
    if dtype.is_integer:
        return dtype.min, min(dtype.max, arithmetic.HIGHEST)
    return (-math.inf, math.inf) if dtype.is_numeric else (0, 1)


def as_tensor(number: Any, dtype: DType) -> Tensor:
    """A Python number or a Number, in a dtype that is at least as wide in kind."""
    if isinstance(number, Number):
        return number.fitted(dtype)
    return _core.convert(number if dtype == dtypes.bool_ else +number, dtype)


def _operand(number: Any, kind: type) -> Operand:
    if isinstance(number, Number):
        return Operand(number.cast(EXACT[kind]), *number.bounds)
    bounds = () if type(number) is complex else (+number, +number)
    return Operand(as_tensor(number, EXACT[kind]), *bounds)


def compute(function: Any, least: type, x: Any, y: Any, require: Require) -> Number:
    """An operator on two numbers, in the kind `least` or in a wider operand's."""
    if function is operator.pow and type(y) is int and y < 0:
        least = float
    kind = wider(least, kind_of(x), kind_of(y))
    if kind is complex and function not in _OF_COMPLEX:
        raise TypeError(f"complex numbers have no operator `{function.__name__.rstrip('_')}`")
    left, right = _operand(x, kind), _operand(y, kind)
    checked = arithmetic.OPERATORS[kind].get(function)
    if checked is None:
        result = function(left.tensor, right.tensor)
        return Number(bool if function in _COMPARISONS else kind, result)
    for each in (x, y):
        if isinstance(each, Number):
            each.inspect()  # A tensor would not be checked.
    tensor, low, high = checked(left, right, require)
    return Number(kind, tensor, (low, high))


def _binary(function: Callable[[Any, Any], Any], least: type, reflected: bool = False) -> Any:
    def method(self: Number, other: Any) -> Any:
        if isinstance(other, (np.float64, np.int64, np.complex128)):
            # As `np.sqrt(2)`: it has no dtype to keep.
            other = other.item()
        if kind_of(other) is not None:
            x, y = (other, self) if reflected else (self, other)
            return compute(function, least, x, y, faults.require)
        if hasattr(type(other), "meets_numbers") and function not in _COMPARISONS:
            return NotImplemented
        if not (isinstance(other, (Tensor, Variable)) or hasattr(other, "__array__")):
            return NotImplemented
        other = _core.convert(other)
        own = self.__tf_tensor__(other.dtype)
        return function(other, own) if reflected else function(own, other)

    return method


def _both(function: Callable[[Any, Any], Any], least: type) -> tuple[Any, Any]:
    return _binary(function, least), _binary(function, least, reflected=True)


def _refuse(what: str, advice: str, place: tuple[str, int] | None = None) -> NoReturn:
    file, line = place or _core.source_line()
    raise errors.OperatorNotAllowedInGraphError(
        f"{file}:{line}: this {what} depends on a tensor condition or loop, so it has no value "
        f"while tracing and {advice}"
    )


def _makes_text(frame: types.FrameType) -> bool:
    """Whether `frame` only passes on the text of an object that holds the value."""
    is_wrapper = frame.f_globals.get("__name__") in ("dataclasses", "reprlib")
    return is_wrapper or frame.f_code.co_name in ("__format__", "__repr__", "__str__")


def check_placeholder(what: str) -> None:
    """Call this from `__repr__` and the like. It refuses text that the program may act on."""
    caller = sys._getframe(1)
    while caller.f_back is not None and _makes_text(caller):
        caller = caller.f_back
    package, _, inner = str(caller.f_globals.get("__name__")).partition(".")
    # These parts of tracefn call the user's own choice of function, as in `map(str, items)`.
    is_own = package == "tracefn" and not inner.startswith(("_autograph", "_values.nests", "nest"))
    is_reported = is_own or inner == "_autograph.prints" or package in _REPORTERS
    if _core.is_tracing() and not is_reported:
        is_library = origins.is_library(caller.f_globals, caller.f_code)
        refuse_text(what, None if is_library else (caller.f_code.co_filename, caller.f_lineno))


def refuse_text(what: str, place: tuple[str, int] | None = None) -> NoReturn:
    _refuse(
        what,
        "cannot be made into text. To choose by it, use `==` or tf.gather. To show it, give it to "
        "tf.print, or format it right inside `print`, `raise` or `assert`.",
        place,
    )


class Number:
    """Stands for a bool, int, float or complex that a tensor loop or branch computes.

    As the Python number would, it takes the dtype of any tensor that it meets. Among numbers it
    computes in 64 bits, and the call fails where that would not give Python's result.
    """

    __slots__ = ("_bounds", "_tensor", "kind")
    __array_ufunc__ = None
    tag: Any = None  # Only for one that may turn out to be a tensor: see chosen.py.

    def __init__(self, kind: type, tensor: Tensor, bounds: Bounds | None = None) -> None:
        self.kind = kind
        self._tensor = tensor  # A scalar of any dtype that holds the value.
        self._bounds = bounds

    @staticmethod
    def of(kind: type, scalar: Tensor) -> Number:
        """`int(scalar)` or `float(scalar)`."""
        if scalar.dtype.is_complex:
            raise TypeError(f"a complex number does not convert to {kind.__name__}")
        if kind is int and (scalar.dtype.is_floating or scalar.dtype == dtypes.uint64):
            return Number(int, arithmetic.truncated(scalar, faults.require))
        is_held = scalar.dtype.is_integer if kind is int else scalar.dtype.is_floating
        if is_held:
            return Number(kind, scalar)
        return Number(kind, ops.cast(scalar, EXACT[kind]), bounds_of(scalar.dtype))

    @property
    def storage(self) -> DType:
        return self._tensor.dtype

    @property
    def bounds(self) -> Bounds:
        """The least and the greatest value that it may have."""
        return self._bounds or bounds_of(self.storage)

    def cast(self, dtype: DType) -> Tensor:
        """As tf.cast, which wraps."""
        return self._tensor if dtype == self._tensor.dtype else ops.cast(self._tensor, dtype)

    def fitted(self, dtype: DType, require: Require = faults.require) -> Tensor:
        """As `cast`, but the call fails unless an integer dtype holds the value."""
        if dtype.is_integer and dtype != self.storage:
            low, high = self._bounds or bounds_of(self.storage)
            if low < dtype.min or high > dtype.max:
                arithmetic.check_fit(Operand(self.cast(EXACT[int]), low, high), dtype, require)
        return self.cast(dtype)

    def belongs_to(self, trace: Any) -> bool:
        return trace.owns(self._tensor)

    def inspect(self) -> type:
        """Returns `kind`. Call it for a decision that would differ if this were a tensor."""
        return self.kind

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        if dtype is None or not fits(self.kind, dtype):
            dtype = DEFAULT[self.kind]
        return self.fitted(dtype)

    def __getattr__(self, name: str) -> Any:
        # In TensorFlow it is a tensor, so programs ask it for `dtype` and `shape`.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.cast(DEFAULT[self.kind]), name)

    def __getitem__(self, key: Any) -> Tensor:
        return self.__tf_tensor__()[key]

    def __repr__(self, format_spec: str = "") -> str:
        check_placeholder(self.kind.__name__)
        return f"<symbolic {self.kind.__name__}>"

    __format__ = __repr__

    def _unknown(self, *_: Any) -> Any:
        _refuse(
            self.kind.__name__,
            "cannot be used as a Python bool, index or key. Use it with tensors: "
            "tf.gather(items, i) in place of items[i].",
        )

    __bool__ = __index__ = __int__ = __float__ = __complex__ = __hash__ = __iter__ = _unknown

    __add__, __radd__ = _both(operator.add, int)
    __sub__, __rsub__ = _both(operator.sub, int)
    __mul__, __rmul__ = _both(operator.mul, int)
    __truediv__, __rtruediv__ = _both(operator.truediv, float)
    __floordiv__, __rfloordiv__ = _both(operator.floordiv, int)
    __mod__, __rmod__ = _both(operator.mod, int)
    __pow__, __rpow__ = _both(operator.pow, int)
    __lshift__, __rlshift__ = _both(operator.lshift, int)
    __rshift__, __rrshift__ = _both(operator.rshift, int)
    __and__, __rand__ = _both(operator.and_, bool)
    __or__, __ror__ = _both(operator.or_, bool)
    __xor__, __rxor__ = _both(operator.xor, bool)
    __lt__, __gt__ = _binary(operator.lt, int), _binary(operator.gt, int)
    __le__, __ge__ = _binary(operator.le, int), _binary(operator.ge, int)
    __eq__, __ne__ = _binary(operator.eq, bool), _binary(operator.ne, bool)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __round__(self) -> Number:
        if self.inspect() is complex:
            raise TypeError("a complex number cannot be rounded")
        if self.kind is not float:
            return +self
        return Number.of(int, ops.round(self.cast(EXACT[float])))

    def __pos__(self) -> Number:
        kind = wider(int, self.kind)
        return Number(kind, self.cast(EXACT[kind]), self.bounds)

    def __neg__(self) -> Number:
        if self.kind in (float, complex):
            return Number(self.kind, -self.cast(EXACT[self.kind]))
        return 0 - self

    def _part(self, function: Callable[[Tensor], Tensor]) -> Number:
        kind = wider(int, self.inspect())
        return Number(float if kind is complex else kind, function(self.cast(EXACT[kind])))

    @property
    def real(self) -> Number:
        return self._part(ops.real)

    @property
    def imag(self) -> Number:
        return self._part(ops.imag)

    def conjugate(self) -> Number:
        if self.inspect() is not complex:
            return +self
        return Number(complex, ops.conj(self.cast(EXACT[complex])))

    def __abs__(self) -> Number:
        if self.kind in (float, complex):
            return Number(float, abs(self.cast(EXACT[self.kind])))
        self.inspect()
        tensor, low, high = arithmetic.absolute(_operand(self, int), faults.require)
        return Number(int, tensor, (low, high))

    def __invert__(self) -> Number:
        return self ^ -1
