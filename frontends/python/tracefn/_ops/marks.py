"""Marks: text that stands in a message for a number which is known only when the graph runs.

A print or an assertion in the graph shows the number in the mark's place.
"""

from __future__ import annotations

import dataclasses
import itertools
import re
import weakref

from tracefn._core import Tensor

_MARK = re.compile(r"(<symbolic \w+ #\d+>)")
_numbers = itertools.count()


@dataclasses.dataclass
class Field:
    """What a mark stands for."""

    tensor: Tensor
    kind: type | None  # The Python type of the number, or None for a tensor.
    format_spec: str


_fields = weakref.WeakValueDictionary[str, Field]()


def mark(field: Field) -> str:
    """A new mark, which holds for as long as the caller keeps `field`."""
    name = field.kind.__name__ if field.kind else field.tensor.dtype.name
    text = f"<symbolic {name} #{next(_numbers)}>"
    _fields[text] = field
    return text


def pieces(message: str) -> list[str | Field]:
    """`message`, split at its marks."""
    return [_fields.get(part, part) for part in _MARK.split(message) if part]
