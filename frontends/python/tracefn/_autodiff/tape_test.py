import gc

import numpy as np
import pytest

import tracefn as tf


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return tf.function if request.param == "traced" else lambda f: f


def values(nest):
    return tf.nest.map_structure(lambda t: t if t is None else t.numpy().tolist(), nest)


def test_sources_keep_their_structure(mode):
    w, frozen, unused = tf.Variable(3.0), tf.Variable(5.0, trainable=False), tf.Variable([1.0])

    def f(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch({"x": x})
            y = w * x * frozen
        assert tape.watched_variables()[0] is w
        return (
            tape.gradient(y, {"w": w, "rest": (x, frozen, unused)}),
            tape.gradient([y, y], [x, unused], [2, None], "zero"),
            tape.gradient(w, w),
        )

    assert values(mode(f)(tf.constant(2.0))) == ({"w": 10, "rest": (15, None, None)}, [45, [0]], 1)


def test_stop_recording_and_reset(mode):
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            forgotten = x * 100
            tape.reset()
            tape.watch(x)
            with tape.stop_recording():
                hidden = x * 10
            y = forgotten + hidden + tf.stop_gradient(x) + x * x
        return tape.gradient(y, x)

    assert values(mode(f)(tf.constant(3.0))) == 6


def test_jacobians(mode):
    def f(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = x * x
            first = y[0]
        return tape.jacobian(first, [x])[0], tape.batch_jacobian(y, x)

    whole, batch = values(mode(f)(tf.constant([[1.0, 2.0]])))
    assert whole == [[[2, 0]], [[0, 4]]] and batch == [[[2, 0], [0, 4]]]


def test_misuse():
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = x * x
        with pytest.raises(ValueError, match="already recording"):
            tape.__enter__()
        with pytest.raises(ValueError, match="tensor or a variable"):
            tape.watch(np.ones(1))
    with pytest.raises(ValueError, match="sometimes"):
        tape.gradient(y, x, unconnected_gradients="sometimes")
    assert values(tape.gradient(y, x)) == 2
    with pytest.raises(RuntimeError, match="persistent"):
        tape.gradient(y, x)


def test_a_tape_keeps_the_callbacks_of_a_function_that_is_gone():
    x = tf.Variable(3.0)
    f = tf.function(lambda: tf.py_function(lambda t: t * t, [x], tf.float32))
    f()
    with tf.GradientTape() as tape:
        y = f()
    del f
    gc.collect()
    assert values(tape.gradient(y, x)) == 6


def test_a_callback_is_differentiable_in_the_variables_that_it_reads(mode):
    w = tf.Variable(3.0)

    def f(x):
        with tf.GradientTape() as tape:
            y = tf.py_function(lambda t: t * w * w, [x], tf.float32)
        return tape.gradient(y, w)

    assert values(mode(f)(tf.constant(2.0))) == 12


def test_custom_gradient(mode):
    w = tf.Variable(3.0)

    @tf.custom_gradient
    def scale(x, factor):
        def grad(dy, variables):
            assert variables[0] is w
            return (dy * 7 if x > 0 else dy, None), [dy * 11]

        return {"y": x * factor * w}, grad

    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = scale(x, 2.0)["y"]
        return [y, *tape.gradient(y, [x, w])]

    assert values(mode(f)(tf.constant(1.0))) == [6, 7, 11]


@pytest.mark.parametrize(
    ("grad", "text"),
    [(lambda dy: dy, "keyword `variables`"), (lambda dy, variables: (dy, []), "1 for")],
)
def test_a_custom_gradient_must_cover_its_variables(mode, grad, text):
    w = tf.Variable(3.0)

    def f(x):
        with tf.GradientTape() as tape:
            y = tf.custom_gradient(lambda x: (x * w, grad))(x)
        return tape.gradient(y, w)

    with pytest.raises((TypeError, ValueError), match=text):
        mode(f)(tf.constant(1.0))


def test_a_tape_cannot_pause_in_a_branch_that_it_surrounds():
    @tf.function
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            if x > 0:
                with tape.stop_recording():
                    x = x * x
        return x

    with pytest.raises(ValueError, match="Use tf.stop_gradient"):
        f(tf.constant(1.0))


@pytest.mark.parametrize("records_again", [False, True])
def test_a_tape_that_recorded_in_a_finished_loop_is_refused(records_again):
    w = tf.Variable(2.0)

    @tf.function
    def f(y):
        tape = tf.GradientTape()
        for _ in tf.range(3):
            with tape:
                y = y * w
        if records_again:
            with tape:
                y = y * w
        return tape.gradient(y, w)

    with pytest.raises(ValueError, match="loop that has ended"):
        f(tf.constant(1.0))


def test_a_target_from_an_unfinished_branch_is_refused():
    @tf.function
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            if x > 0:
                tape.gradient(x * x, x)

    with pytest.raises(ValueError, match="Use a new tape inside"):
        f(tf.constant(1.0))


def test_a_tape_may_pause_in_its_own_loop_body_and_after_a_jump(mode):
    @mode
    def f(xs):
        total = 0.0
        for x in xs:
            if x < 0:
                continue
            with tf.GradientTape() as tape:
                tape.watch(x)
                with tape.stop_recording():
                    scale = x * x
                y = scale * x
            if x > 4:
                break
            total += tape.gradient(y, x)
        return total

    assert float(f(tf.constant([2.0, -1.0, 3.0, 5.0, 1.0]))) == 13
