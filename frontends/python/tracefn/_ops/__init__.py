"""TensorFlow's argument names and defaults, over the core's builders."""

from __future__ import annotations

import types
from typing import Any, Protocol

from tracefn import _core
from tracefn._core import Tensor

# Each takes all of its arguments by position, with None for one that is not given, and then
# may take the name of the op. Python finds a module's attributes faster than any other object's.
build = types.ModuleType("builders")
vars(build).update({name: _core.builder(name) for name in _core.builder_names()})


class Unary(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor: ...


def named(function: Any, module: str, name: str, doc: str) -> Any:
    """Makes a function from a factory look, and pickle, like one from a `def` in `module`."""
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = module, doc
    return function


def require(op: str, parameter: str, value: Any, *supported: Any) -> None:
    """Refuses a value of TensorFlow's that tracefn lacks."""
    if value not in supported:
        choices = " or ".join(map(repr, supported))
        raise NotImplementedError(f"{op}: `{parameter}` must be {choices}, but is {value!r}")
