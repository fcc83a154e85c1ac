import numpy as np
import pytest

import tracefn as tf
from tracefn import optimizers


def stepper(optimizer, w):
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(w * w)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])

    return step


# The results are those of Keras in TensorFlow 2.19.
@pytest.mark.parametrize("mode", [tf.function, lambda f: f])
@pytest.mark.parametrize(
    ("make", "want"),
    [
        (lambda: optimizers.SGD(0.1), [0.512, -1.024]),
        (lambda: optimizers.SGD(0.1, 0.9, True, clipvalue=3), [-0.108352, 0.051328]),
        (lambda: optimizers.Adam(0.1, global_clipnorm=1), [0.700552, -1.699907]),
        (lambda: optimizers.Adam(0.1, beta_2=0.5, amsgrad=True), [0.695472, -1.697445]),
        (lambda: optimizers.AdamW(0.1, 0.5), [0.574976, -1.431027]),
    ],
)
def test_three_steps(mode, make, want):
    optimizer, w = make(), tf.Variable([1.0, -2.0])
    step = mode(stepper(optimizer, w))
    for _ in range(3):
        step()
    np.testing.assert_allclose(w.numpy(), want, rtol=1e-4)
    assert int(optimizer.iterations) == 3


@pytest.mark.parametrize("kind", [float, tf.Variable])
def test_a_new_learning_rate_reaches_a_traced_step(kind):
    optimizer, w = optimizers.SGD(kind(0.25)), tf.Variable(8.0)
    step = tf.function(stepper(optimizer, w))
    step()
    optimizer.learning_rate = 0.125
    step()
    assert float(w) == 3


def test_constraints_apply():
    w = tf.Variable(8.0, constraint=lambda value: tf.maximum(value, 5))
    stepper(optimizers.SGD(0.25), w)()
    assert float(w) == 5


def test_bad_arguments():
    with pytest.raises(ValueError, match="gradient"):
        optimizers.SGD().apply_gradients([(None, tf.Variable(1.0))])
    with pytest.raises(TypeError, match="variables"):
        optimizers.SGD().apply_gradients([(1.0, tf.constant(1.0))])
    with pytest.raises(TypeError, match="use_ema"):
        optimizers.Adam(use_ema=True)


def test_a_rate_function_may_branch_on_a_tensor():
    count, w = tf.Variable(0), tf.Variable(0.0)
    optimizer = optimizers.SGD(lambda: 1.0 if count < 2 else 0.25)

    @tf.function
    def step():
        count.assign_add(1)
        optimizer.apply_gradients([(-1.0, w)])
        return w

    assert [float(step()) for _ in range(3)] == [1.0, 1.25, 1.5]
