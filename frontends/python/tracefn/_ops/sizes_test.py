"""Small arguments that ask for huge or impossible sizes."""

import os
import subprocess
import sys

import pytest

import tracefn as tf

WRAPS_TO_2 = tf.constant(2**32 + 2, tf.int64)


def deep():
    return tf.ones([1] * 64, tf.int32)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: tf.fill(tf.constant([2**32, 2**31], tf.int64), 1), "too large"),
        (lambda: tf.expand_dims(deep(), 0), "rank 65"),
        (lambda: tf.stack([deep()]), "rank 65"),
        (
            lambda: tf.strided_slice(tf.constant([1]), *[[1] * 64] * 3, new_axis_mask=-1),
            "rank 65",
        ),
    ],
)
def test_a_constant_of_an_impossible_shape_is_refused(body, message):
    with pytest.raises(ValueError, match=message):
        tf.function(body, autograph=False).get_concrete_function()


def test_so_is_a_spec_whose_count_overflows():
    cast = tf.function(lambda x: tf.cast(x, tf.int64), autograph=False)
    with pytest.raises(ValueError, match="too large"):
        cast.get_concrete_function(tf.TensorSpec([2**32, 2**31], tf.int32))


@pytest.mark.parametrize(
    "op",
    [
        tf.eye,
        lambda n: tf.eye(2, n),
        lambda n: tf.repeat([1, 2], n),
        lambda n: tf.repeat([1, 2], tf.stack([n, n])),
        lambda n: tf.linspace(0.0, 1.0, n),
        lambda n: tf.TensorArray(tf.float32, n, element_shape=[]).stack(),
        lambda n: tf.TensorArray(tf.float32, 3).write(2, 1.0).read(n),
        lambda n: tf.TensorArray(tf.float32, 3).write(n, 1.0).stack(),
    ],
)
def test_an_int64_count_or_index_does_not_wrap(op):
    for run in (op, tf.function(op, autograph=False)):
        assert run(tf.constant(2, tf.int64)).numpy().tolist() == op(2).numpy().tolist()
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError)):
            run(WRAPS_TO_2)


def test_the_index_of_an_extreme_must_fit_its_dtype():
    assert tf.argmax(tf.range(2**15), output_type=tf.int16) == 2**15 - 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="too long to index with int16"):
        tf.argmax(tf.range(2**15 + 1), output_type=tf.int16)


def test_an_empty_slice_of_strings_costs_nothing():
    assert tf.zeros([2**40, 0], tf.string)[1:].shape == [2**40 - 1, 0]
    rest = tf.function(lambda x, i: x[i:], autograph=False)
    assert rest(tf.zeros([2**40, 0], tf.string), tf.constant(1)).shape == [2**40 - 1, 0]


def test_working_memory_keeps_to_the_limit():
    script = """
import tracefn as tf
for ask in [
    lambda: tf.reduce_sum(tf.image.resize(tf.ones([1, 11, 1, 1]), [2**20, 1], "lanczos5")),
    lambda: tf.TensorArray(tf.float32, 2**22),
    lambda: tf.TensorArray(tf.float32, 0, dynamic_size=True).write(2**22, 1.0),
    tf.function(lambda: tf.TensorArray(tf.float32, 2**18, element_shape=[0]).concat()),
    lambda: tf.unique(tf.zeros(2**22, tf.int8), tf.int64),
]:
    try:
        ask()
    except tf.errors.ResourceExhaustedError:
        print("refused")
"""
    env = {**os.environ, "TRACEFN_MEMORY_LIMIT": str(16 << 20)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["refused"] * 5, done.stderr
