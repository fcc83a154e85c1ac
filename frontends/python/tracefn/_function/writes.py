"""What traced code changes in its arguments, and how each call makes the same changes.

A change is found by comparing a container before and after the code ran. A path leads to the
container from an argument's name, or from an object, so that a later call can find its own.
"""

from __future__ import annotations

import collections
import types
from collections.abc import Callable, Iterator, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any, NamedTuple

from tracefn import _core, _pickling
from tracefn._function import arguments
from tracefn._staging import context as staging
from tracefn._staging.chosen import ChosenVariable
from tracefn._staging.forms import DynamicItems
from tracefn._staging.numbers import Number
from tracefn._values import layouts, nests
from tracefn._values.attributes import attributes, set_attributes
from tracefn._values.nests import Attribute, Path

Contents = dict[Any, Any]

_MUTABLE = (collections.deque, collections.OrderedDict, dict, list, set, bytearray)
_ANY_DEPTH = 2**30


def _contents(node: Any) -> Contents:
    """What is stored in `node` itself. The items of a UserDict are in one of its attributes."""
    if isinstance(node, (set, bytearray, tuple)):
        items = dict(enumerate(tuple.__iter__(node) if isinstance(node, tuple) else node))
    elif isinstance(node, (*_MUTABLE, types.MappingProxyType)):
        items = nests.children(node, sort=False) or {}
    else:
        items = {}
    return items | {Attribute(name): part for name, part in attributes(node).items()}


def _is_container(node: Any) -> bool:
    return isinstance(node, (set, bytearray)) or nests.children(node, expand=True) is not None


def _is_computed(leaf: Any) -> bool:
    """Whether `leaf` has no value until the graph runs."""
    return _core.is_symbolic(leaf) or isinstance(leaf, (Number, ChosenVariable, staging.Unusable))


class _Edit(NamedTuple):
    """Takes one container from one state to another."""

    clears: bool  # Whether all items go, before those in `stored` come.
    removed: Sequence[Any]
    stored: Contents

    @classmethod
    def between(cls, node: Any, before: Contents, after: Contents) -> _Edit | None:
        removed = [key for key in before if key not in after]
        stored = {k: v for k, v in after.items() if k not in before or before[k] is not v}
        old, new = list(nests.items(before)), nests.items(after)
        if isinstance(node, Mapping):
            kept = [key for key in old if key in new]
            clears = list(new)[: len(kept)] != kept
        else:
            clears = len(old) != len(new) or bool(nests.items(stored))
        if clears:
            return cls(True, [key for key in removed if type(key) is Attribute], new | stored)
        return cls(False, removed, stored) if removed or stored else None

    def apply(self, node: Any) -> None:
        """Makes the edit through the built-in base, as a subclass's methods ran while tracing."""
        base: Any = next((each for each in _MUTABLE if isinstance(node, each)), type(node))
        items = nests.items(self.stored)
        if self.clears and isinstance(node, (MutableMapping, MutableSequence, set)):
            base.clear(node)
        if isinstance(node, MutableMapping):
            for key in self.removed:
                if type(key) is not Attribute and key in node:
                    base.__delitem__(node, key)
            for key, value in items.items():
                base.__setitem__(node, key, value)
        elif isinstance(node, MutableSequence):
            base.extend(node, items.values())
        elif isinstance(node, set):
            set.update(node, items.values())
        if self.has_attributes():
            gone = {key.name for key in self.removed if type(key) is Attribute}
            kept = {k: v for k, v in attributes(node).items() if k not in gone}
            stored = {key.name: v for key, v in self.stored.items() if type(key) is Attribute}
            set_attributes(node, kept | stored)

    def has_attributes(self) -> bool:
        return any(type(key) is Attribute for key in (*self.removed, *self.stored))


class Snapshot:
    """Containers as they were before the traced code ran."""

    def __init__(self) -> None:
        self._containers: dict[int, tuple[Any, Path, Contents]] = {}
        self.places: dict[int, Path] = {}  # Of each container and each part, by its id.
        # By their ids, containers that may hold anything when a call begins, each with whether
        # the code has cleared it.
        self.unread: dict[int, bool] = {}

    def __contains__(self, identity: object) -> bool:
        return identity in self._containers

    def add(self, path: Path, node: Any) -> None:
        """Records the contents of `node`, and of all the containers in it."""
        if id(node) not in self._containers and _is_container(node):
            before = self.add_alone(path, node)
            for key, part in before.items():
                self.add((*path, key), part)
        if type(node) not in arguments.PLAIN:
            self.places.setdefault(id(node), path)

    def add_alone(self, path: Path, node: Any) -> Contents:
        """Records and returns the contents of one container or object, without going deeper."""
        return self._containers.setdefault(id(node), (node, path, _contents(node)))[2]

    def paths(self) -> list[Path]:
        """The paths of the containers that can change."""
        return [path for node, path, _ in self._containers.values() if type(node) is not tuple]

    def edits(self) -> Iterator[tuple[Any, Path, _Edit]]:
        """Each container that has changed since."""
        for node, path, before in list(self._containers.values()):
            if edit := _Edit.between(node, before, _contents(node)):
                yield node, path, edit

    def edits_to_repeat(self) -> Iterator[tuple[Any, Path, _Edit]]:
        """As `edits`, but those of the `unread` containers leave out the old contents."""
        yield from (each for each in self.edits() if id(each[0]) not in self.unread)
        for identity, is_cleared in self.unread.items():
            node, path, before = self._containers[identity]
            stored = _contents(node)
            if not is_cleared:
                stored = {k: v for k, v in stored.items() if before.get(k, stored) is not v}
            yield node, path, _Edit(is_cleared, (), stored)

    def restore(self, node: Any, keys: Sequence[Any] | None = None) -> None:
        """Takes back the changes to a container, or just to some attributes."""
        now, before = _contents(node), self._containers[id(node)][2]
        if keys is not None:
            before = {k: v for k, v in now.items() if k not in keys} | {
                key: before[key] for key in keys if key in before
            }
        if edit := _Edit.between(node, now, before):
            edit.apply(node)


# Where a stored value comes from, as a kind and its fields:
#   "fixed", value        It is the same in each call.
#   "result", number      The graph computes it.
#   "moved", path         It was elsewhere in the arguments.
#   "made", nest, parts   It is a new container like `nest`, with a Source for each part.
#   "items", number, ...  It is any number of a list's items, which that result holds. Their dtype
#                         and shape follow, and their class if they are Python's numbers.
Source = tuple[Any, ...]


@_pickling.restores("writes")
class Writes:
    """The changes that one trace makes."""

    def __init__(self, changes: Sequence[tuple[Any, ...]], containers: Sequence[Path]) -> None:
        # A path, and a Source for the whole of a composite or else the fields of an _Edit that
        # stores Sources.
        self._changes = changes
        self._containers = containers

    def __reduce__(self) -> _pickling.Reduced:
        changes = [((arguments.strengthen(p[0]), *p[1:]), *rest) for p, *rest in self._changes]
        return _pickling.reduced("writes", changes, self._containers)

    def prepare(
        self,
        name: str,
        given: Mapping[str, Any],
        before_setting: Callable[[Any, str], None] | None = None,
    ) -> Callable[[Sequence[Any]], None]:
        """A function that makes the changes, given the graph's results for them.

        All that can fail does so here, before the graph has had any effect. `before_setting`
        hears of each attribute that will be set, as no `__setattr__` runs.
        """
        if before_setting is not None:
            # A trace that makes this call must know of the containers before they change.
            for (root, *keys), *_ in self._changes:
                if keys and type(root) is not str:
                    getattr(arguments.strengthen(root), keys[0].name, None)
        find = _Finder(name, given)
        targets = [find(path) for path, *_ in self._changes]
        if len(self._containers) > 1:
            self._check_distinct(find, set(map(id, targets)))
        steps = [
            _step(find, target, *change)
            for target, change in zip(targets, self._changes, strict=True)
            if target is not None
        ]

        if before_setting is not None:
            for target, (_, *change) in zip(targets, self._changes, strict=True):
                for key in () if isinstance(target, nests.Composite) else _Edit(*change).stored:
                    if type(key) is Attribute:
                        before_setting(target, key.name)

        def finish(results: Sequence[Any]) -> None:
            for step in steps:
                step(results)

        return finish

    def _check_distinct(self, find: _Finder, changed: set[int]) -> None:
        first: dict[int, Path] = {}
        for path in self._containers:
            node = find(path)
            if id(node) in changed and first.setdefault(id(node), path) != path:
                one, other = (arguments.path_name(each) for each in (first[id(node)], path))
                raise TypeError(
                    f"{find.name}() changes an argument, and `{one}` and `{other}` are the same "
                    f"{type(node).__name__}, which a trace takes for two. Pass it once, or pass "
                    "a copy."
                )


class _Finder:
    """Follows paths through the arguments of one call, before any has changed."""

    def __init__(self, name: str, given: Mapping[str, Any]) -> None:
        self.name = name
        self._given = given
        self._seen: dict[int, Contents] = {}

    def __call__(self, path: Path) -> Any:
        root = path[0]
        node = self._given[root] if type(root) is str else arguments.strengthen(root)
        for key in path[1:] if node is not None else ():
            if type(node) in (dict, list, tuple) and type(key) is not Attribute:
                parts = node
            elif (parts := self._seen.get(id(node))) is None:
                # To fit a signature, the code may have got a dict or a list in place of `node`.
                parts = self._seen[id(node)] = (nests.children(node) or {}) | _contents(node)
            try:
                node = parts[key]
            except (LookupError, TypeError):
                raise _cannot_change(self.name, path, node) from None
        return node


def _cannot_change(name: str, path: Path, node: Any) -> TypeError:
    return TypeError(
        f"{name}() changes its argument `{arguments.path_name(path)}`, but gets a "
        f"{type(node).__name__} in place of the class that it was traced with. Pass that class."
    )


def _step(find: _Finder, target: Any, path: Path, *change: Any) -> Callable[[Any], None]:
    if isinstance(target, nests.Composite):
        whole = _getter(find, change[0])
        return lambda results: set_attributes(staging.changing(target), attributes(whole(results)))
    edit = _Edit(*change)
    if type(target) in (dict, list, tuple) and edit.has_attributes():
        raise _cannot_change(find.name, path, target)
    stored = _getter_of_parts(find, edit.stored)
    return lambda results: _Edit(edit.clears, edit.removed, stored(results)).apply(
        staging.changing(target)
    )


def _getter(find: _Finder, source: Source) -> Callable[[Sequence[Any]], Any]:
    kind, *fields = source
    if kind == "result":
        return lambda results: results[fields[0]]
    if kind == "made":
        parts = _getter_of_parts(find, fields[1])
        return lambda results: nests.rebuild(fields[0], parts(results))
    if kind == "items":
        if _core.is_tracing():
            raise TypeError(
                f"{find.name}() grows a list among its arguments under a tensor condition or loop, "
                "which it cannot hand back to another trace. Have it change a copy, and return that."
            )
        return lambda results: _list_items(results[fields[0]], *fields[1:])
    if kind == "moved":
        value = find(fields[0])
        return lambda _: value
    return lambda _: arguments.own_copy(fields[0])


def _getter_of_parts(find: _Finder, sources: Contents) -> Callable[[Sequence[Any]], Contents]:
    getters = {key: _getter(find, source) for key, source in sources.items()}

    def get(results: Sequence[Any]) -> Contents:
        parts = {}
        for key, getter in getters.items():
            if sources[key][0] == "items":
                parts.update({(key, i): item for i, item in enumerate(getter(results))})
            else:
                parts[key] = getter(results)
        return parts

    return get


def _list_items(flow: Any, dtype: Any, shape: Any, kind: type | None) -> list[Any]:
    array = _core.TensorArray.over(flow, dtype, True, False, shape)
    items = [array.read(i) for i in range(int(array.size()))]
    return items if kind is None else [kind(item) for item in items]


class _Recorder:
    """Finds the Source of each value that was stored."""

    def __init__(self, name: str, places: Mapping[int, Path]) -> None:
        self._name = name
        self._places = places
        self.tensors: list[Any] = []

    def change(self, node: Any, path: Path, edit: _Edit) -> tuple[Any, ...]:
        if isinstance(node, nests.Composite):
            return path, self._made(node, path)
        stored = {key: self._source(value, path) for key, value in edit.stored.items()}
        return path, edit.clears, edit.removed, stored

    def _source(self, value: Any, path: Path) -> Source:
        if id(value) in self._places:
            return "moved", self._places[id(value)]
        if type(value) is DynamicItems and value.element.dtype is not None:
            self.tensors.append(value.flow)
            element = value.element
            return "items", len(self.tensors) - 1, element.dtype, element.shape, element.kind
        if isinstance(value, staging.Unusable):
            raise staging.StagingError(
                f"`{self._name}` changes its argument `{arguments.path_name(path)}` so that what "
                "it holds depends on a tensor condition or loop, which a call cannot hand back. "
                "Change a copy of it, or give it the same items on every path."
            )
        if _is_computed(value):
            self.tensors.append(_core.convert(value))
            return "result", len(self.tensors) - 1
        is_nest = nests.children(value, expand=True) is not None
        return self._made(value, path) if is_nest else ("fixed", value)

    def _made(self, nest: Any, path: Path) -> Source:
        parts = nests.children(nest, expand=True, sort=False) or {}
        shell = nests.stand_in(nest, dict.fromkeys(parts))
        return "made", shell, {key: self._source(part, path) for key, part in parts.items()}


def _computed_leaves(value: Any) -> list[Any]:
    return [leaf for _, leaf in nests.leaves_with_paths(value, expand=True) if _is_computed(leaf)]


def _is_out_of_reach(leaf: Any) -> bool:
    if type(leaf) is DynamicItems:
        leaf = leaf._flow
    if _core.is_symbolic(leaf):
        return not _core.is_within(leaf, _ANY_DEPTH)
    return isinstance(leaf, staging.Unusable)


def take_back(snapshot: Snapshot, only_computed: bool) -> None:
    """Undoes the changes since the snapshot, or only those that stored symbolic values."""
    for node, _, edit in list(snapshot.edits()):
        if not only_computed:
            snapshot.restore(node)
        elif computed := [key for key, value in edit.stored.items() if _computed_leaves(value)]:
            snapshot.restore(node, None if edit.clears else computed)


def changed_keys(snapshot: Snapshot) -> dict[int, list[Any] | None]:
    """By the id of each container that has changed, its new keys, or None if it is all new."""
    return {
        id(node): None if edit.clears else list(edit.stored) for node, _, edit in snapshot.edits()
    }


def take_back_repeated(first: Snapshot, again: Mapping[int, list[Any] | None]) -> Snapshot | None:
    """Undoes what a run that built variables has changed, where the next run made changes `again`.

    Those belong to each call, as the step of a counter does. If there were any, it
    returns their containers as they were.
    """
    present = Snapshot()
    for node, path, edit in list(first.edits()):
        present.add_alone(path, node)
        keys = again.get(id(node), [])
        if keys is None and edit.clears and not _holds_variables(list(edit.stored.values())):
            first.restore(node)
        elif keys and not edit.clears:
            first.restore(node, [k for k in keys if type(edit.stored.get(k)) in (int, float, str)])
    return present if any(present.edits()) else None


def hand_over_built(name: str, copies: Snapshot, given: Mapping[str, Any]) -> bool:
    """Gives the caller's containers the variables that the code has stored in their copies.

    What marks them as built goes with them: a flag that was set, and whatever replaced a None.
    Returns whether there were any.
    """
    recorder, changes, has_variables = _Recorder(name, copies.places), [], False
    for node, path, edit in copies.edits():
        if isinstance(node, nests.Composite):
            continue
        old = copies.add_alone(path, node)
        plain = {k: v for k, v in edit.stored.items() if not _computed_leaves(v)}
        built = {k: v for k, v in plain.items() if old.get(k) is not v and _holds_variables(v)}
        has_variables |= bool(built)
        if not edit.clears:
            marks = {k: v for k, v in plain.items() if v is True or old.get(k, False) is None}
            changes.append(recorder.change(node, path, _Edit(False, (), built | marks)))
        elif built and len(plain) == len(edit.stored):
            changes.append(recorder.change(node, path, edit))
    if has_variables:
        take_back(copies, only_computed=False)
        targets = list(map(_Finder(name, given), (path for path, *_ in changes)))
        Writes(changes, copies.paths()).prepare(name, given)(())
        for target in targets:
            # A container that waits for a checkpoint's values did not see these writes.
            if report := getattr(type(target), "_tracefn_report_change", None):
                report(target)
    return has_variables


def _holds_variables(value: Any) -> bool:
    """Whether `value` leads to a variable, or to a module, which may build some."""
    found = layouts.reachable(
        value, lambda x: () if isinstance(x, (type, types.ModuleType)) else _contents(x).values()
    )
    return any(isinstance(each, (_core.VariableBase, nests.Opaque)) for each in found)


def record(name: str, copies: Snapshot, objects: Snapshot) -> tuple[Writes | None, list[Any]]:
    """The changes that the code has made, if any, and the tensors that it has stored.

    `copies` has the containers that it got in place of the caller's. `objects` has the caller's
    own.
    """
    recorder = _Recorder(name, copies.places)
    changes = [recorder.change(*each) for each in copies.edits()]
    for node, path, edit in objects.edits_to_repeat():
        # A tensor that has leaked from a branch or an inner trace has no value to hand back.
        stored = {
            key: value
            for key, value in edit.stored.items()
            if not any(map(_is_out_of_reach, _computed_leaves(value)))
        }
        if len(stored) == len(edit.stored) or (not edit.clears and (stored or edit.removed)):
            changes.append(recorder.change(node, path, edit._replace(stored=stored)))
    # A copy may share a container with the caller, and the call is yet to change that.
    take_back(copies, only_computed=False)
    return Writes(changes, copies.paths()) if changes else None, recorder.tensors
