import copy
import pickle

import numpy as np
import pytest

import tracefn as tf

Generator = tf.random.Generator
DRAWS = {
    "normal": lambda g: g.normal([3]),
    "truncated_normal": lambda g: g.truncated_normal([3]),
    "uniform": lambda g: g.uniform([3], dtype=tf.float64),
    "integers": lambda g: g.uniform([3], -9, 10**6, tf.int32),
    "full_integers": lambda g: g.uniform_full_int([3], tf.int64),
    "binomial": lambda g: g.binomial([3], 1e6, 0.5),
}
each_draw = pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)


def same(x, y):
    np.testing.assert_array_equal(x.numpy(), y.numpy())


def twins():
    """Their counters are about to carry into the upper half."""
    return [Generator.from_state([-1000, 1, 2], "philox") for _ in range(2)]


def test_the_numbers_are_those_of_tensorflow():
    g = Generator.from_seed(1)
    np.testing.assert_allclose(g.normal([2]).numpy(), [0.43842277, -0.53439844], rtol=1e-6)
    assert g.state.numpy().tolist() == [513, 0, 0]


@each_draw
def test_a_compiled_loop_draws_what_eager_code_draws(draw):
    eager, traced = twins()

    @tf.function
    def total(count):
        result = draw(traced)
        for _ in tf.range(count):
            result += draw(traced)
        return result

    for _ in range(2):
        same(total(tf.constant(4)), sum(draw(eager) for _ in range(5)))
    same(traced.state, eager.state)
    assert "on the host:" not in total.get_concrete_function(tf.constant(4)).explain()


@each_draw
def test_each_row_of_a_map_has_numbers_of_its_own(draw):
    mapped, looped = twins()
    rows = tf.vectorized_map(lambda _: draw(mapped), tf.range(5))
    assert len(np.unique(rows.numpy())) > 12
    assert not np.array_equal(draw(mapped).numpy(), rows[0].numpy())
    if draw is not DRAWS["binomial"]:
        same(rows, tf.stack([draw(looped) for _ in range(5)]))


def test_two_draws_in_nested_maps_need_no_loop():
    g = Generator.from_seed(3)

    def inner(x):
        return tf.stack([g.uniform([], dtype=tf.float64), g.normal([], x, dtype=tf.float64)])

    rows = tf.vectorized_map(
        lambda x: tf.vectorized_map(inner, x, False), tf.zeros([4, 5], tf.float64), False
    )
    assert len(np.unique(rows.numpy())) == 40
    assert g.state.numpy().tolist() == [3 + 40 * 256, 0, 0]


def test_binomial_parameters_may_differ_by_row():
    g = Generator.from_seed(3)
    rows = tf.vectorized_map(
        lambda p: g.binomial([4, 2], [7.0, 90.0], p), tf.constant([0.0, 1.0]), False
    )
    assert rows.numpy().tolist() == [[[0, 0]] * 4, [[7, 90]] * 4]


def test_as_an_argument_and_with_an_unknown_shape():
    eager, traced = twins()
    draw = tf.function(lambda g, shape: g.normal(shape))
    for shape in ([2, 3], [1, 4]):
        same(draw(traced, tf.constant(shape)), eager.normal(shape))


def test_a_function_may_make_one_in_its_first_trace_and_reset_it():
    made = []

    @tf.function
    def draw(seed):
        if not made:
            made.append(Generator.from_seed(0))
        made[0].reset_from_seed(seed)
        return made[0].normal([2])

    for seed in ([1, 2], [3, 4]):
        same(draw(tf.constant(seed)), Generator.from_seed(seed).normal([2]))


def test_copies_go_their_own_way_unless_they_share_the_variable():
    g = Generator.from_seed(5)
    copies = Generator(copy_from=g), copy.deepcopy(g), pickle.loads(pickle.dumps(g))
    sharing = Generator(state=g.state, alg=g.algorithm)
    first = g.normal([2])
    for each in copies:
        same(each.normal([2]), first)
    same(sharing.normal([2]), copies[0].normal([2]))


def test_the_global_generator():
    tf.random.set_global_generator(None)
    try:
        first = tf.function(lambda: tf.random.get_global_generator().key)()
        same(first, tf.random.get_global_generator().key)
        assert int(Generator.from_non_deterministic_state().key) != int(first)
        tf.random.set_global_generator(g := Generator.from_seed(1))
        assert tf.random.get_global_generator() is g
    finally:
        tf.random.set_global_generator(None)


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda g: Generator(), ValueError, "either `copy_from`"),
        (lambda g: Generator.from_seed(1, "threefry"), NotImplementedError, "ThreeFry"),
        (lambda g: Generator.from_seed(1, "dice"), ValueError, "`alg`"),
        (lambda g: Generator.from_seed(1, 1.0), TypeError, "`alg`"),
        (lambda g: g.reset([1, 2]), ValueError, r"state needs the shape \[3\]"),
        (lambda g: g.reset_from_key_counter([1], [1, 2]), ValueError, "key needs"),
        (lambda g: g.uniform([2], dtype=tf.int32), ValueError, "both minval and maxval"),
        (lambda g: g.binomial([3], [1.0, 2.0], 0.5), tf.errors.InvalidArgumentError, "must end"),
        (
            lambda g: Generator(state=tf.Variable([1, 2, 3]), alg=1).normal([]),
            tf.errors.InvalidArgumentError,
            r"must be int64\[3\]",
        ),
    ],
)
def test_a_mistake_leaves_the_state_alone(call, error, message):
    g = Generator.from_seed(1)
    with pytest.raises(error, match=message):
        call(g)
    assert g.state.numpy().tolist() == [1, 0, 0]
