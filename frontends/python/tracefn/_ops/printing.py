"""tf.print."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._values import nests
from tracefn._values.tensor import is_tensor


class _Mark:
    """Stands for a tensor in the text of a nest. No other text holds its `key`."""

    def __init__(self, key: str, number: int) -> None:
        self._text = f"{key}{number}{key}"

    def __repr__(self) -> str:
        return self._text


def _split(inputs: Sequence[Any], sep: str) -> tuple[list[str], list[Tensor]]:
    """The text around the tensors, and the tensors. A class may show any of its own, or none."""
    key, found = os.urandom(12).hex(), list[Any]()

    def marked(leaf: Any) -> Any:
        if not is_tensor(leaf):
            return leaf
        found.append(leaf)
        return _Mark(key, len(found) - 1)

    shown = (str(nests.map_leaves(marked, each, expand=True, sort=False)) for each in inputs)
    pieces = sep.join(shown).split(key)
    return pieces[::2], [_core.convert(found[int(number)]) for number in pieces[1::2]]


def _stream_name(stream: Any) -> str:
    if stream is None or stream in (sys.stderr, sys.__stderr__):
        return "stderr"
    if stream in (sys.stdout, sys.__stdout__):
        return "stdout"
    if isinstance(stream, str):
        return stream
    raise ValueError(
        f'`output_stream` must be sys.stderr, sys.stdout or "file://PATH", but is {stream!r}'
    )


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int | None = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> None:
    """Prints tensors, nests of them and other values on each call, by default to standard error.

    Each axis shows `summarize` elements at either end, or all for -1. `output_stream` may also be
    sys.stdout, or "file://" and a path to append to.
    """
    texts, tensors = _split(inputs, sep)
    mark = "{}"
    while any(mark in text for text in texts):
        mark = f"{{{len(mark)}{mark[1:]}"
    stream = _stream_name(output_stream)
    summarize = 3 if summarize is None else summarize
    build.print(mark.join(texts), mark, tensors, stream, summarize, end, name)
