"""Python's part of the check mode, which runs each call both eagerly and traced."""

from __future__ import annotations

import contextlib
import inspect
import os
import types
import weakref
from collections.abc import Iterator
from typing import Any

from tracefn import _core
from tracefn._function.function import intercept_calls
from tracefn._staging.tensor_array import TensorArray
from tracefn._values import nests
from tracefn._values.variable import Variable

_state_when_traced: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()


def check_functions(check: bool) -> None:
    """Makes each call of a tf.function run eagerly too, from the same variables and random state.

    The first difference in a result or a variable raises AssertionError. Python's side effects
    then happen on every call, and prints and callbacks twice. TRACEFN_CHECK=1 does the same.
    """
    intercept_calls(_checked_call if check else None)


def _checked_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    state = dict(_python_state(function.python_function, args))
    concrete, call_traced = function._resolve(args, kwargs)
    old_state = _state_when_traced.setdefault(concrete, state)
    changes = [
        f"`{name}` was {old_state[name]} and is now {value}"
        for name, value in state.items()
        if old_state.get(name, value) != value
    ]
    results: dict[str, Any] = {}

    def run_eagerly() -> None:
        request = function._request(args, kwargs, False)
        call = request.call_with(request.tensors())
        result = function.python_function(*call.args, **call.kwargs)
        results["eager"] = nests.map_leaves(_snapshot, result, expand=True)

    _core.check_call(
        concrete._trace,
        run_eagerly,
        lambda: results.update(traced=call_traced()),
        lambda: next(filter(None, _differences("the result", **results)), ""),
        "; ".join(changes),
    )
    return results["traced"]


def _snapshot(leaf: Any) -> Any:
    return leaf.read_value() if isinstance(leaf, Variable) else leaf


def _differences(name: str, eager: Any, traced: Any) -> Iterator[str]:
    """How each pair of leaves differs, or "" where it does not."""
    ours, theirs = (nests.children(each, expand=True) for each in (eager, traced))
    if isinstance(eager, TensorArray) and isinstance(traced, TensorArray):
        yield _core.describe_difference(name, eager.flow, traced.flow)
    elif ours is not None and theirs is not None and ours.keys() == theirs.keys():
        for key in ours:
            yield from _differences(f"{name}[{key!r}]", ours[key], theirs[key])
    elif theirs is not None or traced is None or eager is None:
        if eager is not traced:
            yield _core.describe_difference(name, repr(eager), repr(traced))
    elif not (isinstance(eager, list) and not eager and traced.shape[:1] == [0]):
        yield _core.describe_difference(name, _core.convert(eager, None, traced.dtype), traced)


def _python_state(function: Any, args: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
    """The plain values that a function can reach by one name or one attribute."""
    named = {f"argument {index}": value for index, value in enumerate(args)}
    if not isinstance(function, types.FunctionType):
        named["self"] = getattr(function, "__self__", function)
    code = inspect.unwrap(getattr(function, "__func__", function))
    if isinstance(code, types.FunctionType):
        named |= {x: code.__globals__[x] for x in code.__code__.co_names if x in code.__globals__}
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                named[name] = cell.cell_contents
    for name, value in named.items():
        parts = {} if name.startswith("argument ") else {name: value}
        if isinstance(value, dict) and parts:
            parts |= {f"{name}[{key!r}]": part for key, part in value.items()}
        elif not isinstance(value, types.ModuleType):
            parts |= {f"{name}.{key}": part for key, part in getattr(value, "__dict__", {}).items()}
        for path, part in parts.items():
            if part is None or isinstance(part, (int, float, str)):
                yield path, repr(part)


if os.environ.get("TRACEFN_CHECK", "") not in ("", "0"):
    check_functions(True)
