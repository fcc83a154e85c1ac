"""Takes nested containers apart and puts them together again.

Lists, tuples, named tuples, mappings and attrs classes are nests, as in TensorFlow. With
`expand`, so are dataclasses and composites: that is how values cross a call, a branch or a loop.
"""

from __future__ import annotations

import collections
import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

Path = tuple[Any, ...]


class Opaque:
    """A leaf, even if its class is also a dataclass: it has an identity that a copy would lose."""

    __slots__ = ()


class Composite:
    """A value that is made of tensors and of facts that are fixed while tracing."""

    __slots__ = ()

    def _components(self) -> Sequence[Any]:
        """Its tensors."""
        raise NotImplementedError

    def _with_components(self, components: Sequence[Any]) -> Any:
        """A value with the same facts and other tensors."""
        raise NotImplementedError

    def _facts(self) -> tuple[Any, ...]:
        """All else that a trace depends on: numbers, strings, dtypes, shapes, tuples of them."""
        raise NotImplementedError


def _field_names(node: Any, expand: bool) -> list[str] | None:
    kind = type(node)
    if isinstance(node, Opaque):
        return None
    if hasattr(kind, "__attrs_attrs__"):
        return [field.name for field in kind.__attrs_attrs__]
    if expand and hasattr(kind, "__dataclass_fields__"):
        names = [field.name for field in dataclasses.fields(node) if hasattr(node, field.name)]
        # What `__post_init__` sets is as much a part of the value as the fields are.
        others = getattr(node, "__dict__", {}).keys() - {*names, *_cached_names(node)}
        return names + sorted(name for name in others if not name.startswith(("__", "_tracefn_")))
    return None


def _cached_names(node: Any) -> list[str]:
    """The attributes that `node` computes again if they are missing."""
    return [
        name
        for name in getattr(node, "__dict__", ())
        if isinstance(getattr(type(node), name, None), functools.cached_property)
    ]


def _sorted_keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        return sorted(mapping, key=lambda key: (type(key).__name__, repr(key)))


def children(node: Any, expand: bool = False, sort: bool = True) -> dict[Any, Any] | None:
    """The parts of a nest by index, key or field, or None for a leaf.

    A mapping's parts are in the order of its sorted keys, or without `sort` in its own.
    """
    if isinstance(node, (list, tuple)):
        return dict(zip(getattr(node, "_fields", range(len(node))), node, strict=True))
    if isinstance(node, Mapping):
        return {key: node[key] for key in (_sorted_keys(node) if sort else node)}
    if expand and isinstance(node, Composite):
        return dict(enumerate(node._components()))
    names = _field_names(node, expand)
    return None if names is None else {name: getattr(node, name) for name in names}


def rebuild(node: Any, parts: dict[Any, Any]) -> Any:
    """A nest like `node`, with `parts` in place of its `children`."""
    kind = type(node)
    if isinstance(node, (list, tuple)):
        return kind._make(parts.values()) if hasattr(node, "_fields") else kind(parts.values())
    if isinstance(node, Mapping):
        ordered = {key: parts[key] for key in node}
        if isinstance(node, collections.defaultdict):
            return kind(node.default_factory, ordered)
        return ordered if kind is dict else kind(ordered)
    if isinstance(node, Composite):
        return node._with_components(list(parts.values()))
    # A constructor may check or compute, and has already run on the real values.
    result = copy.copy(node)
    for name in _cached_names(result):
        del vars(result)[name]
    for name, part in parts.items():
        object.__setattr__(result, name, part)
    return result


def leaves_with_paths(
    node: Any, expand: bool = False, sort: bool = True, path: Path = ()
) -> Iterator[tuple[Path, Any]]:
    """Each leaf, after the indices, keys and fields that lead to it."""
    parts = children(node, expand, sort)
    if parts is None:
        yield path, node
        return
    for key, part in parts.items():
        yield from leaves_with_paths(part, expand, sort, (*path, key))


def map_leaves(
    function: Callable[[Any], Any], node: Any, expand: bool = False, sort: bool = True
) -> Any:
    """A nest like `node` of what `function` gives for each leaf."""
    parts = children(node, expand, sort)
    if parts is None:
        return function(node)
    return rebuild(
        node, {key: map_leaves(function, part, expand, sort) for key, part in parts.items()}
    )


def path_text(path: Path) -> str:
    """`[0]['size']`."""
    return "".join(f"[{key!r}]" for key in path)


def outline(node: Any, parts: dict[Any, Any] | None) -> str:
    """A few words on the top level of `node`, whose `children` are `parts`."""
    name = type(node).__name__
    if parts is None:
        return f"a single {name}"
    if isinstance(node, (list, tuple, Composite)):
        return f"a {name} of {len(parts)}"
    return f"a {name} with the keys {list(parts)}"


def _same_kind(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return True
    if hasattr(first, "_fields") and hasattr(second, "_fields"):
        return type(first).__name__ == type(second).__name__
    return type(first) is type(second)


def check_same(
    first: Any, second: Any, check_types: bool = True, expand: bool = False, path: Path = ()
) -> None:
    """Raises TypeError if two nests differ in a container's type, and ValueError if otherwise."""
    ours, theirs = children(first, expand), children(second, expand)
    if ours is None and theirs is None:
        return
    error: type[Exception] = ValueError
    if ours is not None and theirs is not None:
        keyed = check_types or (isinstance(first, Mapping) and isinstance(second, Mapping))
        if check_types and not _same_kind(first, second):
            error = TypeError
        elif list(ours) == list(theirs) if keyed else len(ours) == len(theirs):
            for (key, part), other in zip(ours.items(), theirs.values(), strict=True):
                check_same(part, other, check_types, expand, (*path, key))
            return
    where = f"at {path_text(path)}, " if path else ""
    raise error(
        f"The two structures don't have the same nested structure: {where}the first is "
        f"{outline(first, ours)} and the second is {outline(second, theirs)}"
    )
