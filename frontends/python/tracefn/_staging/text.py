"""Messages that hold numbers which are known only when the graph runs.

Such a number refuses to become text, as a program might act on that. In a message it becomes a
mark: see _ops/marks.py.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import marks
from tracefn._staging import numbers
from tracefn._staging.chosen import TensorOrNumber
from tracefn._staging.context import thread
from tracefn._staging.numbers import Number
from tracefn._values import nests


def _is_counter(value: Any) -> bool:
    """Whether it is a symbolic scalar in a branch or loop that eager code would format as a key."""
    if not (_core.is_symbolic(value) and thread.context and thread.context.journals):
        return False
    return value.shape.rank == 0 and value.dtype.is_integer


def formatted(value: Any) -> Any:
    """Wraps a value that is formatted outside a message, and refuses a loop's symbolic counter."""
    if _is_counter(value):
        numbers.refuse_text("tensor")
    return value


class _Shown:
    def __init__(self, value: Number | Tensor) -> None:
        self._value = value

    def __format__(self, format_spec: str = "") -> str:
        value = self._value
        if isinstance(value, Number):
            field = marks.Field(value.cast(value.storage), value.kind, format_spec)
        else:
            field = marks.Field(Tensor(value), None, format_spec)
        if thread.context:
            thread.context.shown.append(field)
        return marks.mark(field)

    __repr__ = __format__


def shown(value: Any, enclosing: tuple[int, ...] = ()) -> Any:
    """Wraps a value that is formatted for a message, so that its symbolic numbers become marks."""
    if isinstance(value, (Number, TensorOrNumber)) or _is_counter(value):
        return _Shown(value)
    # Another kind of nest may take long to compute its items.
    is_plain = isinstance(value, (list, tuple, dict)) or dataclasses.is_dataclass(value)
    if not is_plain or id(value) in enclosing or not _core.is_tracing():
        return value
    return nests.map_children(lambda part: shown(part, (*enclosing, id(value))), value)
