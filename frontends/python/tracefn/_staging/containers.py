"""Checks on containers and iterators that tensor control flow has changed."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Sized
from typing import Any

from tracefn import _core
from tracefn._staging.context import Context, Unusable, refuse
from tracefn._staging.forms import DynamicItems, Mismatch
from tracefn._staging.streams import Stream
from tracefn._values.attributes import attributes

_BUILTIN = (list, tuple, set, dict, collections.deque)
_UNUSABLE = frozenset({Unusable, DynamicItems})


def has_unusable(members: Iterable[Any]) -> bool:
    return not _UNUSABLE.isdisjoint(map(type, members))


def _unusable_part(value: Any) -> Unusable | None:
    """An Unusable member of a container, or None. One that is not DynamicItems comes first."""
    if not isinstance(value, Sized) or isinstance(value, Unusable):
        return None
    # A collection of the user's, or a UserList, keeps its members in another.
    holders = [value] if isinstance(value, _BUILTIN) else attributes(value).values()
    groups = [x.values() if isinstance(x, dict) else x for x in holders if isinstance(x, _BUILTIN)]
    found = [x for group in groups if has_unusable(group) for x in group if isinstance(x, Unusable)]
    return min(found, key=lambda part: type(part) is DynamicItems, default=None)


def check_whole(value: Any) -> None:
    """Refuses a container whose members are not known while tracing."""
    part = _unusable_part(value)
    if part is not None:
        part.refuse()


def dynamic_items(value: Any) -> DynamicItems | None:
    """The items of a list of unknown length, or None if all members of `value` are known."""
    part = _unusable_part(value)
    if part is None:
        return None
    if type(part) is not DynamicItems or type(value) is not list:
        part.refuse()
    try:
        return value[0] if len(value) == 1 else DynamicItems.of(value)
    except Mismatch:
        refuse("a list of unknown length can hold only numbers and tensors of one dtype")


def check_iterator(context: Context, value: Any) -> None:
    """Refuses to iterate over `value` if its order or its position depends on the path taken."""
    if id(value) in context.unordered:
        refuse(context.unordered[id(value)][1])
    if not isinstance(value, Iterator) or isinstance(value, Stream):
        return
    if id(value) in context.spent:
        refuse(context.spent[id(value)][1])
    if context.journals and context.birth(value) < context.journals[-1].serial:
        if _core.is_tracing():
            refuse(
                f"this {type(value).__name__} is a Python iterator from outside the tensor "
                "condition or loop, so it would advance once, while tracing, however often the "
                "graph comes here. Stack its items in a tensor and index that."
            )
