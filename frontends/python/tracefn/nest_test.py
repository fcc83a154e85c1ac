import collections
import dataclasses

import pytest

from tracefn import nest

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
