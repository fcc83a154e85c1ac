"""Takes nested containers apart and puts them together again.

As in TensorFlow, these are nests: sequences other than strings and arrays, mappings and their
views, attrs classes, and classes with `__tf_flatten__`. With `expand`, so are dataclasses,
SimpleNamespaces and composites, and the attributes of a sequence or a mapping are among its parts:
that is how values cross a call, a branch or a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tracefn import _core
from tracefn._values import layouts
from tracefn._values.layouts import Attribute as Attribute
from tracefn._values.layouts import Composite as Composite
from tracefn._values.layouts import Opaque as Opaque

Path = tuple[Any, ...]


def _sorted_keys(parts: dict[Any, Any]) -> list[Any]:
    try:
        return sorted(parts)
    except TypeError:
        return sorted(
            parts, key=lambda key: (type(key) is Attribute, type(key).__name__, repr(key))
        )


def _is_mapping(node: Any) -> bool:
    return type(node) is dict or issubclass(layouts.class_of(node), Mapping)


def children(node: Any, expand: bool = False, sort: bool = True) -> dict[Any, Any] | None:
    """The parts of a nest by index, key, field or Attribute; or None for a leaf.

    A mapping's parts are in the order of its sorted keys, or without `sort` in its own.
    """
    layout = layouts.layout_of(node)
    if layout is layouts.LEAF or (expand and isinstance(node, Opaque)):
        return None
    parts = layout.parts(node, expand)
    if sort and parts and _is_mapping(node):
        return {key: parts[key] for key in _sorted_keys(parts)}
    return parts


def items(parts: dict[Any, Any]) -> dict[Any, Any]:
    """Those of the `children` that are not under an Attribute."""
    return {key: part for key, part in parts.items() if type(key) is not Attribute}


def rebuild(node: Any, parts: dict[Any, Any]) -> Any:
    """A nest like `node`, with `parts` in place of its `children`.

    It keeps the `facts` of `node`, and each attribute that `parts` lacks.
    """
    return layouts.layout_of(node).rebuild(node, parts)


def map_children(function: Callable[[Any], Any], node: Any, expand: bool = True) -> Any:
    """A nest of what `function` gives for each child; or `node` itself, if none changes."""
    parts = children(node, expand, sort=False) or {}
    results = {key: function(part) for key, part in parts.items()}
    return node if all(results[key] is parts[key] for key in parts) else rebuild(node, results)


def stand_in(node: Any, parts: dict[Any, Any]) -> Any:
    """As `rebuild`, for parts that only stand for tensors, and so must not reach the user's code.

    The result has the `children` and the `facts` that `rebuild` would give, but need not have
    the class.
    """
    return layouts.layout_of(node).stand_in(node, parts)


def facts(node: Any) -> Any:
    """What a nest has besides its class and its `children`, such as a deque's `maxlen`; or None."""
    return layouts.layout_of(node).facts(node)


def have_same_facts(first: Any, second: Any) -> bool:
    """Whether `rebuild` gives the same for two nests that have one class and the same keys."""
    return _are_equal(facts(first), facts(second))


def _are_equal(first: Any, second: Any) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, np.ndarray):
        return first.dtype == second.dtype and np.array_equal(first, second)
    ours, theirs = children(first), children(second)
    if ours is None or theirs is None:
        return not isinstance(first, _core.Tensor) and bool(first == second)
    return list(ours) == list(theirs) and all(_are_equal(ours[key], theirs[key]) for key in ours)


def leaves_with_paths(
    node: Any, expand: bool = False, sort: bool = True, path: Path = ()
) -> Iterator[tuple[Path, Any]]:
    """Each leaf, with the indices, keys and fields that lead to it."""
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
    """`path` as Python would write it, such as `[0]['size'].scale`."""
    return "".join(f".{key}" if type(key) is Attribute else f"[{key!r}]" for key in path)


def outline(node: Any, parts: dict[Any, Any] | None) -> str:
    """A few words on the top level of `node`, whose `children` are `parts`."""
    name = layouts.class_of(node).__name__
    if parts is None:
        return f"a single {name}"
    if list(parts) == list(range(len(parts))) and not _is_mapping(node):
        return f"a {name} of {len(parts)}"
    return f"a {name} with the keys {list(parts)}"


def _same_kind(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return True
    if hasattr(type(first), "_fields") and hasattr(type(second), "_fields"):
        return type(first).__name__ == type(second).__name__
    if isinstance(first, list) and isinstance(second, list):
        return True
    return layouts.class_of(first) is layouts.class_of(second)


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
