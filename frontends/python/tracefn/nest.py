"""Functions over nested lists, tuples, named tuples and dicts.

With `expand_composites`, dataclasses and TensorArrays are taken apart too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tracefn import _nest

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a container that the other functions here look into."""
    return _nest.children(seq) is not None


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves of `structure`. Those of a dict are in the order of its sorted keys."""
    return [leaf for _, leaf in _nest.leaves_with_paths(structure, expand_composites)]


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """The inverse of `flatten`: a nest like `structure` with these leaves."""
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(
            f"Could not pack sequence: the structure has {count} leaves, "
            f"but `flat_sequence` has {len(flat_sequence)}"
        )
    leaves = iter(flat_sequence)
    return _nest.map_leaves(lambda _: next(leaves), structure, expand_composites)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises ValueError if the nesting differs, and TypeError if a container's type does."""
    _nest.check_same(nest1, nest2, check_types, expand_composites)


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
        _nest.check_same(structure[0], other, check_types, expand_composites)
    columns = [flatten(each, expand_composites) for each in structure]
    results = [func(*row) for row in zip(*columns, strict=True)]
    return pack_sequence_as(structure[0], results, expand_composites)
