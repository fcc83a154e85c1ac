"""recompute_grad and grad_pass_through."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tracefn as tf

MODES = {
    "eager": lambda outer, f: outer(tf.recompute_grad(f)),
    "of a call": lambda outer, f: outer(tf.recompute_grad(tf.function(f))),
    "in a call": lambda outer, f: outer(tf.function(tf.recompute_grad(f))),
    "traced": lambda outer, f: tf.function(outer(tf.recompute_grad(f))),
    "traced call": lambda outer, f: tf.function(outer(tf.recompute_grad(tf.function(f)))),
}
modes = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-5)


def grad(f, *variables):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        gradients = tape.gradient(y, [x, *variables])
        return [y, *gradients] if variables else gradients[0]

    return gradient


def jvp(f):
    def derivative(x):
        with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
            y = f(x)
        return accumulator.jvp(y)

    return derivative


@modes
@pytest.mark.parametrize(
    "outer", [grad, jvp, lambda f: grad(grad(f)), lambda f: jvp(grad(f)), lambda f: grad(jvp(f))]
)
def test_derivatives_are_those_of_the_function(mode, outer):
    w = tf.Variable([0.5, 1.5])

    def inner(x):
        for i in tf.range(3):
            x = tf.sin(x * w) if i > 0 else x * x
        return x

    def f(x):
        return tf.recompute_grad(inner)(tf.tanh(x)) * x * w

    x = tf.constant([0.3, 0.9])
    close(mode(outer, f)(x), outer(lambda x: inner(tf.tanh(x)) * x * w)(x))


@modes
def test_keywords_closures_nests_and_one_tensor_twice(mode):
    w, c = tf.Variable(2.0), tf.constant(5.0)

    def f(a, b, *, scale, power=1):
        return {"y": a * b**power * scale * w * c, "same": a, "count": tf.constant(1), "no": None}

    def outer(f):
        def run(x):
            with tf.GradientTape() as tape:
                tape.watch([x, c])
                results = f(x, x, scale=x + 1, power=2)
                y = results["y"] + results["same"]
            assert results["no"] is None
            return tape.gradient(y, [x, w, c])

        return run

    close(mode(outer, f)(tf.constant(3.0)), [10 * (4 * 27 + 3 * 9) + 1, 540, 216])


@modes
def test_draws_repeat_and_the_stream_goes_on(mode):
    w = tf.Variable(1.0)

    def f(x):
        x = tf.nn.dropout(x * w, 0.5) * tf.random.normal([50], seed=3)
        for _ in tf.range(2):
            x *= tf.random.uniform([50], 1, 2)
        return x

    x = tf.ones(50)
    tf.random.set_seed(1)
    y, dx, dw = mode(lambda f: grad(f, w), f)(x)
    after = tf.random.uniform([])
    close(dx, y)
    close(dw, tf.reduce_sum(y))
    tf.random.set_seed(1)
    close(y, f(x))
    assert tf.random.uniform([]) == after


@modes
def test_writes_happen_once_and_later_ones_do_not_reach_the_gradient(mode):
    w, calls = tf.Variable(2.0), tf.Variable(1.0, trainable=False)

    def f(x):
        calls.assign_add(1.0)
        for _ in tf.range(2):
            x = x * w
        return x * w * calls

    def outer(f):
        def run(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = f(x)
            w.assign(7.0)
            return tape.gradient(y, [x, w])

        return run

    close(mode(outer, f)(tf.constant(1.0)), [16, 24])
    close([w, calls], [7, 2])


@modes
def test_a_py_function_inside_reads_a_variable(mode):
    w = tf.Variable(2.0)

    def f(x):
        return tf.square(tf.py_function(lambda x: x * w, [x * x], x.dtype))

    close(mode(lambda f: grad(f, w), f)(tf.constant(3.0)), [324, 432, 324])


def test_the_jacobian_of_an_eager_call_sees_its_draws():
    x = tf.ones(100)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = tf.recompute_grad(lambda x: x * tf.random.uniform([100]))(x)
    close(tape.jacobian(y, x), np.diag(y))
    with pytest.raises(tf.errors.UnimplementedError, match="cannot repeat the draws"):
        tf.function(lambda: tape.gradient(y, x))()


def test_variables_that_the_first_call_makes_take_no_draws_from_the_second():
    made = []

    @tf.recompute_grad
    def layer(x):
        if not made:
            made.append(tf.Variable(tf.random.normal([20])))
        return x * made[0] * tf.random.normal([20])

    x = tf.ones(20)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x)
    close(tape.gradient(y, x), y)


def test_a_list_may_grow_but_a_closure_may_not_change():
    ws = [tf.Variable(2.0), tf.Variable(3.0)]
    with tf.GradientTape(persistent=True) as tape:
        features = [ws[0] * 1]
        for _ in range(2):
            features.append(tf.recompute_grad(tf.add_n)(features))
        y = tf.constant(1.0)
        for w in ws:
            y = tf.recompute_grad(lambda x: x * w)(y)  # noqa: B023
    close(tape.gradient(features[-1], ws[0]), 2)
    with pytest.raises(ValueError, match="did not do the same"):
        tape.gradient(y, ws)


def test_other_threads_keep_their_variables_during_the_second_run():
    w, seen = tf.Variable(2.0), []

    def update():
        seen.append(float(w))
        w.assign_add(10.0)

    @tf.recompute_grad
    def f(x):
        y = x * w
        with ThreadPoolExecutor(1) as pool:
            pool.submit(update).result()
        return y * x

    close(grad(f)(tf.constant(3.0)), 12)
    assert (seen, float(w)) == ([2, 12], 22)


def test_a_generator_repeats_its_draws_in_nested_calls():
    generator, twin = (tf.random.Generator.from_seed(1) for _ in range(2))

    @tf.recompute_grad
    def inner(x):
        return x * generator.uniform([4])

    x = tf.ones(4)
    gradient = grad(tf.recompute_grad(lambda x: inner(inner(x))))(x)
    close(gradient, twin.uniform([4]) * twin.uniform([4]))
    close(generator.uniform([4]), twin.uniform([4]))


def test_a_tape_from_outside_may_not_pause_inside():
    def f(x):
        with tape.stop_recording():
            return x * 2

    with pytest.raises(ValueError, match="cannot pause"), tf.GradientTape() as tape:
        tf.recompute_grad(f)(tf.ones(2))


def test_a_function_may_take_a_gradient_of_its_own():
    f = grad(tf.sin)
    x = tf.constant(0.3)
    for mode in MODES.values():
        close(mode(grad, f)(x), -np.sin(0.3))


def network(wrap, size):
    """Gives the loss of 8 blocks of 8 layers, and their weights."""
    weights = [tf.Variable(tf.eye(size) * (1 + i / 100)) for i in range(8)]

    def block(x, w):
        for _ in range(8):
            x = tf.tanh(x @ w)
        return x

    def loss(x):
        for w in weights:
            x = wrap(block)(x, w)
        return tf.reduce_sum(x)

    return loss, weights


def arena(f, *arguments):
    text = tf.function(f).get_concrete_function(*arguments).explain()
    return max(map(int, re.findall(r"arena: (\d+) bytes", text)))


def test_a_traced_gradient_needs_less_memory():
    x = tf.ones([4096, 16]) / 2
    usual, lean = (
        grad(f, *w) for f, w in (network(g, 16) for g in (lambda f: f, tf.recompute_grad))
    )
    assert arena(lean, x) < arena(usual, x) / 2.5
    close(tf.function(lean)(x)[2], tf.function(usual)(x)[2])


def test_parts_of_a_sum_are_recomputed_though_their_gradient_is_constant():
    def total(wrap):
        def part(x):
            for _ in range(8):
                x = tf.tanh(x @ tf.eye(16) * 2)
            return tf.reduce_sum(x)

        return grad(lambda x: sum(wrap(part)(x + i) for i in range(8)))

    x = tf.ones([4096, 16])
    assert arena(total(tf.recompute_grad), x) < arena(total(lambda f: f), x) / 2.5


def peak_megabytes(f):
    """How far `f` raises the memory of the process."""

    def status(key):
        with open("/proc/self/status") as file:
            return int(re.search(rf"{key}:\s*(\d+)", file.read())[1]) / 1024

    try:
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")
    except OSError:
        pytest.skip("the peak of this process's memory cannot be reset")
    before = status("VmRSS")
    f()
    return status("VmHWM") - before


def test_an_eager_gradient_needs_less_memory():
    x = tf.ones([1 << 16, 8]) / 2
    lean, usual = (
        grad(f, *w) for f, w in (network(g, 8) for g in (tf.recompute_grad, lambda f: f))
    )
    lean(x[:8])
    assert peak_megabytes(lambda: lean(x)) < 100
    assert peak_megabytes(lambda: usual(x)) > 150


def test_recomputed_loops_take_turns_in_one_memory():
    w = tf.Variable(tf.eye(8))

    @tf.recompute_grad
    def block(x):
        for _ in tf.range(8):
            x = tf.tanh(x @ w)
        return x

    def loss(x):
        for _ in range(8):
            x = block(x)
        return x

    x = tf.ones([1 << 16, 8])
    assert peak_megabytes(lambda: tf.function(grad(loss))(x)) < 150  # All their lists take 256.


def test_a_saved_model_still_recomputes(tmp_path):
    module = tf.Module()
    loss, module.weights = network(tf.recompute_grad, 16)
    module.loss = tf.function(loss, [tf.TensorSpec([None, 16])])
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    x = tf.ones([4096, 16]) / 2
    original, restored = (grad(each.loss, *each.weights) for each in (module, loaded))
    close(restored(x)[2], original(x)[2])
    assert arena(restored, x) < 1.2 * arena(original, x)


def test_the_gradient_of_a_recomputed_loop_can_be_saved(tmp_path):
    def f(x):
        for _ in tf.range(3):
            x = tf.sin(x)
        return x

    module = tf.Module()
    module.gradient = tf.function(grad(tf.recompute_grad(f)), [tf.TensorSpec([None])])
    tf.saved_model.save(module, tmp_path)
    x = tf.constant([0.3, 0.9])
    close(tf.saved_model.load(tmp_path).gradient(x), grad(f)(x))


@pytest.mark.parametrize("stage", [lambda f: f, tf.function])
def test_a_gradient_passes_through(stage):
    v, w = tf.Variable(1.0), tf.Variable(2.0)
    x = tf.constant(3.0)
    close(stage(grad(lambda x: tf.grad_pass_through(v.assign)(x**2)))(x), 6)
    close(v, 9)
    rounded = tf.grad_pass_through(lambda x: tf.round(x * w))
    y, dx, dw = stage(grad(lambda x: rounded(x * 1.1), w))(x)
    close([y, dx], [7, 1.1])
    assert dw is None
    close(stage(jvp(lambda x: rounded(x * 1.1)))(x), 1.1)


@pytest.mark.parametrize("kind", [float, tf.constant, lambda k: tf.Variable(k, trainable=False)])
def test_a_closure_that_has_changed_by_the_second_run_is_an_error(kind):
    y = x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        for k in map(kind, [2.0, 3.0]):
            y = tf.recompute_grad(lambda a: a * k)(y)  # noqa: B023
    with pytest.raises(ValueError, match="did not do the same the second time"):
        tape.gradient(y, x)
