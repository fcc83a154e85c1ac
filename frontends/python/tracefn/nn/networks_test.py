"""What TensorFlow's CPU kernels cannot check: channels first, and the edges of the CTC loss."""

import itertools

import numpy as np
import pytest

import tracefn as tf


def draw(*shape):
    return tf.constant(np.random.default_rng(sum(shape)).normal(size=shape))


def first(x):
    return np.moveaxis(x, -1, 1)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("last", ["NWC", "NHWC", "NDHWC"])
def test_channels_first_is_a_transpose(last, traced):
    n = len(last) - 2
    x, w = draw(2, *(5, 4, 6)[:n], 3), draw(*(2, 3, 2)[:n], 3, 4)

    def results(x, form):
        y = tf.nn.convolution(x, w, 2, "SAME", form)
        return [
            y,
            tf.nn.conv_transpose(y, w, tf.shape(x), 2, data_format=form),
            tf.nn.convolution(x, w, None, "SAME", form, [2, 1, 3][:n]),
            tf.nn.pool(x, [2] * n, "MAX", [2] * n, "SAME", form),
            tf.nn.pool(x, [2] * n, "AVG", data_format=form, dilations=[2, 3, 1][:n]),
        ]

    ours = (tf.function(results) if traced else results)(tf.constant(first(x)), "NC" + last[1:-1])
    for result, wanted in zip(ours, results(x, last), strict=True):
        np.testing.assert_allclose(result, first(wanted), atol=1e-12, strict=True)


def test_a_nan_is_the_maximum_and_padding_is_not():
    x = tf.reshape([1.0, np.nan, -np.inf], [1, 1, 3, 1])
    values, places = tf.nn.max_pool_with_argmax(x, [2, 2], 2, "SAME")
    np.testing.assert_array_equal(np.ravel(values), [np.nan, -np.inf])
    assert np.ravel(places).tolist() == [1, 2]


def loss_of_all_paths(labels, logits):
    probabilities = tf.nn.softmax(logits).numpy()
    frames, classes = probabilities.shape
    return -np.log(
        sum(
            probabilities[range(frames), path].prod()
            for path in itertools.product(range(classes), repeat=frames)
            if [key for key, _ in itertools.groupby(path) if key != 0] == labels
        )
    )


def ctc_with_gradient(labels, logits, label_length, logit_length):
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = tf.nn.ctc_loss(labels, logits, label_length, logit_length)
    return loss, tape.gradient(loss, logits)


@pytest.mark.parametrize("labels", [[], [2], [1, 1], [1, 2, 1]])
def test_ctc_sums_all_paths_and_reads_no_padding(labels):
    logits = draw(4, 3)
    padded = tf.concat([logits, np.full((2, 3), np.nan)], 0)[:, None]
    loss, gradient = ctc_with_gradient([[*labels, -1, 99]], padded, [len(labels)], [4])
    np.testing.assert_allclose(loss, [loss_of_all_paths(labels, logits)], 1e-12)
    assert np.isfinite(gradient).all() and not np.any(gradient[4:])


def test_ctc_of_labels_that_cannot_be_spelled_is_infinite():
    loss, gradient = ctc_with_gradient([[1, 1], [1, 2]], draw(2, 2, 3), [2, 2], [2, 2])
    assert np.isinf(loss).tolist() == [True, False]
    assert not np.any(gradient[:, 0]) and np.isfinite(gradient).all()


def test_ctc_takes_masked_classes():
    logits = tf.constant([[[0.0, 1.0, -np.inf]]] * 3)
    loss, gradient = ctc_with_gradient([[1]], logits, [1], [3])
    np.testing.assert_allclose(loss, [loss_of_all_paths([1], logits[:, 0])], 1e-5)
    assert np.isfinite(gradient).all()


def test_ctc_of_a_long_sequence_keeps_its_digits_and_compiles():
    logits = draw(1000, 2, 6) * 8
    labels = np.random.default_rng(0).integers(1, 6, (2, 100))
    traced = tf.function(ctc_with_gradient)
    arguments = [labels, tf.cast(logits, tf.float32), [100, 60], [1000, 900]]
    loss, gradient = traced(*arguments)
    exact_loss, exact_gradient = traced(labels, logits, *arguments[2:])
    np.testing.assert_allclose(loss, exact_loss, 1e-5)
    np.testing.assert_allclose(gradient, exact_gradient, atol=2e-3)
    plan = traced.get_concrete_function(*arguments).explain()
    assert plan.count("segment of") == 1 and "host" not in plan


@pytest.mark.parametrize(
    "labels, length, message",
    [([[3]], 1, "labels must be in"), ([[1]], 2, "label_length must"), ([[1]], -1, "label_length")],
)
def test_ctc_refuses_what_is_out_of_range(labels, length, message):
    arguments = [tf.constant(labels), draw(2, 1, 3), tf.constant([length]), tf.constant([2])]
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        tf.nn.ctc_loss(*arguments)
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.function(tf.nn.ctc_loss)(*arguments)
