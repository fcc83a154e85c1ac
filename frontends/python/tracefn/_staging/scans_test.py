import dataclasses

import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, plain

ANY_VECTOR = tf.TensorSpec([None], tf.int32)


def test_lengths_that_a_trace_does_not_know_must_agree_too():
    f = tf.function(
        lambda a, b: tf.foldl(lambda total, row: total + row[0] * row[1], (a, b), 0),
        input_signature=[ANY_VECTOR, ANY_VECTOR],
    )
    assert plain(f([1, 2], [3, 4])) == 11
    with pytest.raises(tf.errors.InvalidArgumentError, match="differ in length"):
        f([1], [3, 4])


def test_a_body_may_change_python_state():
    def f(n):
        count, seen = 0, []

        def double(x):
            nonlocal count
            count += 1
            seen.append(x)
            return x * 2

        return tf.map_fn(double, tf.range(n)), count, tf.stack(seen)

    agree(f, 1, 3)


def test_an_accumulator_may_hold_more_than_tensors():
    @dataclasses.dataclass
    class State:
        written: tf.TensorArray
        count: tf.Tensor
        nothing: None = None

    def f(n):
        def step(state, x):
            return State(state.written.write(state.count, x), state.count + 1)

        first = State(tf.TensorArray(tf.int32, 0, dynamic_size=True), 0)
        return tf.foldr(step, tf.range(n), first).written.stack()

    agree(f, 1, 3)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_results_are_converted_and_their_structure_is_checked(wrap):
    xs = tf.constant([1.0, 2.0])
    assert plain(wrap(lambda: tf.map_fn(lambda x: [x, 3], xs))()) == [[1, 3], [2, 3]]
    with pytest.raises(ValueError, match="same nested structure"):
        wrap(lambda: tf.map_fn(lambda x: x, xs, (tf.float32, tf.float32)))()
    with pytest.raises(ValueError, match="rank 1 or more"):
        wrap(lambda: tf.scan(lambda a, b: a, xs[0]))()


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
@pytest.mark.parametrize(("back_prop", "expected"), [(True, [5, 3]), (False, [1, 1])])
def test_gradients(wrap, back_prop, expected):
    xs = tf.constant([2.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(xs)
        products = wrap(lambda xs: tf.scan(tf.multiply, xs, back_prop=back_prop))(xs) + xs
    assert plain(tape.gradient(products, xs)) == expected
