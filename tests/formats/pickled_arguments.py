"""What 0.2/arguments.pickle holds, and the classes that it names.

To store that of a new format: tools/python -m tests.formats.pickled_arguments FILE
"""

import collections
import dataclasses
import pickle
import sys

import tracefn as tf


@dataclasses.dataclass
class Box:
    content: object

    def __tf_flatten__(self):
        return (), (self.content,)

    @classmethod
    def __tf_unflatten__(cls, metadata, components):
        return cls(*components)


@dataclasses.dataclass(frozen=True)
class Factor:
    """It is its own trace type."""

    number: int

    def __tf_tracing_type__(self, context):
        return self

    def placeholder_value(self, context):
        return self


def scale(table, factor):
    table["box"].content *= factor.number
    return table["box"]


def concrete_function():
    table = collections.UserDict(box=Box(tf.constant(1)))
    return tf.function(scale).get_concrete_function(table, Factor(3))


if __name__ == "__main__":
    from tests.formats import pickled_arguments

    with open(sys.argv[1], "wb") as file:
        pickle.dump(pickled_arguments.concrete_function(), file, protocol=5)
