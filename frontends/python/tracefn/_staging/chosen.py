"""Values that are tensors on some paths, and Python numbers or variables on others.

A branch or a loop passes a tag along with each: an int32 scalar that says which it is on the
path that was taken. A tag that nothing reads costs nothing when the graph runs.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging import arithmetic, faults, numbers
from tracefn._staging.faults import Fault
from tracefn._staging.numbers import Number
from tracefn._values.variable import Variable

# A variable's tag is FIRST_VARIABLE or more.
TENSOR, PYTHON, FIRST_VARIABLE = range(3)


def _operator(function: Any, least: type, reflected: bool = False) -> Any:
    def method(self: TensorOrNumber, other: Any) -> Any:
        if not self.dtype.is_numeric or not (
            isinstance(other, TensorOrNumber) or numbers.kind_of(other)
        ):
            name = f"__{'r' * reflected}{function.__name__.rstrip('_')}__"
            return getattr(Tensor, name)(self, other)
        operands = (other, self) if reflected else (self, other)
        tensors = [Tensor(each) if isinstance(each, TensorOrNumber) else each for each in operands]
        tag = self.tag & other.tag if isinstance(other, TensorOrNumber) else self.tag
        result = TensorOrNumber.of(function(*tensors), tag)
        kind = numbers.wider(least, self.as_number().kind)
        if function in arithmetic.OPERATORS[kind]:
            x, y = (
                each.as_number() if isinstance(each, TensorOrNumber) else each for each in operands
            )
            exact = numbers.compute(function, least, x, y, result.require)
            if exact.kind is int:
                exact.fitted(result.dtype, result.require)
        return result

    return method


def _both(function: Any, least: type = int) -> tuple[Any, Any]:
    return _operator(function, least), _operator(function, least, reflected=True)


class TensorOrNumber(Tensor):
    """A tensor that stands for a Python number or string where its tag is PYTHON.

    `total` is one after `total = 0` and a loop of `total += x`, which may not run. On such paths
    its arithmetic with other numbers is checked as theirs is.
    """

    meets_numbers = True  # A Number leaves its operators to this class.
    tag: Any  # None for a string or a bool.

    @staticmethod
    def of(tensor: Tensor, tag: Tensor | None) -> TensorOrNumber:
        result = TensorOrNumber(tensor)
        result.tag = tag
        return result

    def as_number(self) -> Number:
        kind = complex if self.dtype.is_complex else float if self.dtype.is_floating else int
        return Number(kind, Tensor(self))

    def require(self, holds: Tensor | None, fault: Fault) -> None:
        if holds is not None:
            faults.require(holds | (self.tag != PYTHON), fault)

    def __repr__(self, format_spec: str = "") -> str:
        numbers.check_placeholder("value")
        return repr(Tensor(self))

    __str__ = __format__ = __repr__

    __add__, __radd__ = _both(operator.add)
    __sub__, __rsub__ = _both(operator.sub)
    __mul__, __rmul__ = _both(operator.mul)
    __truediv__, __rtruediv__ = _both(operator.truediv, float)
    __floordiv__, __rfloordiv__ = _both(operator.floordiv)
    __mod__, __rmod__ = _both(operator.mod)
    __pow__, __rpow__ = _both(operator.pow)
    __lshift__, __rlshift__ = _both(operator.lshift)
    __rshift__, __rrshift__ = _both(operator.rshift)
    __and__, __rand__ = _both(operator.and_)
    __or__, __ror__ = _both(operator.or_)
    __xor__, __rxor__ = _both(operator.xor)

    def __neg__(self) -> Tensor:
        return 0 - self if self.dtype.is_integer else TensorOrNumber.of(-Tensor(self), self.tag)

    def __abs__(self) -> Tensor:
        result = TensorOrNumber.of(ops.abs(self), self.tag)
        if self.dtype.is_integer:
            result.require(Tensor(result) >= 0, arithmetic.misfit(self.dtype))
        return result


class ChosenVariable:
    """Stands for one of `variables`, by their tags. Each use reads or writes that one.

    Where the tag is none of theirs, it stands for `snapshot`, which is its value at the end of
    the branch or loop. `is_variable` says that there is no such path.
    """

    __array_priority__ = 100

    def __init__(
        self, snapshot: Tensor, tag: Tensor, variables: Mapping[int, Variable], is_variable: bool
    ) -> None:
        self.snapshot = snapshot
        self.tag = tag
        self.variables = variables
        self.is_variable = is_variable
        self.dtype, self.shape = snapshot.dtype, snapshot.shape

    def _choose(self, use: Callable[[Any], list[Tensor]]) -> list[Tensor]:
        """What `use` gives for the variable or the tensor that it stands for."""
        sources: list[Any] = [*self.variables.values(), *[self.snapshot] * (not self.is_variable)]
        index = _core.convert(len(sources) - 1)
        for position, tag in zip(range(len(sources) - 1), self.variables, strict=False):
            index = ops.where(self.tag == tag, position, index)
        traces, results = [_core.Trace("branch") for _ in sources], []
        for trace, source in zip(traces, sources, strict=True):
            with trace:
                results.append(use(source))
        return _core.emit_case(index, traces, results)

    def read_value(self) -> Tensor:
        return self._choose(lambda source: [_core.convert(source)])[0]

    value = read_value

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return self.read_value()

    def _write(self, method: str, *args: Any, **kwargs: Any) -> ChosenVariable | None:
        def write(source: Any) -> list[Tensor]:
            if isinstance(source, Variable):
                getattr(source, method)(*args, **kwargs)
            else:
                text = f"AttributeError: on this path it is a tensor, which has no `{method}`"
                _core.assert_at(*_core.source_line(), False, [text], False)
            return []

        self._choose(write)
        return self if kwargs.get("read_value", True) else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("assign", "scatter_")) and hasattr(Variable, name):
            return functools.partial(self._write, name)
        if name in ("sparse_read", "gather_nd"):
            gather = ops.gather if name == "sparse_read" else ops.gather_nd
            return lambda indices, name=None: gather(self.read_value(), indices, name=name)
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(f"{self!r} has no attribute {name!r}")
        return getattr(self.read_value(), name)

    def __repr__(self) -> str:
        names = ", ".join(each.name for each in self.variables.values())
        return f"<a variable that a tensor condition or loop chooses: {names}>"


def _on_value(name: str) -> Callable[..., Any]:
    return lambda self, *args: getattr(self.read_value(), name)(*args)


_BINARY = "add sub mul truediv floordiv mod divmod pow matmul lshift rshift and or xor".split()
_OTHERS = (
    "neg pos abs invert lt le gt ge eq ne getitem iter len bool int float complex index hash array"
)
for _name in [*_BINARY, *(f"r{each}" for each in _BINARY), *_OTHERS.split()]:
    setattr(ChosenVariable, f"__{_name}__", _on_value(f"__{_name}__"))
