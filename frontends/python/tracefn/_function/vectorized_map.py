"""The core's vectorized map, over nests."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from tracefn import _core
from tracefn._autograph.api import convert_for_tracing
from tracefn._autograph.calls import as_result
from tracefn._core import Tensor
from tracefn._staging import context as contexts
from tracefn._values import nests
from tracefn._values.scopes import keeping


class VectorizationWarning(UserWarning):
    """A part of a function that `vectorized_map` runs is a loop over the rows."""


def _traceable(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """In a trace, AutoGraph converts `function` if it converts the caller. Elsewhere it does."""
    if not _core.is_tracing():
        return convert_for_tracing(function, None)
    outer = contexts.thread.context

    def traced(row: Any) -> Any:
        with contexts.opened(fresh=True) as context:
            if outer is not None:
                context.convert, context.stages_print = outer.convert, outer.stages_print
            context.made_nest(row)
            return as_result(context, context.convert(function)(row))

    return traced


def _without_tensors(nest: Any, tensors: list[Tensor]) -> Any:
    """Appends the leaves of `nest` to `tensors`. Returns it with their indices; None stays."""

    def take(leaf: Any) -> int | None:
        if leaf is None:
            return None
        tensors.append(_core.convert(leaf))
        return len(tensors) - 1

    return nests.map_leaves(take, nest)


def _with_tensors(indices: Any, tensors: list[Tensor]) -> Any:
    return nests.map_leaves(lambda index: None if index is None else tensors[index], indices)


def vectorized_map(
    fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """Stacks what `fn` gives for each slice of `elems` along the first axis, all at once.

    `fn` is traced for one row, and each of its ops becomes ops on all rows. A tensor of `elems`
    whose first size is 1 is broadcast. What cannot be batched runs in a loop over the rows, with a
    warning if `warn`. Without `fallback_to_while_loop`, that is a ValueError.
    """
    if not callable(fn):
        raise TypeError(f"`fn` must be callable, but is {fn!r}")
    elements: list[Tensor] = []
    given, function = _without_tensors(elems, elements), _traceable(fn)
    returned = None

    def body(row: list[Tensor]) -> list[Tensor]:
        nonlocal returned
        results: list[Tensor] = []
        returned = _without_tensors(function(_with_tensors(given, row)), results)
        return results

    with keeping([]):  # The graph holds its callbacks only weakly.
        stacked, loops = _core.vectorized_map(body, elements, bool(fallback_to_while_loop))
    for loop in loops if warn else ():
        warnings.warn_explicit(loop, VectorizationWarning, *_core.source_line())
    return _with_tensors(returned, stacked)
