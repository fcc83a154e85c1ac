"""tf.print."""

from __future__ import annotations

import sys
from typing import Any

from tracefn import _core, _nest, _tensor
from tracefn._ops import build


class _Mark:
    """Where a tensor goes in the text of a nest."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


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
    mark = _Mark("{}")

    def show(each: Any) -> str:
        marked = _nest.map_leaves(lambda x: mark if _tensor.is_tensor(x) else x, each, True, False)
        return str(marked)

    leaves = _nest.leaves_with_paths(inputs, expand=True, sort=False)
    tensors = [_core.convert(leaf) for _, leaf in leaves if _tensor.is_tensor(leaf)]
    # The mark must be one that the other inputs' text does not hold.
    while (text := sep.join(map(show, inputs))).count(mark.text) != len(tensors):
        mark.text = f"{{{len(mark.text)}{mark.text[1:]}"
    stream = _stream_name(output_stream)
    build.print(text, mark.text, tensors, stream, 3 if summarize is None else summarize, end, name)
