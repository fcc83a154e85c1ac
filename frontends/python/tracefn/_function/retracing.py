"""Describes a function's arguments for the core's retracing warning, and issues it."""

from __future__ import annotations

import reprlib
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tracefn import _core
from tracefn._function import arguments
from tracefn._function.concrete import ConcreteFunction
from tracefn._values import nests


class RetracingWarning(UserWarning):
    """A tf.function spends its time on tracing."""


class _Fact(NamedTuple):
    """See ArgumentFact in core/trace/retracing.h."""

    kind: str
    name: str
    key: bytes
    text: str = ""
    type: str = ""


def _key(*values: Any) -> bytes:
    return _core.encode(values, {})


def _nest_facts(path: nests.Path, node: Any) -> Iterator[_Fact]:
    name, parts = f"`{arguments.path_name(path)}`", arguments.children(node)
    if parts is not None:
        yield _Fact("structure", name, _key(id(type(node)), *parts), nests.outline(node, parts))
        fixed = nests.facts(node)
        yield _Fact("fixed part", name, _key(fixed), reprlib.repr(fixed))
        for key, part in parts.items():
            yield from _nest_facts((*path, key), part)
    elif isinstance(node, arguments.Hole):
        yield _Fact("dtype", name, _key(node.spec.dtype), node.spec.dtype.name)
        yield _Fact("shape", name, _key(node.spec.shape), str(node.spec.shape))
    elif isinstance(node, arguments.Weak):
        kind = type(node.get()).__name__
        yield _Fact("object", name, _key(node.get()), "an object", kind)
    else:
        kind = f"Python {type(node).__name__}"
        yield _Fact("value", name, _key(node), reprlib.repr(node), kind)


def _call_facts(
    named: dict[str, Any], attributes: Sequence[tuple[str, bytes]], generator: str
) -> Iterator[_Fact]:
    if generator:
        yield _Fact("generator", "", b"", generator)
    yield _Fact("parameters", "", _key(*named), str(list(named)))
    for name, value in named.items():
        yield from _nest_facts((name,), value)
    for name, key in attributes:
        yield _Fact("attribute", f"`{name}`", key)


class Monitor:
    """Watches the traces of one function."""

    def __init__(self) -> None:
        self._native = _core.RetracingMonitor()
        self._last = _call_facts({}, (), "")

    def record(self, call_number: int, concrete: ConcreteFunction) -> None:
        """Takes note of a call that made a trace."""
        named = dict(concrete._parameters.named(concrete._template))
        call = named, concrete._state, concrete._drew_from
        # The facts of the last call are worked out late, as by now an object of it may have died
        # and left its id to a new one.
        before, self._last = self._last, _call_facts(*call)
        message = self._native.note_trace(concrete.name, call_number, before, _call_facts(*call))
        if message:
            warnings.warn_explicit(message, RetracingWarning, *_core.source_line())
