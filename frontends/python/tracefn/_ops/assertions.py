"""The assertions whose arguments only Python has: symbols of any type, and lists with None."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tracefn import _core
from tracefn._ops import adapters, build
from tracefn._values import dtypes


def _word(symbol: Any, words: dict[Any, str]) -> str:
    """One size of a shape, as the core writes it. `words` has those of the symbols so far."""
    if symbol is None or symbol is Ellipsis:
        return "." if symbol is None else "..."
    if isinstance(symbol, str) and symbol in (".", "*"):
        return "." if symbol == "." else "..."
    try:
        return str(int(symbol))
    except (TypeError, ValueError):
        is_plain = isinstance(symbol, str) and symbol.isidentifier()
        return words.setdefault(symbol, symbol if is_plain else f"#{len(words)}")


def assert_shapes(
    shapes: Any,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """Fails unless the tensor of each pair `(tensor, shape)` has that shape.

    A size is a number, None or "." for any, or a symbol such as "N", which must be the same size
    wherever it stands. `...` or "*" first stands for any axes. A scalar counts as [1]. What is
    known while tracing fails at once, with a ValueError.

        tf.debugging.assert_shapes([(x, ("N", "D")), (labels, ("N",))])
    """
    tensors, patterns = [], []
    words: dict[Any, str] = {}
    for tensor, shape in shapes.items() if isinstance(shapes, dict) else shapes:
        if shape is None:
            continue
        if not isinstance(shape, Iterable):
            raise ValueError(f"assert_shapes: a shape must be iterable, but is {shape!r}")
        tensors.append(_core.convert(tensor))
        patterns.append(" ".join(_word(symbol, words) for symbol in shape))
    build.assert_shapes(
        tensors,
        ",".join(patterns),
        None if data is None else adapters.assertion_data(data),
        -1 if summarize is None else summarize,
        adapters.message_data(message),
        name,
    )


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> dtypes.DType:
    """The float dtype that all `tensors` have, which must be `dtype` if that is given.

    None among them is left out. With no tensors and no `dtype`, it is float32.
    """
    found = [each.dtype for each in tensors or () if each is not None]
    found = [dtypes.as_dtype(each) for each in (found if dtype is None else [dtype, *found])]
    if len(set(found)) > 1 or not all(each.is_floating for each in found):
        names = ", ".join(each.name for each in found)
        raise ValueError(f"expected one floating-point dtype, but got {names}")
    return found[0] if found else dtypes.float32
