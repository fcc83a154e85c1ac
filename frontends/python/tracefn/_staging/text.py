"""Messages that hold numbers which are known only when the graph runs.

Such a number refuses to become text, as a program might act on that. In a message it becomes a
mark, for which a print or an assertion in the graph puts its value.
"""

from __future__ import annotations

import dataclasses
import re
from typing import Any, NamedTuple

from tracefn import _core
from tracefn._core import Tensor
from tracefn._staging import numbers
from tracefn._staging.chosen import Mixed
from tracefn._staging.context import thread
from tracefn._staging.numbers import Number
from tracefn._values import nests

_MARK = re.compile(r"<symbolic \w+ #(\d+)>")


class Field(NamedTuple):
    """A place in a message."""

    tensor: Tensor
    kind: type | None  # That of a Number.
    format_spec: str


def _is_counter(value: Any) -> bool:
    """Whether it is a symbolic scalar in a branch or loop that eager code would format as a key."""
    if not (_core.is_symbolic(value) and thread.context and thread.context.journals):
        return False
    return value.shape.rank == 0 and value.dtype.is_integer


def formatted(value: Any) -> Any:
    """Takes a value that is about to be formatted for anything but a message."""
    if _is_counter(value):
        numbers.refuse_text("tensor")
    return value


class _Shown:
    def __init__(self, value: Number | Tensor) -> None:
        self._value = value

    def __format__(self, format_spec: str = "") -> str:
        value, shown = self._value, thread.context.shown if thread.context else []
        if isinstance(value, Number):
            shown.append(Field(value.cast(value.storage), value.kind, format_spec))
        else:
            shown.append(Field(Tensor(value), None, format_spec))
        name = value.kind.__name__ if isinstance(value, Number) else value.dtype.name
        return f"<symbolic {name} #{len(shown) - 1}>"

    __repr__ = __format__


def shown(value: Any, enclosing: tuple[int, ...] = ()) -> Any:
    """Takes a value that is about to be formatted for a message."""
    if isinstance(value, (Number, Mixed)) or _is_counter(value):
        return _Shown(value)
    # Another kind of nest may take long to compute its items.
    is_plain = isinstance(value, (list, tuple, dict)) or dataclasses.is_dataclass(value)
    if not is_plain or id(value) in enclosing or not _core.is_tracing():
        return value
    parts = nests.children(value, expand=True, sort=False) or {}
    results = {key: shown(part, (*enclosing, id(value))) for key, part in parts.items()}
    same = all(results[key] is part for key, part in parts.items())
    return value if same else nests.rebuild(value, results)


def pieces(message: str) -> list[str | Field]:
    """`message`, split at its marks."""
    fields = thread.context.shown if thread.context else []
    parts = _MARK.split(message) if fields else [message]
    return [fields[int(part)] if i % 2 else part for i, part in enumerate(parts) if part]


def assertion_data(message: str) -> list[Any]:
    """What an assertion takes to show `message`."""
    return [each.tensor if isinstance(each, Field) else each for each in pieces(message)]
