"""Truth values that are known now (a bool) or when the graph runs (a Number)."""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging import containers
from tracefn._staging.chosen import ChosenVariable
from tracefn._staging.context import refuse, thread
from tracefn._staging.numbers import Number
from tracefn._values import dtypes

Flag = bool | Number


def is_staged(value: Any) -> bool:
    """Whether `value` is a tensor, variable or number that has no value while tracing."""
    if isinstance(value, Tensor):
        return _core.is_symbolic(value)
    return isinstance(value, (Number, ChosenVariable)) or (
        isinstance(value, _core.VariableBase) and _core.is_tracing()
    )


def truth(value: Any) -> Flag:
    """`bool(value)`."""
    if value is True or value is False:
        return value
    if not is_staged(value):
        if thread.context is not None and thread.context.has_unusable:
            dynamic = containers.dynamic_items(value)
            if dynamic is not None:
                return Number(bool, dynamic.array.size() > 0)
        return bool(value)
    if isinstance(value, Number):
        return value if value.kind is bool else value != 0
    tensor = _core.convert(value)
    if tensor.dtype == dtypes.string:
        tensor = ops.not_equal(tensor, "")
    elif tensor.dtype != dtypes.bool_:
        tensor = ops.cast(tensor, dtypes.bool_)
    return Number(bool, scalar(tensor, "a condition", " Use tf.reduce_all, reduce_any or where."))


def scalar(tensor: Tensor, what: str, advice: str = "") -> Tensor:
    """The one element of `tensor`."""
    shape = tensor.shape
    if shape.rank == 0:
        return tensor
    if shape.rank is not None and any(size not in (1, None) for size in shape.as_list()):
        refuse(f"{what} must have one element, but has shape {shape}.{advice}")
    return ops.reshape(tensor, [])


def predicate(flag: Flag) -> Tensor:
    return flag.cast(dtypes.bool_) if isinstance(flag, Number) else _core.convert(flag)


def negated(flag: Flag) -> Flag:
    return Number(bool, ops.logical_not(predicate(flag))) if isinstance(flag, Number) else not flag


def both(first: Flag, second: Flag) -> Flag:
    if first is False or second is False:
        return False
    return second if first is True else first if second is True else first & second


def either(first: Flag, second: Flag) -> Flag:
    if first is True or second is True:
        return True
    return second if first is False else first if second is False else first | second
