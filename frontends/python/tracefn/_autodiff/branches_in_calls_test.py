"""Derivatives of a call whose branches need less than they are given."""

import numpy as np

import tracefn as tf


def test_an_array_that_one_arm_reads_and_the_target_does_not_need():
    @tf.function
    def f(x):
        a = tf.TensorArray(tf.float32, 2).write(0, x * x)
        if x > 0:
            y, a = a.read(0) * x, a.write(1, x)
        else:
            y, a = x, a.write(1, -x)
        return y, a.stack()

    x = tf.Variable(2.0)
    with tf.GradientTape(persistent=True) as tape:
        y, both = f(x * 1)
    assert (tape.gradient(y, x), tape.gradient([y, both], x)) == (12, 17)


def test_a_jacobian_through_a_branch_of_unknown_size():
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def f(x):
        return x * x if x[0] > 0 else tf.sin(x) * x

    x = tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        y = f(x)
    np.testing.assert_array_equal(tape.jacobian(y, x), np.diag([2, 4, 6]))


def test_a_map_over_a_call_whose_other_arm_does_not_fit():
    @tf.function(input_signature=[tf.TensorSpec([None])] * 2)
    def add(x, bias):
        return x + bias if tf.size(bias) > 0 else x

    mapped = tf.vectorized_map(lambda row: add(row, tf.zeros([0])), tf.eye(3), False)
    np.testing.assert_array_equal(mapped, np.eye(3))
