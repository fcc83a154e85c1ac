"""What converted code calls in place of `print` and `tf.print`."""

from __future__ import annotations

import os
from typing import Any

from tracefn import _core
from tracefn._ops import printing
from tracefn._ops.marks import Field, pieces
from tracefn._staging.callbacks import numpy_function
from tracefn._staging.context import current, refuse
from tracefn._staging.numbers import Number
from tracefn._values import nests
from tracefn._values.tensor import is_tensor


class _Joined(tuple[Any, ...]):
    """A nest that tf.print shows as its parts, with nothing between them."""

    def __str__(self) -> str:
        return "".join(map(str, self))


def _tensor_for(field: Field) -> Any:
    if field.format_spec or field.kind not in (int, None):
        refuse(
            "tf.print cannot format a number that depends on a tensor condition or loop as Python "
            "would. Give it the number as an argument of its own."
        )
    return field.tensor


def tf_print(*inputs: Any, **options: Any) -> None:
    def with_values(value: Any) -> Any:
        if isinstance(value, Number) and value.kind is int:  # It need not fit in an int32.
            return value.cast(value.storage)
        parts = pieces(value) if isinstance(value, str) else []
        if not any(isinstance(each, Field) for each in parts):
            return value
        return _Joined(_tensor_for(each) if isinstance(each, Field) else each for each in parts)

    printing.print(*map(with_values, inputs), **options)


def _as_printed(array: Any, kind: type | None) -> Any:
    """What Python's `print` is given for a tensor's value."""
    if isinstance(array, bytes):
        return array.decode(errors="backslashreplace")
    return array[()] if kind is None else kind(array)


def python_print(*values: Any, **options: Any) -> None:
    """With Feature.BUILTIN_FUNCTIONS, each call of the graph calls `print`."""
    if not (current().stages_print and _core.is_tracing()):
        return print(*values, **options)
    fields: list[Field] = []
    key = os.urandom(12).hex()  # No other text holds it.

    def marked(leaf: Any) -> Any:
        if isinstance(leaf, Number):
            leaf = Field(leaf.cast(leaf.storage), leaf.kind, "")
        elif is_tensor(leaf):
            leaf = Field(_core.convert(leaf), None, "")
        if not isinstance(leaf, Field):
            return leaf
        fields.append(leaf)
        return printing._Mark(key, len(fields) - 1)

    def template(value: Any) -> list[str]:
        """Texts, with the number of a field between each two."""
        if isinstance(value, str):
            return "".join(str(marked(each)) for each in pieces(value)).split(key)
        return str(nests.map_leaves(marked, value, expand=True, sort=False)).split(key)

    templates = [template(value) for value in values]
    formats = [(field.kind, field.format_spec) for field in fields]

    def run(*arrays: Any) -> None:
        texts = [
            format(_as_printed(array, kind), spec) if spec else str(_as_printed(array, kind))
            for array, (kind, spec) in zip(arrays, formats, strict=True)
        ]
        lines = (
            "".join(texts[int(part)] if i % 2 else part for i, part in enumerate(parts))
            for parts in templates
        )
        print(*lines, **options)

    return numpy_function(run, [field.tensor for field in fields], [], name="print")
