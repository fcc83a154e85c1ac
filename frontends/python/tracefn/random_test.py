import os

import numpy as np
import pytest

import tracefn as tf

FLOATS = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
DRAWS = [
    lambda: tf.random.uniform([8], seed=7),
    lambda: tf.random.uniform([8], 0, 1000, tf.int32, seed=0),
    lambda: tf.random.normal([8], seed=7),
    lambda: tf.random.truncated_normal([8], seed=7),
    lambda: tf.random.categorical(tf.zeros([1, 1000]), 8, seed=7),
    lambda: tf.random.shuffle(tf.range(20), seed=7),
    lambda: tf.nn.dropout(tf.ones([64]), 0.5, seed=7),
]


@pytest.fixture(autouse=True)
def unseeded():
    tf.random.set_seed(None)
    yield
    tf.random.set_seed(None)


def lists(tensors):
    return [tensor.numpy().tolist() for tensor in tensors]


def assert_pairs_alike_and_calls_apart(call):
    calls = [lists(call()) for _ in range(3)]
    assert all(first == second for first, second in calls)
    assert len({repr(first) for first, _ in calls}) == 3


@pytest.mark.parametrize("draw", DRAWS)
def test_ops_with_one_seed_draw_alike_in_a_trace_and_take_turns_eagerly(draw):
    first, second = lists([draw(), draw()])
    assert first != second
    pair = tf.function(lambda: (draw(), draw()))
    assert lists(pair()) == [first, first]
    draw()
    assert lists(pair()) == [second, second]
    tf.random.set_seed(None)
    assert lists(pair()) == [first, first]


def test_ops_without_a_seed_differ_in_a_trace():
    tf.random.set_seed(1)
    first, second = lists(tf.function(lambda: [tf.random.uniform([4]) for _ in range(2)])())
    assert first != second


def test_each_call_of_a_function_in_a_trace_draws_alike():
    @tf.function
    def shuffle(x):
        if x[0] == 0:
            x = tf.random.shuffle(x, seed=7)
        return x

    x = tf.range(20)
    shuffle(x)
    assert_pairs_alike_and_calls_apart(tf.function(lambda: (shuffle(x), shuffle(x))))
    assert_pairs_alike_and_calls_apart(
        tf.function(lambda: (shuffle(x), tf.random.shuffle(x, seed=7)))
    )


@pytest.mark.parametrize("on_host", [False, True])
def test_seeded_ops_in_a_loop_draw_alike_and_anew_in_each_iteration(on_host):
    @tf.function
    def rows(count):
        first = tf.TensorArray(tf.float32, count, element_shape=[2])
        second = tf.TensorArray(tf.float32, count, element_shape=[2])
        for i in tf.range(count):
            first = first.write(i, tf.random.uniform([2], seed=7))
            if on_host:
                tf.py_function(lambda: None, [], [])
            second = second.write(i, tf.random.uniform([2], seed=7))
        return first.stack(), second.stack()

    eager = lists(tf.random.uniform([2], seed=7) for _ in range(5))
    assert lists(rows(tf.constant(3))) == [eager[:3]] * 2
    assert lists(rows(tf.constant(2))) == [eager[3:]] * 2


def test_a_call_under_a_tape_goes_on_in_the_same_sequence():
    drop, x = tf.function(lambda x: tf.nn.dropout(x, 0.5, seed=7)), tf.ones([64])
    eager = lists(tf.nn.dropout(x, 0.5, seed=7) for _ in range(3))
    before = drop(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = drop(x)
    assert lists([before, y, drop(x)]) == eager and lists([tape.gradient(y, x)]) == eager[1:2]


def test_seeded_ops_draw_alike_after_saving(tmp_path):
    module, shuffle = tf.Module(), tf.function(lambda: tf.random.shuffle(tf.range(20), seed=7))
    module.pair = tf.function(lambda: (shuffle(), shuffle()), input_signature=[])
    tf.saved_model.save(module, tmp_path)
    assert b"_reader" not in (tmp_path / "saved_model.pb").read_bytes()
    assert_pairs_alike_and_calls_apart(tf.saved_model.load(tmp_path).pair)


def test_set_seed_in_a_function_acts_as_it_does_eagerly():
    def noise(restarts):
        before = tf.random.uniform([2])
        if restarts:
            tf.random.set_seed(7)
        return before, tf.random.uniform([2])

    def run(f):
        tf.random.set_seed(1)
        calls = [lists(f(tf.constant(restarts))) for restarts in (False, True, True, False)]
        return [*calls, lists([tf.random.uniform([2])])]

    assert run(tf.function(noise)) == run(noise)


def test_initial_values_follow_a_seed_that_the_function_sets():
    def build(made):
        tf.random.set_seed(7)
        if not made:
            made.extend(tf.Variable(tf.random.uniform([2])) for _ in range(2))

    eager, traced = [], []
    build(eager)
    tf.random.set_seed(None)
    tf.function(lambda: build(traced))()
    assert lists(traced) == lists(eager) and lists(eager[:1]) != lists(eager[1:])


def test_a_function_that_sets_the_seed_is_not_exported(tmp_path):
    module = tf.Module()
    module.f = tf.function(lambda: tf.random.set_seed(1), input_signature=[])
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"set_seed.*random_test\.py"):
        tf.saved_model.save(module, tmp_path)


def drawn_in_a_child(draw):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, draw().numpy().tobytes())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader, "rb") as pipe:
        return np.frombuffer(pipe.read(), np.float32).tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
@pytest.mark.parametrize(("global_seed", "seed"), [(None, None), (1, None), (None, 1)])
def test_forked_workers_differ_unless_they_are_seeded(wrap, global_seed, seed):
    tf.random.set_seed(global_seed)
    draw = wrap(lambda: tf.random.uniform([4], seed=seed))
    draw()
    drawn = [drawn_in_a_child(draw), drawn_in_a_child(draw), *lists([draw()])]
    assert all(len(each) == 4 for each in drawn)
    assert len(set(map(tuple, drawn))) == (3 if global_seed is seed is None else 1)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("stateless", [False, True])
def test_uniform_never_reaches_maxval(dtype, stateless):
    def draw(low, high):
        if stateless:
            return tf.random.stateless_uniform([4000], [1, 2], low, high, dtype)
        return tf.random.uniform([4000], low, high, dtype)

    digits = {tf.float16: 11, tf.bfloat16: 8, tf.float32: 24, tf.float64: 53}[dtype]
    start = 2.0 ** (digits - 1)  # From here on, the dtype has only whole numbers.
    bounds = tf.constant(start, dtype), tf.constant(start + 4, dtype)
    traced = tf.function(draw)
    for drawn in (draw(*bounds), traced(*bounds), traced(start, start + 4)):
        values, counts = np.unique(drawn.numpy().astype(np.float64) - start, return_counts=True)
        assert values.tolist() == [0, 1, 2, 3]
        np.testing.assert_allclose(counts, 1000, atol=200)


@pytest.mark.parametrize("dtype", [tf.float16, tf.float32, tf.float64])
def test_uniform_spans_the_whole_dtype(dtype):
    drawn = tf.random.uniform([1000], dtype.min, dtype.max, dtype).numpy() / dtype.max
    assert -1 <= drawn.min() < -0.9 and 0.9 < drawn.max() < 1


def test_the_bounds_of_uniform_have_gradients():
    bounds = [tf.Variable([0.0, 2.0]), tf.Variable(4.0)]
    with tf.GradientTape() as tape:
        drawn = tf.random.uniform([2], *bounds)
    share = (drawn.numpy() - [0, 2]) / [4, 2]
    low, high = tape.gradient(drawn, bounds)
    np.testing.assert_allclose([*low, high], [*(1 - share), share.sum()], atol=1e-6)


def test_only_an_empty_draw_may_have_an_empty_range():
    draw = tf.function(lambda shape: tf.random.uniform(shape, 3, 3, tf.int64))
    assert draw([2, 0]).shape == draw(tf.constant([2, 0])).shape == [2, 0]
    for shape in ([2], [], tf.constant([2])):
        with pytest.raises(tf.errors.InvalidArgumentError):
            draw(shape)


@pytest.mark.parametrize("dtype", FLOATS)
def test_categorical_gives_each_class_of_a_long_tail_its_share(dtype):
    # Each odd class is lighter than a float32 step of the running sum, and the even have no weight.
    logits = np.tile([-np.inf, -17.0], 100_000)
    logits[0] = 0
    drawn = tf.random.categorical(tf.constant([logits], dtype), 200_000, seed=1).numpy()
    tail, weight = drawn[drawn > 0], 100_000 * np.exp(-17)
    expected = 200_000 * weight / (1 + weight)
    assert abs(tail.size - expected) < 5 * expected**0.5 and (tail % 2 == 1).all()
    assert abs(tail.mean() - 100_000) < 10_000


def test_dropout_has_the_shape_of_its_input():
    drop = tf.function(lambda x, noise: tf.nn.dropout(x, 0.5, noise))
    for shape, noise in [([4, 3], None), ([4, 1], [2]), ([None, 3], None)]:
        trace = drop.get_concrete_function(tf.TensorSpec(shape), tf.TensorSpec(noise, tf.int32))
        assert trace.structured_outputs.shape.as_list() == shape
    with pytest.raises(tf.errors.InvalidArgumentError):
        drop(tf.ones([4, 1]), tf.constant([4, 3]))
