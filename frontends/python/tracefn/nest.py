"""Functions over nested sequences, mappings, attrs classes and classes with `__tf_flatten__`.

With `expand_composites`, dataclasses, SimpleNamespaces and TensorArrays are taken apart too, and so
are the attributes of a sequence or a mapping.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

from tracefn._values import nests

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]


def _spelled_out(structure: Any, expand: bool) -> Any:
    """With a list for each range, which is one value everywhere but here."""
    if isinstance(structure, range):
        return list(structure)
    return nests.map_children(lambda part: _spelled_out(part, expand), structure, expand)


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a container that the other functions here look into."""
    return isinstance(seq, range) or nests.children(seq) is not None


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves of `structure`. Those of a dict are in the order of its sorted keys."""
    leaves = nests.leaves_with_paths(structure, expand_composites)
    return [item for _, leaf in leaves for item in (leaf if isinstance(leaf, range) else [leaf])]


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """The inverse of `flatten`: a nest like `structure` with these leaves."""
    if isinstance(flat_sequence, (str, bytes, Mapping, Set)) or not hasattr(
        flat_sequence, "__len__"
    ):
        raise TypeError(f"`flat_sequence` must be a sequence of leaves, but is {flat_sequence!r}")
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(
            f"Could not pack sequence: the structure has {count} leaves, "
            f"but `flat_sequence` has {len(flat_sequence)}"
        )
    leaves = iter(flat_sequence)
    return nests.map_leaves(
        lambda old: [next(leaves) for _ in old] if isinstance(old, range) else next(leaves),
        structure,
        expand_composites,
    )


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises ValueError if the nesting differs, and TypeError if a container's type does."""
    first, second = (_spelled_out(each, expand_composites) for each in (nest1, nest2))
    nests.check_same(first, second, check_types, expand_composites)


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """A nest of what `func` gives for the matching leaves of each `structure`."""
    if not callable(func):
        raise TypeError(f"`func` must be callable, but is {func!r}")
    if not structure:
        raise ValueError("map_structure needs at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    columns = [flatten(each, expand_composites) for each in structure]
    results = [func(*leaves) for leaves in zip(*columns, strict=True)]
    return pack_sequence_as(structure[0], results, expand_composites)
