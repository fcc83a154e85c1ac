"""Pickles and copies a graph together with what it captures."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from tracefn import _core, _pickling
from tracefn._core import Tensor
from tracefn._values import dtypes
from tracefn._values.resources import is_variable_handle
from tracefn._values.shape import TensorSpec
from tracefn._values.tables import CoreTable, table_of
from tracefn._values.variable import Variable, from_handle


def _inputs(captures: Sequence[Any]) -> list[Tensor]:
    return [each.handle if isinstance(each, (Variable, CoreTable)) else each for each in captures]


class Trace:
    """Holds a trace of the core's as a field of a pickle.

    Its variables and tables are fields of their own, and so stay shared with all else in that pickle.
    """

    def __init__(self, native: Any) -> None:
        self.native = native

    def _captures(self) -> list[Any]:
        return [
            from_handle(each)
            if is_variable_handle(each) and not _core.is_symbolic(each)
            else table_of(each) or each
            for each in self.native.captures()
        ]

    def __reduce__(self) -> _pickling.Reduced:
        data = _core.serialize_trace(self.native)
        graph, captures = self.native.graph(), self._captures()
        symbols, names = graph.inputs(), graph.node_names()
        arguments = [
            (names[_core.edge_of(symbol)[1]], _core.spec_of(symbol))
            for symbol in symbols[: len(symbols) - len(captures)]
        ]
        # The lists that it captures are in `data`.
        others = [each for each in captures if getattr(each, "dtype", None) is not dtypes.variant]
        return _pickling.reduced("trace", graph.name, data, arguments, others)

    def __deepcopy__(self, memo: dict[int, Any]) -> Trace:
        # The graph never changes, and has more than its bytes: devices, gradients, source lines.
        captures = copy.deepcopy(self._captures(), memo)
        return Trace(_core.rebind_trace(self.native, _inputs(captures)))


@_pickling.restores("trace")
def _restore(
    name: str, data: bytes, arguments: Sequence[tuple[str, TensorSpec]], captures: Sequence[Any]
) -> Trace:
    return Trace(_core.parse_trace(data, name, arguments, _inputs(captures)))
