"""A call finds a segment that an earlier call compiled. It must never find the wrong one."""

import numpy as np
import pytest

import tracefn as tf


def test_more_shapes_and_axes_than_can_be_resident():
    for _ in range(2):
        for rows in range(1, 50):
            x = np.arange(rows * 4).reshape(rows, 2, 2)
            for axis in range(3):
                np.testing.assert_array_equal(tf.reduce_sum(x, axis), x.sum(axis))
            np.testing.assert_array_equal(tf.reshape(x, [4, rows]), x.reshape(4, rows))
            assert tf.reduce_sum(x, 0, keepdims=True).shape == (1, 2, 2)


def test_variables_in_any_order_and_of_any_shape():
    def step(a, b):
        a.assign_add(b)
        return b + 0

    a, b = tf.Variable(1), tf.Variable(10)
    concrete = tf.function(step).get_concrete_function(a, b)
    assert [concrete(a, b).numpy() for _ in range(2)] == [10, 10]
    assert [tf.function(step)(*pair).numpy() for pair in [(b, a), (a, a)]] == [21, 42]
    assert (a.numpy(), b.numpy()) == (42, 31)

    fixed, free = tf.Variable([1, 2]), tf.Variable([1, 2], shape=tf.TensorShape(None))
    for v in (fixed, fixed, free, free):
        v.assign([3, 4])
    free.assign([[5]])
    assert (fixed.numpy().tolist(), free.numpy().tolist()) == ([3, 4], [[5]])


def test_outputs_that_are_inputs_constants_or_repeated():
    v = tf.Variable([1, 1])

    @tf.function
    def f(x, unused):
        old = v.read_value()
        v.assign_add(x)
        y = x * 2
        return y, tf.identity(x), unused, tf.constant(7), old, y

    for i in range(3):
        results = [y.numpy().tolist() for y in f(tf.constant([i, 1]), tf.constant(-i))]
        assert results == [[2 * i, 2], [i, 1], -i, 7, [1 + i // 2, 1 + i], [2 * i, 2]]


def test_the_cache_of_shapes_grows_only_for_those_that_come_back():
    double = tf.function(lambda x: x * 2, input_signature=[tf.TensorSpec([None])])
    for calls in (1, 2):
        for size in range(600):
            assert double(np.ones(size, np.float32)).numpy().sum() == 2 * size
        assert ("of 512 versions" in double.get_concrete_function().explain()) == (calls == 1)


def test_a_resident_segment_lets_no_wrong_argument_through():
    x = tf.constant([1.0])
    for body in (lambda x, y: x + y, lambda x, y: x + 1):
        concrete = tf.function(body).get_concrete_function(x, x)
        assert concrete(x, x).numpy() == 2
        for wrong in (tf.constant([1]), tf.ones(2)):
            with pytest.raises(TypeError, match="`y`"):
                concrete._call_flat([x, wrong])
