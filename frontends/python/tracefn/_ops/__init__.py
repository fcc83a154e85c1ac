"""TensorFlow's argument names and defaults, over the core's builders."""

from __future__ import annotations

import contextlib
import types
from typing import Any, Protocol

import numpy as np

from tracefn import _core
from tracefn._core import Tensor
from tracefn._values import dtypes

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


def truths(x: Any) -> Any:
    """An argument that must be boolean. Of NumPy's numbers, those that are not 0 hold."""
    if type(x) is Tensor:
        return x
    if isinstance(x, (np.ndarray, np.generic)) and x.dtype.kind in "iuf":
        return x != 0
    return _core.convert(x, None, dtypes.bool_) if isinstance(x, (list, tuple)) else x


def for_cast(x: Any, dtype: Any) -> Tensor:
    """A tensor for `x`, in which Python's numbers have lost nothing that `dtype` would keep."""
    if isinstance(x, (Tensor, _core.VariableBase, np.ndarray, np.generic)):
        return _core.convert(x)
    dtype = dtypes.as_dtype(dtype)
    with contextlib.suppress(ValueError):  # A number is too large even for its usual dtype.
        tensor = _core.convert(x, None, dtype if dtype.is_floating or dtype.size == 8 else None)
        if tensor.dtype == dtype or not tensor.dtype.is_floating:
            return tensor
    return _core.convert(x, None, dtypes.float64)


def require(op: str, parameter: str, value: Any, *supported: Any) -> None:
    """Refuses a value of TensorFlow's that tracefn lacks."""
    if value not in supported:
        choices = " or ".join(map(repr, supported))
        raise NotImplementedError(f"{op}: `{parameter}` must be {choices}, but is {value!r}")
