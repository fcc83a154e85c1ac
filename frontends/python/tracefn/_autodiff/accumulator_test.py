"""Forward mode, against finite differences and closed forms."""

import numpy as np
import pytest

import tracefn as tf
from tracefn.autodiff import ForwardAccumulator

X = np.array([[0.3, -1.2, 0.8], [1.5, 0.4, -0.6]])
V = np.array([[1.0, 0.5, -2.0], [0.25, -1.0, 3.0]])
W = np.array([[0.7, -0.2, 0.1], [0.3, 0.9, -0.5]])


def jvp(f, v):
    def derivative(x):
        with ForwardAccumulator(x, v) as accumulator:
            y = f(x)
        return accumulator.jvp(y, "zero")

    return derivative


def grad(f):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.reduce_sum(tf.sin(f(x)))
        return tape.gradient(y, x, unconnected_gradients="zero")

    return gradient


def difference(f, v, h=1e-5):
    return (f(tf.constant(X + h * v)).numpy() - f(tf.constant(X - h * v)).numpy()) / (2 * h)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


def plain(x):
    y = tf.tanh(tf.matmul(x, x, transpose_b=True)) / tf.reduce_max(x * x[0], axis=1)
    return tf.nn.softmax(tf.concat([y, tf.ones_like(x)], 1)) * tf.reduce_prod(x) + x[0, 1]


def branch(x):
    if tf.reduce_sum(x) > 0:
        y, z = x * x, tf.ones_like(x)
    else:
        y, z = tf.ones_like(x), tf.exp(x)
    return y * z + tf.switch_case(tf.rank(x) - 1, [lambda: x, lambda: tf.sin(x)])


def loop(x):
    a, b = tf.ones_like(x), tf.ones_like(x)
    for i in tf.range(3):
        a, b = b * 0.5, tf.sin(a + x)
        for _ in tf.range(i):
            a = a * x if i > 1 else a + b
    return a * b


def arrays(x):
    rows = tf.TensorArray(x.dtype, 0, dynamic_size=True).write(0, tf.ones_like(x[0]))
    for i in tf.range(2):
        rows = rows.write(i + 1, rows.read(i) * tf.cos(x[i]))
    return rows.stack()[1:] * tf.scan(lambda a, b: a * b, x)


@tf.custom_gradient
def softplus(x):
    e = tf.exp(x)
    return tf.math.log(1 + tf.stop_gradient(e)), lambda g: g * (1 - 1 / (1 + e))


def custom(x):
    return x * tf.map_fn(softplus, x)


PROGRAMS = [plain, branch, loop, arrays, custom]
ANY_SIZES = [tf.TensorSpec([None, None], tf.float64)]
MODES = {
    "eager": lambda transform, f: transform(f),
    "call": lambda transform, f: transform(tf.function(f)),
    "traced": lambda transform, f: tf.function(transform(tf.function(f))),
    "any sizes": lambda transform, f: tf.function(transform(f), ANY_SIZES),
}
modes = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
programs = pytest.mark.parametrize("f", PROGRAMS)


@modes
@programs
def test_a_jvp_is_the_directional_derivative(mode, f):
    close(mode(lambda f: jvp(f, V), f)(tf.constant(X)), difference(f, V))


@modes
@programs
def test_accumulators_nest_with_themselves_and_with_tapes(mode, f):
    x = tf.constant(X)
    close(mode(lambda f: jvp(jvp(f, V), W), f)(x), difference(jvp(f, V), W))
    close(mode(lambda f: jvp(grad(f), V), f)(x), difference(grad(f), V))
    total = lambda x: tf.reduce_sum(tf.sin(jvp(f, V)(x)))  # noqa: E731
    gradient = mode(lambda f: grad(jvp(f, V)), f)(x)
    close(np.sum(gradient * W), difference(total, W))


@modes
@programs
def test_an_accumulator_sees_the_backward_pass_of_an_outer_tape(mode, f):
    def product(f):
        def run(x):
            with tf.GradientTape() as tape, ForwardAccumulator(x, V) as accumulator:
                tape.watch(x)
                y = tf.reduce_sum(tf.sin(f(x)))
                gradient = tape.gradient(y, x)
            return gradient, accumulator.jvp(gradient)

        return run

    gradient, tangent = mode(product, f)(tf.constant(X))
    close(gradient, grad(f)(tf.constant(X)))
    close(tangent, difference(grad(f), V))


def test_only_what_is_outside_sees_a_tangent_being_computed():
    x = tf.constant(1.1)
    with ForwardAccumulator(x, 1.0) as outer, ForwardAccumulator(x, 1.0) as inner:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x**3.5
    close(outer.jvp(inner.jvp(y)), 3.5 * 2.5 * 1.1**1.5)
    assert inner.jvp(outer.jvp(y)) is None
    assert tape.gradient(inner.jvp(y), x) is None


@pytest.mark.parametrize("stage", [lambda f: f, tf.function])
def test_variables_are_primals(stage):
    w, b = tf.Variable([1.0, 2.0]), tf.Variable(3.0, trainable=False)

    @tf.function
    def model(x):
        for _ in tf.range(2):
            x = x * w + b
        return x

    def run():
        with ForwardAccumulator({"w": w, "b": b}, {"w": tf.ones(2), "b": 10.0}) as accumulator:
            y = model(tf.ones(2)) + tf.gather(w, [1, 1])
        return accumulator.jvp([y, w])

    close(stage(run)(), [[2 + 3 + 20 + 1, 4 + 3 + 30 + 1], [1, 1]])


@pytest.mark.parametrize("stage", [lambda f: f, tf.function])
def test_the_tangent_of_slices_is_slices(stage):
    table = tf.Variable([[1.0], [2.0], [3.0]])

    def run():
        with ForwardAccumulator(table, [[1.0], [10.0], [100.0]]) as accumulator:
            with tf.GradientTape() as tape:
                loss = tf.gather(table, [2, 0, 2]) ** 3
            return accumulator.jvp(tape.gradient(loss, table))

    product = stage(run)()
    assert isinstance(product, tf.IndexedSlices)
    close(tf.convert_to_tensor(product), [[6], [0], [3600]])


@modes
def test_a_py_function_is_differentiated_through_its_inputs_and_closure(mode):
    w = tf.Variable(2.0, dtype=tf.float64)
    c = tf.constant(3.0, tf.float64)

    def f(x):
        for _ in tf.range(2):
            x = tf.reshape(tf.py_function(lambda x: x * w * c, [x], x.dtype), tf.shape(x))
        return x

    def transform(f):
        def run(x):
            with ForwardAccumulator([x, w, c], [tf.constant(V), 1.0, 10.0]) as accumulator:
                y = f(x)
            return accumulator.jvp(y)

        return run

    close(mode(transform, f)(tf.constant(X)), 36 * V + 12 * (3 + 20) * X)


def test_a_traced_py_function_has_tangents_of_any_order_but_its_gradient_has_none():
    def f(x):
        return tf.py_function(tf.exp, [x], x.dtype)

    x = tf.constant(X)
    close(tf.function(jvp(jvp(f, V), W))(x), np.exp(X) * V * W)
    close(tf.function(grad(jvp(f, V)))(x), grad(jvp(tf.exp, V))(x))
    close(jvp(grad(tf.function(f)), V)(x), difference(grad(tf.exp), V))
    with pytest.raises(tf.errors.UnimplementedError, match="only once"):
        tf.function(jvp(grad(f), V))(x)


@modes
def test_an_op_without_a_derivative_fails_only_what_depends_on_it(mode):
    @tf.custom_gradient
    def broken(x):
        def gradient(g):
            raise ValueError("no slope here")

        return x * 2, gradient

    def f(x):
        good, bad = x, x
        for _ in tf.range(2):
            good, bad = good * 2, broken(bad)
        return good, bad

    x = tf.constant(X)
    if mode is not MODES["eager"]:  # There the user's exception is not held back.
        close(mode(lambda f: jvp(lambda x: f(x)[0], V), f)(x), 4 * V)
    with pytest.raises((ValueError, tf.errors.OpError), match="no slope here"):
        mode(lambda f: jvp(lambda x: f(x)[1] + x, V), f)(x)


def test_what_depends_on_no_primal_has_no_tangent():
    x = tf.constant([1.0, 2.0])
    with ForwardAccumulator(x, [1.0, 1.0]) as accumulator:
        results = [tf.stop_gradient(x), tf.argmax(x), tf.ones(2)]
        results += tf.function(lambda x: [tf.stop_gradient(x)])(x)
    results.append(x * 2)
    assert accumulator.jvp(results) == [None] * 5
    close(accumulator.jvp(results[0], tf.UnconnectedGradients.ZERO), [0, 0])
    with accumulator:
        y = x * 2
    close(accumulator.jvp(y), [2, 2])


def test_a_zero_tangent_stays_zero_at_an_infinite_slope():
    close(jvp(tf.sqrt, [0.0, 1.0])(tf.constant([0.0, 4.0])), [0, 0.25])
    close(jvp(tf.reduce_max, [np.inf, 1.0])(tf.constant([0.0, 4.0])), 1)


@modes
@pytest.mark.parametrize("part", [tf.math.real, tf.math.imag, tf.abs])
def test_complex_values_need_not_be_holomorphic(mode, part):
    def f(x):
        z = tf.complex(x, x * x)
        return part(tf.exp(z) * tf.math.conj(z) / tf.sign(z + 1j) + tf.reduce_prod(z))

    close(mode(lambda f: jvp(f, V), f)(tf.constant(X)), difference(f, V))


@programs
def test_a_map_over_directions_gives_the_jacobian(f):
    x, directions = tf.constant(X), tf.constant([V, W])
    rows = tf.vectorized_map(lambda v: jvp(tf.function(f), v)(x), directions)
    close(rows, [difference(f, V), difference(f, W)])
    mapped = lambda x: tf.vectorized_map(tf.function(f), tf.stack([x, -x]))  # noqa: E731
    close(jvp(mapped, V)(x), difference(mapped, V))


def test_a_cast_changes_the_dtype_of_a_tangent():
    tangent = jvp(lambda x: tf.cast(x, tf.float16) * 3, V)(tf.constant(X))
    assert tangent.dtype == tf.float16
    close(tangent, 3 * V)


def test_an_eager_loop_keeps_no_old_values():
    x = tf.constant(1.0)
    with ForwardAccumulator(x, 1.0) as outer, ForwardAccumulator(x, 1.0) as inner:
        y = tf.ones(1 << 16)
        before = resident_megabytes()
        for _ in range(300):
            y = tf.reshape(y * x, [-1])
        assert resident_megabytes() - before < 40  # To keep all would take 300.
    close(outer.jvp(inner.jvp(y))[0], 300 * 299)


def resident_megabytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) // 256


def test_a_traced_loop_carries_its_tangents_and_saves_nothing():
    graph = tf.function(jvp(loop, V)).get_concrete_function(tf.constant(X)).graph
    assert [op.type for op in graph.get_operations()].count("While") == 1
    assert "TensorList" not in str(graph)


def test_a_called_function_is_derived_once():
    calls = []

    def f(x):
        calls.append(x)
        return x * x

    f = tf.function(f)
    for scale in (1.0, 2.0):
        close(jvp(f, V * scale)(tf.constant(X)), 2 * X * V * scale)
    assert len(calls) == 1


def test_tangents_survive_saving(tmp_path):
    module = tf.Module()
    module.f = tf.function(jvp(grad(lambda x: loop(x) * custom(x)), V), ANY_SIZES)
    module.g = tf.function(custom, ANY_SIZES)
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    close(loaded.f(X), module.f(X))
    close(jvp(loaded.g, V)(tf.constant(X)), difference(custom, V))


def test_mistakes_are_named():
    x = tf.constant([1.0, 2.0])
    with pytest.raises(ValueError, match="multiple times"):
        ForwardAccumulator([x, x], [x, x])
    with pytest.raises(ValueError, match=r"a tangent is float32\[3\], but its primal"):
        ForwardAccumulator(x, tf.ones(3))
    with pytest.raises(ValueError, match="1 `tangents` for 2 `primals`"):
        ForwardAccumulator([x, x + 1], [x])
    with pytest.raises(TypeError, match="must be a tensor"):
        ForwardAccumulator(1.0, 1.0)
    with ForwardAccumulator(x, x) as accumulator:
        with pytest.raises(ValueError, match="already recording"), accumulator:
            pass
        with pytest.raises(ValueError, match="began after the accumulator"):
            tf.function(lambda x: accumulator.jvp(x * 2))(x)
    with pytest.raises(ValueError, match="other"):
        accumulator.jvp(x, "other")
