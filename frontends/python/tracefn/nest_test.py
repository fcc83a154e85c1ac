import array
import collections
import dataclasses
from collections.abc import MappingView, Sequence

import numpy as np
import pytest

from tracefn import nest
from tracefn._values._testing import CONTAINERS

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True)
class Box:
    low: object
    high: object


def test_dicts_flatten_by_sorted_key_and_keep_their_order():
    structure = {"b": [1, (2, None)], "a": Point(3, "text")}
    assert nest.flatten(structure) == [3, "text", 1, 2, None]
    packed = nest.pack_sequence_as(structure, range(5))
    assert packed == {"b": [2, (3, 4)], "a": Point(0, 1)}
    assert list(packed) == ["b", "a"] and type(packed["a"]) is Point


def test_mappings_keep_their_type():
    counts = nest.map_structure(lambda x: x + 1, collections.defaultdict(int, a=1))
    assert (counts["a"], counts["other"]) == (2, 0)
    assert type(nest.map_structure(abs, collections.OrderedDict(a=1))) is collections.OrderedDict


def test_dataclasses_are_leaves_unless_expanded():
    assert nest.flatten(Box(1, 2)) == [Box(1, 2)] and not nest.is_nested(Box(1, 2))
    assert nest.map_structure(str, Box(1, [2]), expand_composites=True) == Box("1", ["2"])


def test_map_structure_takes_several():
    assert nest.map_structure(max, [1, {"k": 5}], [2, {"k": 0}]) == [2, {"k": 5}]
    assert nest.map_structure(max, [1], (2,), check_types=False) == [2]


@pytest.mark.parametrize(
    ("first", "second", "error", "place"),
    [
        ([1, [2]], [1, (2,)], TypeError, r"\[1\]"),
        ([1, 2], [1], ValueError, "list of 2"),
        ({"a": {"b": 1}}, {"a": {"c": 1}}, ValueError, r"\['a'\]"),
        ([1], [[1]], ValueError, r"\[0\]"),
    ],
)
def test_a_difference_is_located(first, second, error, place):
    with pytest.raises(error, match=place):
        nest.assert_same_structure(first, second)


def test_packing_counts_the_leaves():
    with pytest.raises(ValueError, match="2 leaves"):
        nest.pack_sequence_as([0, 0], [1])


@pytest.mark.parametrize("flat", ["ab", b"ab", 5, {0: 1, 1: 2}])
def test_the_flat_sequence_must_be_one(flat):
    with pytest.raises(TypeError, match="sequence of leaves"):
        nest.pack_sequence_as([0, 0], flat)


@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_any_sequence_or_mapping_is_a_nest(make, expand):
    original = make("x", "y")
    mapped = nest.map_structure(
        lambda x: {"x": "X", "y": "Y"}.get(x, x), original, expand_composites=expand
    )
    assert nest.flatten(original) == ["x", "y"] and nest.flatten(mapped) == ["X", "Y"]
    assert type(mapped) is (list if isinstance(original, MappingView) else type(original))
    for name in ("scale", "maxlen"):
        assert getattr(mapped, name, None) == getattr(original, name, None)


@pytest.mark.parametrize(
    "leaf", ["ab", b"ab", collections.UserString("ab"), array.array("i", [1]), np.ones(2), {1, 2}]
)
def test_strings_arrays_and_sets_are_leaves(leaf):
    assert nest.flatten(leaf)[0] is leaf and not nest.is_nested(leaf)


def test_a_range_is_a_sequence():
    assert nest.map_structure(max, {"k": range(3)}, {"k": [1, 1, 1]}) == {"k": [1, 1, 2]}
    with pytest.raises(ValueError, match="list of 3"):
        nest.assert_same_structure(range(2), range(3))


def test_attributes_that_name_items_follow_them():
    for make in (CONTAINERS["dict that is its own __dict__"], CONTAINERS["dict with mirrors"]):
        assert nest.map_structure(str, make(1, 2)).b == "2"
        assert nest.flatten(make(1, 2), expand_composites=True) == [1, 2]


def test_a_chain_map_keeps_its_layers():
    chain = collections.ChainMap({"a": 1}, {"a": 2, "b": 3})
    assert nest.map_structure(str, chain).maps == [{"a": "1"}, {"a": 2, "b": "3"}]
    assert nest.map_structure(str, chain, expand_composites=True).parents["a"] == "2"


def test_a_sequence_that_cannot_be_made_again_is_named():
    class Squares(Sequence):
        def __init__(self, start, stop):
            self.roots = range(start, stop)

        def __getitem__(self, index):
            return self.roots[index] ** 2

        def __len__(self):
            return len(self.roots)

    assert nest.flatten(Squares(2, 4)) == [4, 9]
    with pytest.raises(TypeError, match="Squares.*__tf_flatten__"):
        nest.map_structure(str, Squares(2, 4))
