"""Notices when a function is traced again and again, and says why."""

from __future__ import annotations

import collections
import reprlib
import warnings
from typing import Any

from tracefn import _core
from tracefn._function import arguments
from tracefn._function.arguments import Hole
from tracefn._function.concrete import ConcreteFunction
from tracefn._values import nests

_TRACES = 5
_CALLS = 10


class RetracingWarning(UserWarning):
    """A tf.function spends its time on tracing."""


def _cause(name: str, old: Any, new: Any) -> str | None:
    if isinstance(old, Hole) and isinstance(new, Hole):
        if old.spec.dtype != new.spec.dtype:
            change = f"from {old.spec.dtype.name} to {new.spec.dtype.name}"
            return f"argument `{name}` changed its dtype {change}. Cast it before the call."
        if old.spec.shape == new.spec.shape:
            return None
        return (
            f"argument `{name}` changed its shape from {old.spec.shape} to {new.spec.shape}. "
            "Pass reduce_retracing=True, or an input_signature with None for the sizes that vary."
        )
    if isinstance(new, arguments.Weak):
        if _core.encode((arguments.strengthen(old),), {}) == _core.encode((new.get(),), {}):
            return None
        return (
            f"argument `{name}` is a different {type(new.get()).__name__} object. "
            "Pass the same object each time, or the tensors that it holds."
        )
    old, new = (x.spec if isinstance(x, Hole) else arguments.strengthen(x) for x in (old, new))
    if _core.encode((old,), {}) == _core.encode((new,), {}):
        return None
    return (
        f"argument `{name}` is a Python {type(new).__name__} and changed from "
        f"{reprlib.repr(old)} to {reprlib.repr(new)}. Pass a tensor instead."
    )


def _difference(path: nests.Path, old: Any, new: Any) -> str | None:
    before, after = (arguments.children(each) for each in (old, new))
    if before is None and after is None:
        return _cause(arguments.path_name(path), old, new)
    if before is None or after is None or type(old) is not type(new) or list(before) != list(after):
        outlines = nests.outline(old, before), nests.outline(new, after)
        return (
            f"argument `{arguments.path_name(path)}` changed from {outlines[0]} to {outlines[1]}. "
            "Keep its structure the same, or pass one tensor."
        )
    if not nests.have_same_facts(old, new):
        change = f"from {reprlib.repr(nests.facts(old))} to {reprlib.repr(nests.facts(new))}"
        return (
            f"a fixed part of argument `{arguments.path_name(path)}` changed {change}. "
            "Keep it the same, or make it a tensor."
        )
    causes = (_difference((*path, key), before[key], after[key]) for key in after)
    return next(filter(None, causes), None)


class Monitor:
    """Warns once, when at least 5 of the last 10 calls have made a trace."""

    def __init__(self) -> None:
        self._calls: collections.deque[int] = collections.deque(maxlen=_TRACES)
        self._last: dict[str, Any] = {}
        self._last_state: set[tuple[str, bytes]] = set()
        self._has_warned = False

    def record(self, call_number: int, concrete: ConcreteFunction) -> None:
        """Takes note of a call that made a trace."""
        if self._has_warned:
            return
        old, new = self._last, dict(concrete._parameters.named(concrete._template))
        changed = [each[0] for each in concrete._state if each not in self._last_state]
        self._last, self._last_state = new, set(concrete._state)
        self._calls.append(call_number)
        span = call_number - self._calls[0] + 1
        if len(self._calls) < _TRACES or span > _CALLS:
            return
        if list(old) == list(new):
            cause = next(filter(None, (_difference((n,), old[n], new[n]) for n in new)), None)
        else:
            cause = f"its arguments changed from {list(old)} to {list(new)}. Keep them the same."
        if concrete._drew_from:
            cause = (
                f"it draws from a {concrete._drew_from} among its arguments. Draw outside and pass "
                "the tensors, or use tf.random."
            )
        elif cause is None and changed:
            cause = (
                f"the attribute `{changed[0]}` of an argument changed. Keep it in a tf.Variable, "
                "or pass it as a tensor."
            )
        if cause is not None:
            self._has_warned, self._last = True, {}
            message = f"`{concrete.name}` was traced {_TRACES} times in {span} calls: {cause}"
            warnings.warn_explicit(message, RetracingWarning, *_core.source_line())
