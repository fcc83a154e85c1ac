import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, plain


def test_methods():
    def f(rows):
        array = tf.TensorArray(tf.int32, 0, dynamic_size=True).unstack(rows)
        array = array.write(3, [7, 8]).scatter([0], [[5, 5]])
        return array.stack(), array.size(), array.read(1), array.gather([3, 0]), array.concat()

    assert plain(f(tf.constant([[1, 2], [3, 4]]))[0]) == [[5, 5], [3, 4], [0, 0], [7, 8]]
    agree(f, [[1, 2], [3, 4]])


def test_a_write_changes_the_array_in_branches_and_loops():
    def f(n):
        array = tf.TensorArray(tf.int32, 4, element_shape=[])
        alias = array
        for i in tf.range(n):
            if i != 1:
                array.write(i, i + 10)
        tf.cond(n > 2, lambda: array.write(0, -1), lambda: array)
        return alias.stack()

    agree(f, 0, 2, 4)


def test_arrays_may_be_swapped():
    def f(n):
        first, second = (tf.TensorArray(tf.int32, 1).write(0, each) for each in (1, 2))
        for _ in tf.range(n):
            first, second = second.write(0, second.read(0) * 3), first
        return first.stack(), second.stack()

    agree(f, 0, 1, 2, 3)


def test_an_argument_and_a_result():
    push = tf.function(lambda array, x: array.write(array.size(), x))
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for value in range(4):
        array = push(array, tf.constant([float(value)]))
    assert plain(array.concat()) == [0.0, 1.0, 2.0, 3.0]
    assert push.experimental_get_tracing_count() <= 2

    def nested(x):
        return push(push(tf.TensorArray(tf.int32, 0, dynamic_size=True), x), x + 1).stack()

    agree(nested, 1)


def test_a_captured_array_stays_usable():
    array = tf.TensorArray(tf.int32, 2).unstack([1, 2])
    assert plain(tf.function(lambda x: array.write(0, x).stack())(tf.constant(9))) == [9, 2]
    assert plain(array.stack()) == [1, 2]


def test_bad_use():
    array = tf.TensorArray(tf.int32, 2).write(0, [1, 2])
    with pytest.raises(tf.errors.OpError, match="2"):
        array.write(2, [1, 2])
    with pytest.raises(ValueError, match="shape"):
        array.write(1, [1, 2, 3])
    with pytest.raises((TypeError, ValueError), match="float32"):
        array.write(1, tf.ones([2]))
    with pytest.raises(ValueError, match="`size`"):
        tf.TensorArray(tf.int32)
    assert plain(array.stack()) == [[1, 2], [0, 0]]
