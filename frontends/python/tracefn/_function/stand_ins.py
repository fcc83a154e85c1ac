"""Lets a pickler choose between the name and the code of a function that was decorated.

`pickle` finds a function by its name, and cloudpickle sends the code of one that the receiver
cannot import. Under the name of a decorated function, both find the tf.function instead. So they
are given a stand-in with the same code, whose name leads through the tf.function to itself.
"""

from __future__ import annotations

import functools
import sys
import types
from typing import Any

from tracefn import _pickling

_ATTRIBUTE = "_stand_in"  # Of a tf.function. Pickles hold this name.
_SUFFIX = f".{_ATTRIBUTE}"


def _look_up(module: str, qualified_name: str) -> Any:
    return functools.reduce(
        lambda at, name: getattr(at, name, None), qualified_name.split("."), sys.modules.get(module)
    )


def is_found_by_name(owner: Any) -> bool:
    """Whether the module and the qualified name of a tf.function lead to it."""
    return _look_up(owner.__module__, getattr(owner, "__qualname__", "")) is owner


def needs_only_its_name(owner: Any) -> bool:
    """Whether no pickler would send the code of this tf.function."""
    return is_found_by_name(owner) and not _pickling.may_travel(owner)


def new_stand_in(owner: Any, function: types.FunctionType) -> types.FunctionType:
    """A copy of `function`, for the tf.function `owner` to keep as its `_stand_in`."""
    made = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    functools.update_wrapper(made, owner, updated=())
    made.__kwdefaults__ = function.__kwdefaults__
    made.__qualname__ += _SUFFIX
    return made


def owner_of(function: Any) -> Any:
    """The tf.function whose own stand-in this is, as when it was pickled by name. Else None."""
    name = getattr(function, "__qualname__", "")
    if not name.endswith(_SUFFIX):
        return None
    owner = _look_up(function.__module__, name.removesuffix(_SUFFIX))
    return owner if getattr(owner, _ATTRIBUTE, None) is function else None


def take_proper_name(function: Any) -> None:
    """Makes the copy of a stand-in an ordinary function."""
    if getattr(function, "__qualname__", "").endswith(_SUFFIX):
        function.__qualname__ = function.__qualname__.removesuffix(_SUFFIX)
