"""tf.gradients and tf.hessians."""

import numpy as np
import pytest

import tracefn as tf

X = np.array([0.3, -1.2, 0.8])


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def by_tape(f):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x)

    return gradient


def by_graph(f):
    return lambda x: tf.gradients(f(x), x)[0]


def by_accumulator(f):
    def derivative(x):
        with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
            y = f(x)
        return accumulator.jvp(y)

    return derivative


def branch(x):
    return tf.sin(x) * x if x[0] > 0 else x


def loop(x):
    y = x
    for i in tf.range(3):
        y = tf.sin(y * x) if i > 0 else y * y
    return y


def rows(x):
    return tf.scan(lambda a, b: tf.sin(a) * b, x)


@tf.custom_gradient
def custom(x):
    return tf.stop_gradient(x**3), lambda g: g * 3 * x * x


PROGRAMS = [tf.tanh, branch, loop, rows, custom, tf.function(loop)]


@pytest.mark.parametrize("shape", [[3], [None]])
@pytest.mark.parametrize("f", PROGRAMS)
def test_it_agrees_with_a_tape_in_any_mixture(f, shape):
    def run(g):
        return tf.function(g, [tf.TensorSpec(shape, tf.float64)])(X)

    x = tf.constant(X)
    close(run(by_graph(f)), by_tape(f)(x))
    second = by_tape(by_tape(f))(x)
    close(run(by_graph(by_graph(f))), second)
    close(run(by_tape(by_graph(f))), second)
    close(run(by_graph(by_tape(f))), second)
    close(run(by_accumulator(by_graph(f))), second)
    close(by_tape(tf.function(by_graph(f)))(x), second)
    hessian = run(lambda x: tf.hessians(f(x), x)[0])
    assert hessian.shape == (3, 3)
    close(tf.reduce_sum(hessian, 0), second)


def test_effects_happen_once_and_in_their_place():
    w, count = tf.Variable(2.0), tf.Variable(0)

    def noisy(x):
        for _ in tf.range(3):
            count.assign_add(1)
            x = x * w * tf.random.uniform([], 1, 2)
        return x

    @tf.function
    def f(x):
        y = noisy(x)
        seen = count.read_value()
        w.assign(100.0)
        return y, seen, tf.gradients(y, [x, w])

    y, seen, (dx, dw) = f(tf.constant(1.0))
    assert (int(seen), int(count)) == (3, 3)
    close([dx, dw], [y, 3 * y / 2])
    with pytest.raises(tf.errors.UnimplementedError, match="both orders"):
        tf.function(by_tape(by_graph(noisy)))(tf.constant(1.0))


def test_a_py_function_reads_a_variable():
    w = tf.Variable(2.0)
    f = tf.function(lambda x: tf.gradients(tf.py_function(lambda x: x * w, [x], x.dtype), [x, w]))
    close(f(tf.constant(3.0)), [2, 3])


def test_the_arguments():
    outside = tf.constant(5.0)

    @tf.function
    def f():
        a = tf.constant(1.0)
        b = 2 * a
        c, d = tf.unstack(tf.stack([a, a]))
        other = tf.constant([1.0, 1.0])
        assert tf.gradients(b, [other, tf.constant(1)]) == [None, None]
        return [
            tf.gradients(a + b, [a, b]),
            tf.gradients(a + b, [a, b], stop_gradients=[a, b]),
            tf.gradients(c + 10 * d, (a, c), stop_gradients=c),
            tf.gradients([b, a * outside], [a, outside], grad_ys=[None, 10.0]),
            tf.gradients(b, other, unconnected_gradients="zero")[0],
            tf.gradients(a, [a, a], aggregation_method=tf.AggregationMethod.EXPERIMENTAL_TREE),
            tf.hessians(b, other)[0][0],
        ]

    close(f(), [[3, 1], [1, 1], [10, 1], [52, 10], [0, 0], [1, 1], [0, 0]])


def test_it_looks_out_of_a_loop_body():
    @tf.function
    def f(x):
        y, total = loop(x), tf.zeros_like(x)
        for _ in tf.range(2):
            total += tf.gradients(y * x, x)[0]
        return total

    close(f(X), 2 * by_tape(lambda x: loop(x) * x)(tf.constant(X)))


def test_the_result_can_be_saved(tmp_path):
    module = tf.Module()
    module.f = tf.function(by_graph(lambda x: rows(loop(x))), [tf.TensorSpec([None], tf.float64)])
    tf.saved_model.save(module, tmp_path)
    close(tf.saved_model.load(tmp_path).f(X), module.f(X))


def test_mistakes_are_named():
    x = tf.constant(1.0)
    for function in (tf.gradients, tf.hessians):
        with pytest.raises(RuntimeError, match="eager execution"):
            function(x, x)
    with pytest.raises(ValueError, match="2 `grad_ys` for 1"):
        tf.function(lambda x: tf.gradients(x, x, [x, x]))(x)
    with pytest.raises(ValueError, match="aggregation_method"):
        tf.function(lambda x: tf.gradients(x, x, aggregation_method=7))(x)
    leaked = []
    tf.function(lambda x: leaked.append(x * 2))(x)
    with pytest.raises(TypeError, match="outside its trace"):
        tf.function(lambda x: tf.gradients(leaked[0], x))(x)
