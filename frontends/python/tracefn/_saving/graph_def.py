"""Concrete functions to and from GraphDef files."""

from __future__ import annotations

import inspect
import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tracefn import _core
from tracefn._function.arguments import Call, Hole, Parameters
from tracefn._function.concrete import ConcreteFunction
from tracefn._values.paths import path_bytes
from tracefn._values.shape import TensorSpec


def limit_pairs(limits: Mapping[str, int] | None) -> list[tuple[str, int]]:
    """Changes to the limits on files, for the extension, which checks their names and ranges."""
    if limits is None:
        return []
    if not isinstance(limits, Mapping) or not all(
        isinstance(name, str) and hasattr(value, "__index__") for name, value in limits.items()
    ):
        raise TypeError(f'`limits` must be like {{"max_nodes": 1000}}, but is {limits!r}')
    return [(k, max(-(2**63), min(operator.index(v), 2**63 - 1))) for k, v in limits.items()]


def export_graph_def(concrete: ConcreteFunction, path: str | os.PathLike[str]) -> None:
    """Writes a GraphDef that stands alone, with the present values of variables as constants.

    It is text if `path` ends in ".pbtxt". Inputs are named after the parameters or their specs,
    and outputs `Identity`, `Identity_1` and so on. A host callback is a FailedPreconditionError.
    After any error, a file that was at `path` is as it was.
    """
    if not isinstance(concrete, ConcreteFunction):
        raise TypeError(
            f"export_graph_def needs a concrete function, but got {concrete!r}. "
            "Use tf.function(f).get_concrete_function(...)."
        )
    _core.export_graph_def(concrete._trace, path_bytes(path))


def _names(parameter: str, names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f'`{parameter}` must be a list of names like "x:0", but is {names!r}')
    return list(names)


def load_graph_def(
    path: str | os.PathLike[str],
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    *,
    limits: Mapping[str, int] | None = None,
) -> ConcreteFunction:
    """Reads a binary or text GraphDef, as a function of `inputs` that returns a list of `outputs`.

    Names are like "x:0", and any tensor may be an input. By default the outputs are the results
    that nothing uses, and the inputs the placeholders that they need.

    `limits` changes what the file may ask for, as in {"max_nodes": 1000}. The others are
    max_file_bytes, max_expanded_bytes, max_nesting and max_rank.
    """
    trace, fed = _core.load_graph_def(
        path_bytes(path), _names("inputs", inputs), _names("outputs", outputs), limit_pairs(limits)
    )
    return function_of(trace, fed, trace.graph().outputs())


def function_of(trace: Any, fed: Sequence[str], outputs: Any) -> ConcreteFunction:
    """A part of a file's graph, which takes the tensors named `fed` by position."""
    graph = trace.graph()
    symbols = tuple(graph.inputs()[: len(fed)])
    holes = tuple(
        Hole(TensorSpec.from_spec(_core.spec_of(symbol), name))
        for symbol, name in zip(symbols, fed, strict=True)
    )
    signature = inspect.Signature(
        [
            inspect.Parameter(f"input_{i}", inspect.Parameter.POSITIONAL_ONLY)
            for i in range(len(fed))
        ]
    )
    concrete = ConcreteFunction(
        Parameters(graph.name, signature),
        Call(holes, {}),
        Call(symbols, {}).structure(),
        outputs,
    )
    concrete._finish(trace)
    return concrete
