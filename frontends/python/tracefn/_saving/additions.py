"""Sees what is put into a container for which a checkpoint still has values.

The container stays the same object, so every name for it stays good. For as long as it is watched
it has a subclass of its class, whose methods report the changes.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import types
from collections.abc import Callable, Iterable, Mapping, MappingView, Sequence
from typing import Any

from tracefn import _core
from tracefn._saving import tracking
from tracefn._saving.module import Pending, Trackable
from tracefn._saving.records import Kind
from tracefn._values.attributes import attributes

_INSERTS = ("insert", "appendleft", "extendleft")
_APPENDS = ("append", "extend", "__iadd__")
_UPDATES = ("update", "__ior__")
_DEFAULTS = ("setdefault", "__missing__")
_METHODS = (*_INSERTS, *_APPENDS, *_UPDATES, *_DEFAULTS, "__setitem__", "__setattr__")
_READ_ONLY = (tuple, types.MappingProxyType, MappingView)
_MAX_DEPTH = 4  # Of stores within stores, which may form a cycle.


def pending_of(owner: Any) -> Pending | None:
    """What it still waits for, if it is a Trackable or is watched."""
    if isinstance(owner, Trackable):
        return vars(owner).get("_tracefn_pending")
    listener = _Listener.of(owner)
    return None if listener is None else listener.pending


def start(owner: Any) -> Pending:
    """Returns a Pending, which is offered each new part of `owner` until it is empty."""
    if isinstance(owner, Trackable):
        pending: Pending = vars(owner).setdefault("_tracefn_pending", Pending())
        return pending
    listener = _Listener.of(owner) or _Listener(owner)
    if not listener.pending:
        listener.pending.when_empty.append(listener.stop_if_idle)
        listener.follow_stores()
    return listener.pending


def _report_change(container: Any) -> None:
    """Call this after a change that went past the container's methods."""
    if listener := _Listener.of(container):
        listener._offer(None)


def follow_cached_property(owner: Any, name: str) -> None:
    """A `cached_property` stores its value without `__setattr__`, so it is made to report it."""
    member = getattr(type(owner), name, None) if isinstance(owner, Trackable) else None
    if not isinstance(member, functools.cached_property) or hasattr(member, "_tracefn_reports"):
        return
    compute = member.func

    @functools.wraps(compute)
    def report(self: Any) -> Any:
        value = compute(self)
        if pending := pending_of(self):
            pending.offer(name, value)
        return value

    vars(member).update(func=report, _tracefn_reports=True)


class _Listener:
    """Hears of the changes to one container. The container's temporary class holds it."""

    def __init__(self, container: Any) -> None:
        self.container = container
        self.pending = Pending()
        self._base = _restore_class(container)
        self._stores: list[_Listener] = []  # Those in which it keeps its items, as a UserList does.
        self._owners: list[_Listener] = []  # Those for which it is a store.
        if not isinstance(container, _READ_ONLY):
            with contextlib.suppress(TypeError):  # Its class may allow no subclass.
                _set_class(container, _reporting_class(self._base, self))

    @staticmethod
    def of(container: Any) -> _Listener | None:
        # A copy may have been given the same class.
        listener = vars(type(container)).get("_tracefn_listener")
        return listener if listener is not None and listener.container is container else None

    def follow_stores(self) -> None:
        for store in _stores(self.container):
            listener = _Listener.of(store) or _Listener(store)
            if self not in listener._owners:
                listener._owners.append(self)
                self._stores.append(listener)
                listener.follow_stores()

    def stop_if_idle(self) -> None:
        if self.pending or self._owners:
            return
        if _Listener.of(self.container) is self:
            _restore_class(self.container)
        stores, self._stores = self._stores, []
        for store in stores:
            store._owners.remove(self)
            store.stop_if_idle()

    def call(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls a method that changes the container, and offers what it has put there."""
        container = self.container
        grows = method in (*_INSERTS, *_APPENDS) and isinstance(container, Sequence)
        size = len(container) if grows else 0
        last = container[size - 1] if size and method in _INSERTS else None
        result = getattr(self._base, method)(container, *args, **kwargs)
        if method == "__setattr__" and any(args[1] is each.container for each in self._stores):
            return result  # As after `self.data += items`, which the store has reported.
        if last is not None and container[len(container) - 1] is last:
            self._check_shift(last)
            self._offer(None)
        elif grows:
            self._offer({str(i): container[i] for i in range(size, len(container))})
        else:
            self._offer(_given(method, args, kwargs, result))
        return result

    def _check_shift(self, last: Any) -> None:
        index = str(len(self.container) - 1)
        for listener in (self, *self._owners):
            pending = listener.pending
            if pending.has_given and index in pending and tracking.kind_of(last) is not None:
                raise ValueError(
                    f"a checkpoint is being restored into this {listener._base.__name__} by "
                    "position, and the insertion has moved items that have had their values. Add "
                    "the items in their final order, or restore after they are all there."
                )

    def _offer(self, likely: Mapping[Any, Any] | None, depth: int = 0) -> None:
        """`likely` has the new parts. If that is not known or proves wrong, all are offered."""
        if likely is not None:
            likely = {k: v for k, v in likely.items() if tracking.kind_of(v) is not None}
            if not all(_part_at(self.container, key) is part for key, part in likely.items()):
                likely = None
        if likely is None:
            self.follow_stores()
        if self.pending:
            parts = tracking.parts_of(self.container) if likely is None else likely
            for name, part in parts.items():
                self.pending.offer(name, part)
        for owner in list(self._owners) if depth < _MAX_DEPTH else ():
            owner._offer(likely, depth + 1)


def _given(method: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> Any:
    """What a call seems to have stored, by name; or None."""
    if method in _UPDATES and all(isinstance(each, dict) for each in args):
        return {key: part for each in (*args, kwargs) for key, part in each.items()}
    if method in _DEFAULTS and args:
        return {args[0]: result}
    if method in ("__setitem__", "__setattr__") and isinstance(args[0], (str, int)):
        return {str(args[0]): args[1]}
    return None


def _part_at(container: Any, name: Any) -> Any:
    """As in `parts_of`, where that can be had in one step; else None."""
    if isinstance(container, Mapping):
        return container[name] if name in container else None
    if isinstance(container, Sequence):
        is_there = isinstance(name, str) and name.isdecimal() and int(name) < len(container)
        return container[int(name)] if is_there else None
    is_record = tracking.kind_of(container) == Kind.OBJECT and isinstance(name, str)
    return getattr(container, name, None) if is_record else None


def _stores(container: Any) -> Iterable[Any]:
    """The containers through which it may get parts, and which are no parts themselves."""
    if container.__class__ in (list, tuple, dict) or tracking.kind_of(container) == Kind.OBJECT:
        return ()
    held = list(attributes(container).values())
    if isinstance(container, (types.MappingProxyType, MappingView)):
        held += gc.get_referents(container)
    if isinstance(container, collections.ChainMap):
        held += container.maps
    parts = {id(container), *map(id, tracking.parts_of(container).values())}
    return [
        each
        for each in held
        if id(each) not in parts and tracking.kind_of(each) in (Kind.LIST, Kind.DICT)
    ]


def _set_class(container: Any, kind: type) -> None:
    try:
        vars(object)["__class__"].__set__(container, kind)
    except TypeError:  # One of the two is built in.
        _core.set_class(container, kind)


def _restore_class(container: Any) -> type:
    """Gives it its real class, if it has a reporting one, and returns that."""
    if "_tracefn_listener" in vars(type(container)):
        _set_class(container, container.__class__)
    return type(container)


def _init(self: Any, /, *args: Any, **kwargs: Any) -> None:
    """What `type(container)(...)` makes has the real class."""
    if _Listener.of(self) is None:
        _restore_class(self)
    self.__class__.__init__(self, *args, **kwargs)


@functools.cache
def _reporting(method: str) -> Callable[..., Any]:
    def report(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if listener := _Listener.of(self):
            return listener.call(method, args, kwargs)
        return getattr(self.__class__, method)(self, *args, **kwargs)

    return report


def _reduce(self: Any, protocol: int) -> Any:
    """Copies and pickles have the real class."""
    own, base = type(self), self.__class__
    make, args, *rest = base.__reduce_ex__(self, max(protocol, 2))
    return base if make is own else make, tuple(base if x is own else x for x in args), *rest


def _reporting_class(base: type, listener: _Listener) -> type:
    members = {name: _reporting(name) for name in _METHODS if hasattr(base, name)}
    facts = {
        "__slots__": (),
        "__module__": base.__module__,
        "__qualname__": base.__qualname__,
        "__class__": property(lambda _: base),
        "__init__": _init,
        "__reduce_ex__": _reduce,
        "_tracefn_listener": listener,
        "_tracefn_report_change": _report_change,
    }
    return types.new_class(
        base.__name__, (base,), exec_body=lambda body: body.update(members | facts)
    )
