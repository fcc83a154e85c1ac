import numpy as np
import pytest

import tracefn as tf


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return tf.function if request.param == "traced" else lambda f: f


def gradients(mode, f, *sources):
    def taped(*arguments):
        with tf.GradientTape() as tape:
            tape.watch(arguments)
            y = f(*arguments)
        return tape.gradient(y, arguments)

    arguments = [x if isinstance(x, tf.Variable) else tf.constant(x) for x in sources]
    return [g if g is None else float(g) for g in mode(taped)(*arguments)]


@tf.custom_gradient
def product(a, scale=1.0, b=1.0):
    return a * b * scale, lambda dy: (100 * dy, None, 200 * dy)


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: product(a, 1.0, b),
        lambda a, b: product(a, b=b),
        lambda a, b: product(b=b, a=a),
        lambda a, b: product(b=b, scale=2.0, a=a),
    ],
)
def test_keywords_count_in_the_order_of_the_parameters(mode, call):
    assert gradients(mode, call, 2.0, 3.0) == [100, 200]


def test_keywords_may_be_left_without_a_gradient(mode):
    @tf.custom_gradient
    def scaled(x, factor=1.0, *, name=None):
        return x * factor, lambda dy: 7 * dy

    assert gradients(mode, lambda x, k: scaled(x, factor=k, name="y"), 2.0, 3.0) == [7, None]
    assert gradients(mode, lambda x: scaled(x=x, factor=3.0), 2.0) == [7]


def test_gradients_that_stop_short_of_a_keyword_tensor_are_refused(mode):
    @tf.custom_gradient
    def f(a, training=False, b=1.0):
        return a * b, lambda dy: (dy, dy)

    with pytest.raises(ValueError, match="1 or 3 gradients.*keywords"):
        gradients(mode, lambda a, b: f(a, b=b), 2.0, 3.0)


def test_methods_nests_and_extra_keywords(mode):
    class Layer:
        @tf.custom_gradient
        def __call__(self, *, pair, **more):
            return pair[0] + pair[1] + more["z"], lambda dy: ([dy, 2 * dy], 3 * dy)

    assert gradients(mode, lambda x, y, z: Layer()(z=z, pair=[x, y]), 1.0, 1.0, 1.0) == [1, 2, 3]


def test_a_variable_is_passed_as_itself(mode):
    counter = tf.Variable(2.0)

    @tf.custom_gradient
    def bump(v):
        assert v is counter
        v.assign_add(3.0)
        return v, lambda dy: 2 * dy

    assert gradients(mode, bump, counter) == [2]
    assert gradients(mode, lambda v: tf.function(bump)(v=v) * v, counter) == [24]
    assert float(counter) == 8


def test_python_values_are_passed_as_they_are(mode):
    @tf.custom_gradient
    def scale(x, k, axes, flag):
        assert (type(k), axes, flag) == (float, [0], True)
        return x * k, lambda dy: (dy * k, None, [None], None)

    assert float(mode(scale)(tf.constant(1.0, tf.float64), 0.1, [0], True)) == 0.1
    assert gradients(mode, lambda x: scale(x, 0.1, [0], True), np.float64(1)) == [0.1]
