"""Matches the objects of a program with those of a checkpoint, now and as they are made."""

from __future__ import annotations

import collections
import functools
import logging
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tracefn._module import Pending, Trackable
from tracefn._saving import tracking
from tracefn._saving.records import Kind, SavedObject
from tracefn._variable import Variable
from tracefn.optimizers import Optimizer


class _Watched:
    """Takes the place of a list or dict for which a checkpoint has items that are not there yet."""

    _tracefn_pending: Pending | None = None
    _tracefn_original: Any = None
    _tracefn_as_it_was: Sequence[int] = ()

    @classmethod
    def of(cls, original: Any) -> _Watched:
        watched = (_WatchedList if isinstance(original, list) else _WatchedDict)(original)
        watched._tracefn_original, watched._tracefn_as_it_was = original, _identities(original)
        return watched

    def _settle(self) -> None:
        if pending := self._tracefn_pending:
            for name, part in tracking.parts_of(self).items():
                if (adopted := pending.adopt(name, part)) is not part:
                    _put(self, name, adopted)

    def _check_before_saving(self, path: str) -> None:
        if (
            self._tracefn_original is not None
            and _identities(self._tracefn_original) != self._tracefn_as_it_was
        ):
            raise ValueError(
                f"a restore put a copy in the place of the {type(self._tracefn_original).__name__} at "
                f"`{path}`, to see what is added to it, but the original has changed since. "
                "Change it through the attribute."
            )


def _identities(container: Any) -> list[int]:
    return [id(part) for part in tracking.parts_of(container).values()]


def _settling(method: Any) -> Any:
    @functools.wraps(method)
    def settling(self: _Watched, /, *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        self._settle()
        return result

    return settling


class _WatchedList(_Watched, list):  # type: ignore[type-arg]
    append = _settling(list.append)
    extend = _settling(list.extend)
    insert = _settling(list.insert)
    __setitem__ = _settling(list.__setitem__)
    __iadd__ = _settling(list.__iadd__)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (), None, iter(self)


class _WatchedDict(_Watched, dict):  # type: ignore[type-arg]
    update = _settling(dict.update)
    __setitem__ = _settling(dict.__setitem__)
    __ior__ = _settling(dict.__ior__)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


def _put(parent: Any, name: str, value: Any) -> None:
    if isinstance(parent, list):
        list.__setitem__(parent, int(name), value)
    elif isinstance(parent, Trackable):
        vars(parent)[name] = value
    else:
        dict.__setitem__(parent, name, value)


def _can_put(parent: Any) -> bool:
    return isinstance(parent, (Trackable, _Watched)) or type(parent) in (list, dict)


class Restore:
    """One reading of a checkpoint. The objects that still wait for values keep it alive."""

    def __init__(self, native: Any, path: str) -> None:
        self.native = native
        self.path = path
        self.expects_partial = False
        self._records = [SavedObject(*fields) for fields in native.objects()]
        self._optimizers: list[tuple[int, weakref.ref[Optimizer]]] = []
        self._lock = threading.RLock()

    def __del__(self) -> None:
        if not self.expects_partial and (unused := self.native.unused()):
            logging.getLogger("tracefn").warning(
                "No variable got these values of the checkpoint %s: %s. If that is meant, call "
                "`expect_partial()` on what `restore` returns.",
                self.path,
                list_some(unused),
            )

    def by_name(self, variables: Iterable[Variable]) -> None:
        """For a checkpoint of TensorFlow 1."""
        numbers = dict(self._records[0].children)
        self.native.restore(
            [(numbers[each._name], each.handle) for each in variables if each._name in numbers], []
        )

    def attach(self, number: int, *values: Any) -> Any:
        """Restores all that `values` reach. Returns the first, or what is to take its place."""
        with self._lock:
            top = list(values)
            variables, optimizers, lacking, places = self._match(top, number)
            earlier = [(n, found) for n, weak in self._optimizers if (found := weak()) is not None]
            self.native.restore(variables, [(n, each._native) for n, each in earlier + optimizers])
            self._optimizers += [(n, weakref.ref(each)) for n, each in optimizers]
            self._defer(lacking, places)
            return top[0]

    def _match(self, top: list[Any], start: int) -> tuple[list[Any], ...]:
        """What is matched, who lacks which children, and where each container is."""
        variables, optimizers, lacking, places = [], [], [], []
        waiting = collections.deque((top, str(i), each, start) for i, each in enumerate(top))
        seen = set()
        while waiting:
            parent, name, value, number = waiting.popleft()
            if type(value) in (list, dict, _WatchedList, _WatchedDict) and _can_put(parent):
                places.append((parent, name, value, number))
            if (id(value), number) in seen:
                continue
            seen.add((id(value), number))
            if isinstance(value, Variable):
                if number != 0 or self._records[0].kind == Kind.VARIABLE:
                    variables.append((number, value.handle))
            elif isinstance(value, Optimizer):
                optimizers.append((number, value))
            else:
                parts = tracking.parts_of(value)
                for key, child in self._records[number].children:
                    if self._fits(parts.get(key), child):
                        waiting.append((value, key, parts[key], child))
                    else:
                        lacking.append((value, key, child))
        return variables, optimizers, lacking, places

    def _fits(self, value: Any, number: int) -> bool:
        if self._records[number].kind == Kind.VARIABLE:
            return isinstance(value, Variable)
        return tracking.kind_of(value) is not None

    def _adopt(self, number: int, value: Any) -> tuple[Any, bool]:
        if not self._fits(value, number):
            return value, False
        adopted = self.attach(number, value)
        return adopted, not getattr(adopted, "_tracefn_pending", None) or not _is_watched(adopted)

    def _wait(self, owner: Any, name: str, number: int) -> None:
        if isinstance(owner, (Trackable, _Watched)):
            pending = vars(owner).setdefault("_tracefn_pending", Pending())
            pending[name] = functools.partial(self._adopt, number)

    def _defer(self, lacking: list[Any], places: list[Any]) -> None:
        movable = {id(value) for _, _, value, _ in places}
        watched: dict[int, Any] = {}
        for owner, name, number in lacking:
            if id(owner) in movable and id(owner) not in watched:
                watched[id(owner)] = owner if _is_watched(owner) else _Watched.of(owner)
            self._wait(watched.get(id(owner), owner), name, number)
        for parent, name, value, number in places:
            if id(value) in watched:
                _put(watched.get(id(parent), parent), name, watched[id(value)])
                # A new container in its place may bring what this one lacks.
                if isinstance(parent, Trackable):
                    self._wait(parent, name, number)


def _is_watched(value: Any) -> bool:
    return isinstance(value, _Watched)


def list_some(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return ", ".join(names[:10]) + more


class Status:
    """How far a restore has come. Each method returns the status."""

    def __init__(
        self, restore: Restore | None, variables: Callable[[], list[tuple[str, Variable]]]
    ) -> None:
        self._restore = restore
        self._variables = variables

    def _native(self) -> Any:
        if self._restore is None:
            raise AssertionError("No checkpoint was given, so nothing was restored.")
        return self._restore.native

    def _unmatched(self) -> list[str]:
        native = self._native()
        return [path for path, each in self._variables() if not native.has_restored(each.handle)]

    def assert_existing_objects_matched(self) -> Status:
        """Raises AssertionError unless each variable that exists now has had its value."""
        if paths := self._unmatched():
            raise AssertionError(f"The checkpoint has no values for {list_some(paths)}.")
        return self

    def assert_consumed(self) -> Status:
        """As `assert_existing_objects_matched`, and each value has gone to a variable."""
        self.assert_existing_objects_matched()
        native = self._native()
        if native.has_own_objects() and (keys := native.unused()):
            raise AssertionError(f"No variable has had the values {list_some(keys)}.")
        return self

    def assert_nontrivial_match(self) -> Status:
        """Raises AssertionError unless some variable has had a value."""
        if len(self._unmatched()) == len(self._variables()):
            raise AssertionError("No variable has had a value from the checkpoint.")
        return self

    def expect_partial(self) -> Status:
        """Silences the warning about values that go to no variable."""
        if self._restore is not None:
            self._restore.expects_partial = True
        return self
