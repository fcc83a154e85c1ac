"""Which uses of a value a tape counts, wherever they are."""

import collections

import numpy as np
import pytest

import tracefn as tf


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return tf.function if request.param == "traced" else lambda f: f


def slope(f):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x)

    return gradient


def _stopped_in_a_loop(x):
    y = tf.zeros_like(x)
    for _ in tf.range(2):
        y = tf.unique(y)[0][0] * 0 + tf.function(tf.stop_gradient)(x)
    return y


@pytest.mark.parametrize(
    "stop",
    [
        tf.stop_gradient,
        tf.function(tf.stop_gradient),
        tf.function(lambda x: tf.stop_gradient(x) if x[0] > 0 else tf.zeros_like(x)),
        tf.function(_stopped_in_a_loop),
    ],
)
def test_stop_gradient_hides_what_follows(mode, stop):
    f = slope(lambda x: tf.reduce_sum(tf.unique(stop(x))[0]) * x)
    assert mode(f)(tf.constant([1.0, 2.0, 2.0])).numpy().tolist() == [3, 3, 3]


def test_an_unconnected_batch_jacobian_is_zeros(mode):
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.ones([1, 3])
        return tape.batch_jacobian(y, x)

    np.testing.assert_array_equal(mode(f)(tf.ones([1, 2])), np.zeros([1, 3, 2]), strict=False)


@pytest.mark.parametrize(
    "nest", [lambda *x: dict(enumerate(x)).values(), lambda *x: collections.deque(x)]
)
def test_sources_and_targets_may_be_any_nest(mode, nest):
    def f(a, b):
        with tf.GradientTape() as tape:
            tape.watch(nest(a, b))
            y = nest(a * b, b)
        return list(tape.gradient(y, nest(a, b), nest(1.0, 10.0)))

    assert list(map(float, mode(f)(tf.constant(3.0), tf.constant(2.0)))) == [2, 13]


def _in_a_branch(x):
    if x > 0:
        h = x * x
        y = 3 * h
    else:
        h = y = x
    return h, y


def _in_nested_branches(x):
    if x > 1:
        h, y = _in_a_branch(x - 3)
        y = y * h
    elif x > 0:
        h, y = tf.sin(x), x
    else:
        h = tf.exp(x)
        y = tf.py_function(lambda t: t * t, [h], tf.float32)
    return h, y


def _in_a_loop(x):
    h = y = x * 1
    for _ in tf.range(tf.cast(x, tf.int32) + 3):
        h = tf.sin(h)
        y += h * h
    return h, y


def _in_an_array(x):
    h, rows = x, tf.TensorArray(tf.float32, 3)
    for i in tf.range(3):
        h = h * 0.5
        rows = rows.write(i, h * h)
    return h, tf.reduce_sum(rows.stack())


@pytest.mark.parametrize("make", [_in_a_branch, _in_nested_branches, _in_a_loop, _in_an_array])
@pytest.mark.parametrize("x", [-1.0, 0.5, 4.0])
def test_a_result_has_the_gradient_of_its_inner_uses_too(make, x):
    def gradients(make, x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            h, y = make(x)
            z = y * y + h
        return [tape.gradient(y, h, None, "zero"), *tape.gradient(z, [h, y, x])]

    x = tf.constant(x)
    want = gradients(make, x)
    if make is _in_a_branch and x < 0:
        want[1:3] = [want[3]] * 2
    np.testing.assert_allclose(tf.function(gradients)(make, x), want, 1e-5)
    np.testing.assert_allclose(gradients(tf.function(make), x), want, 1e-5)


def test_a_result_that_any_iteration_may_have_made_is_refused():
    @tf.function
    def f(x, uses_y):
        with tf.GradientTape() as tape:
            tape.watch(x)
            h = y = x * 1
            for i in tf.range(3):
                if i < 2:
                    h = h * 2
                    y = 3 * h
            z = h + y if uses_y else h * 5
        return tape.gradient(z, h)

    assert float(f(tf.constant(1.0), False)) == 5
    with pytest.raises(ValueError, match="paths_test.py.*result of this loop.*identity"):
        f(tf.constant(1.0), True)


def test_watching_out_of_a_tapes_sight_is_refused():
    @tf.function
    def f(tape, x):
        h = x * x
        tape.watch(h)
        return h, 3 * h

    with tf.GradientTape() as tape:
        h, y = f(tape, tf.constant(2.0))
    with pytest.raises(ValueError, match="Watch what that tensor is computed from"):
        tape.gradient(y, h)


def _call(function, x):
    return tf.reshape(tf.py_function(function, [x], tf.float32), [])


def _twice(function, x):
    for _ in tf.range(2):
        x = _call(function, x)
    return x


@pytest.mark.parametrize(
    "f",
    [
        lambda w, x: _call(lambda a: a * w, x),
        lambda w, x: _call(lambda a: w, x),
        lambda w, x: _call(lambda a: a * w * w, w),
        lambda w, x: _call(lambda a: a * w, tf.stop_gradient(w)),
        lambda w, x: _twice(lambda a: a * w + 1, x),
        lambda w, x: _call(lambda a: tf.function(lambda: _call(lambda b: b * w, a))(), x),
    ],
)
def test_a_callback_has_a_gradient_for_its_closure(f):
    v, x = tf.Variable(3.0), tf.constant(2.0)

    def around(wrap):
        with tf.GradientTape() as tape:
            w = v * v
            y = wrap(lambda x: f(w, x))(x) + w
        return float(tape.gradient(y, v))

    assert around(tf.function) == around(lambda f: f)
    w = tf.constant(9.0)
    inside = slope(lambda w: f(w, x) + w)
    assert float(tf.function(lambda: inside(w))()) == float(inside(w))


def test_a_symbolic_tensor_in_a_callbacks_closure_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="not by closure"):
        tf.function(lambda x: _call(lambda a: a * x, 1.0))(tf.constant(2.0))


def test_a_tape_watches_the_variables_that_a_called_callback_reads():
    v = tf.Variable(3.0)
    f = tf.function(lambda x: _call(lambda a: a * v, x))
    with tf.GradientTape() as tape:
        f(tf.constant(2.0))
    assert [each is v for each in tape.watched_variables()] == [True]


def _unrolled(w, count):
    return tf.add_n([tf.reduce_sum(w) for _ in range(count)])


def _looped(w, count):
    total = tf.zeros([], w.dtype)
    for i in tf.range(count):
        total = total * 1 + (w[0] if i % 2 == 0 else tf.gather(w, i * 0))
    return total


@pytest.mark.parametrize("f", [_unrolled, tf.function(_looped)])
@pytest.mark.parametrize(("dtype", "count"), [(tf.bfloat16, 1024), (tf.float16, 3072)])
def test_many_gradients_of_one_value_do_not_stall(mode, f, dtype, count):
    gradient = mode(slope(lambda w: f(w, count)))(tf.ones([1], dtype))
    assert gradient.dtype == dtype and float(gradient[0]) == count


SLICERS = [
    lambda x, i: x[i],
    lambda x, i: x[i] if i % 2 else x[..., i, :],
    lambda x, i: x[-1 - i // 2, ::-1],
    lambda x, i: x[i : i + 2, None, 1],
    lambda x, i: tf.slice(x, [i, 0], [1, -1]),
    lambda x, i: tf.gather(x, [i, 0]),
    lambda x, i: tf.gather_nd(x, [[i, 1]]),
]


def _sum_of_slices(take, count):
    return lambda x: tf.add_n([tf.reduce_sum(take(x, i) ** 3) * i for i in range(count)])


@pytest.mark.parametrize("take", SLICERS)
@pytest.mark.parametrize("shape", ["eager", [32, 2], [None, None], None])
def test_many_slices_of_one_tensor(take, shape):
    x = tf.constant(np.arange(64.0).reshape(32, 2))
    spec = [] if shape == "eager" else [tf.TensorSpec(shape, x.dtype)]
    wrap = tf.function(input_signature=spec, autograph=False) if spec else lambda f: f
    f = _sum_of_slices(take, 32)
    for derive in (slope, lambda f: slope(slope(f))):
        want = sum(derive(lambda x, i=i: take(x, i) ** 3 * i)(x) for i in range(32))
        np.testing.assert_array_equal(wrap(derive(f))(x), want)
        np.testing.assert_array_equal(derive(wrap(f))(x), want)


@pytest.mark.parametrize("take", SLICERS)
@pytest.mark.parametrize("make", [tf.identity, tf.Variable])
def test_slices_do_not_each_cost_a_whole_tensor(take, make):
    def whole_tensors(count):
        x = make(tf.ones([300, 2]))
        f = tf.function(lambda: slope(_sum_of_slices(take, count))(x), autograph=False)
        ops = f.get_concrete_function().graph.get_operations()
        made = [y for op in ops if op.type != "ReadVariableOp" for y in op.outputs]
        return sum(y.shape == x.shape for y in made)

    assert whole_tensors(200) == whole_tensors(20)
