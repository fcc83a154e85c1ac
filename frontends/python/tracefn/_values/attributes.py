"""Reads and sets what an object stores, in its `__dict__` and its slots, past any code of its class."""

from __future__ import annotations

import contextlib
import copy
import functools
import types
from collections.abc import Mapping
from typing import Any


def slots_of(kind: type) -> dict[str, Any]:
    """The descriptors of the `__slots__` of a class and its bases, by name."""
    return {
        name: member
        for base in (kind.__mro__ if hasattr(kind, "__slots__") else ())
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


def instance_dict(node: Any) -> dict[str, Any]:
    """The `__dict__` of `node`. It is empty if there is none, or if that is `node` itself."""
    try:
        found = object.__getattribute__(node, "__dict__")
    except AttributeError:
        return {}
    return {} if found is node else found


def attributes(node: Any) -> dict[str, Any]:
    """What `node` holds in its `__dict__` and its slots, apart from tracefn's own notes."""
    found = {k: v for k, v in instance_dict(node).items() if not str(k).startswith("_tracefn_")}
    for name, slot in slots_of(type(node)).items():
        with contextlib.suppress(AttributeError):
            found[name] = slot.__get__(node)
    return found


def set_attributes(node: Any, values: Mapping[str, Any]) -> None:
    """Makes `values` the `attributes` of `node`, and runs no code of its class."""
    slots, held = slots_of(type(node)), instance_dict(node)
    for name in attributes(node).keys() - values.keys():
        if name in slots:
            slots[name].__delete__(node)
        else:
            del held[name]
    for name, value in values.items():
        if name in slots:
            slots[name].__set__(node, value)
        else:
            held[name] = value


def state_of(node: Any) -> dict[str, Any]:
    """Its attributes, without those that it computes again if they are missing."""
    if not instance_dict(node) and not hasattr(type(node), "__slots__"):
        return {}
    return {
        name: value
        for name, value in attributes(node).items()
        if not isinstance(getattr(type(node), name, None), functools.cached_property)
    }


def copy_with(node: Any, changed: Mapping[str, Any]) -> Any:
    """A shallow copy in which these attributes differ."""
    try:
        result = object.__new__(type(node))
    except TypeError:  # It has a base that is written in C.
        result = copy.copy(node)
    set_attributes(result, {**state_of(node), **changed})
    return result
