"""A stored concrete function that takes the user's classes, and changes an argument."""

import collections
import pathlib
import pickle

import tracefn as tf
from tests.formats import pickled_arguments
from tests.formats.pickled_arguments import Box, Factor


def test_it_gives_its_result_and_makes_its_change():
    path = pathlib.Path(pickled_arguments.__file__).parent / "0.2/arguments.pickle"
    scale, box = pickle.loads(path.read_bytes()), Box(tf.constant(2))
    assert scale(collections.UserDict(box=box), Factor(3)) == Box(6)
    assert int(box.content) == 6
