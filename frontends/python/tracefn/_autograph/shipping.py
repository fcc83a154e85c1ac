"""Sends source along with the functions that cloudpickle sends as code.

The machine that receives them has neither the script nor the notebook, and AutoGraph needs it.
"""

from __future__ import annotations

import contextlib
import functools
import types
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from tracefn import _pickling
from tracefn._autograph import sources
from tracefn._values import layouts, origins

_excerpts: weakref.WeakKeyDictionary[types.CodeType, sources.Excerpt] = weakref.WeakKeyDictionary()


def _excerpt(function: types.FunctionType) -> sources.Excerpt | None:
    code = function.__code__
    # Code objects from different files may be equal.
    if code not in _excerpts or _excerpts[code].file != code.co_filename:
        try:
            _excerpts[code] = sources.find(function).excerpt()
        except sources.SourceError:
            return None
    return _excerpts[code]


def _used_by(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It is empty.
            yield cell.cell_contents
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    if origins.is_users(function):
        for code in sources.all_code(function.__code__):
            yield from map(function.__globals__.get, code.co_names)


def _parts(value: Any) -> Iterable[Any]:
    """What goes into a pickle with `value`, and may be or hold code."""
    if isinstance(value, types.FunctionType):
        return _used_by(value) if _pickling.may_travel(value) else ()
    if isinstance(value, type):
        return (*vars(value).values(), *value.__bases__) if _pickling.may_travel(value) else ()
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, (staticmethod, classmethod)):
        return (value.__func__,)
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if type(value) in (list, tuple, dict):
        items = value.values() if type(value) is dict else value
        return [each for each in items if type(each) not in (int, float, str, bytes)]
    # A tf.function or a module that is found here brings its own.
    if _pickling.may_travel(type(value)):
        return type(value), getattr(value, "__dict__", None)
    return ()


def pack(root: Any) -> tuple[tuple[Any, ...], ...]:
    """The source of each function that `root` reaches and that may travel, as plain data."""
    excerpts = [
        _excerpt(each)
        for each in layouts.reachable(root, _parts)
        if origins.is_users(each) and _pickling.may_travel(each)
    ]
    return tuple(sorted({tuple(each) for each in excerpts if each is not None}))


def unpack(excerpts: Iterable[tuple[Any, ...]]) -> None:
    """Lets AutoGraph find what `pack` gave."""
    for fields in excerpts:
        sources.offer(sources.Excerpt(*fields))
