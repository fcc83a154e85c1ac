import dataclasses
import sys

import pytest

import tracefn as tf


@dataclasses.dataclass
class Choosy:
    first: tf.Tensor
    second: tf.Tensor
    hidden: tf.Tensor

    def __repr__(self):
        return f"{self.second} {{}} {self.first} {self.second}"


@pytest.mark.parametrize("mode", [lambda f: f, tf.function], ids=["eager", "traced"])
def test_a_class_shows_the_tensors_that_it_chooses(mode, capfd):
    def f(x):
        array = tf.TensorArray(tf.float32, 2)
        tf.print(Choosy(x, x + 1, x + 2), array, x, output_stream=sys.stdout)

    mode(f)(tf.constant(1))
    array = "<tf.TensorArray dtype=float32 element_shape=<unknown>>"
    assert capfd.readouterr().out == f"2 {{}} 1 2 {array} 1\n"


def test_a_staged_builtin_takes_none_for_a_default(capfd):
    @tf.function(experimental_autograph_options=tf.autograph.experimental.Feature.BUILTIN_FUNCTIONS)
    def f(x):
        print(x, x + 1, sep=None, end=None, file=None)

    f(tf.constant(1))
    assert capfd.readouterr().out == "1 2\n"
