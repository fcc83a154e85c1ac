"""What tests/interop cannot ask TensorFlow: its CPU kernels lack these forms, or they differ."""

import numpy as np
import pytest

import tracefn as tf

RANDOM = np.random.default_rng(0)


def draw(*shape):
    return tf.constant(RANDOM.uniform(-1, 1, shape).astype(np.float32))


def with_gradients(function, *inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        result = function(*inputs)
    return [result, *tape.gradient(result, inputs, tf.cos(result))]


def assert_alike(function, other, *inputs):
    """Compares values and gradients, those of `function` also traced with unknown sizes."""
    specs = [tf.TensorSpec([None] * each.shape.rank) for each in inputs]
    traced = tf.function(lambda *given: with_gradients(function, *given), input_signature=specs)
    wanted = with_gradients(other, *inputs)
    for results in with_gradients(function, *inputs), traced(*inputs):
        for result, want in zip(results, wanted, strict=True):
            assert result.shape == want.shape
            np.testing.assert_allclose(result, want, rtol=1e-4, atol=1e-5)


def test_windows_take_channels_first():
    def padding(first):
        return [[0, 0], [0, 0], [1, 0], [0, 2]] if first else [[0, 0], [1, 0], [0, 2], [0, 0]]

    w = draw(2, 3, 4, 4)
    cases = [
        ("W", lambda x, form: tf.nn.conv1d(x, w[0], 2, "SAME", form)),
        ("W", lambda x, form: tf.nn.max_pool(x, 2, 2, "SAME", form)),
        ("HW", lambda x, form: tf.nn.conv2d(x, w, [2, 1], padding(form == "NCHW"), form)),
        ("HW", lambda x, form: tf.nn.depthwise_conv2d(x, w, 1, "SAME", form, [1, 2])),
        ("HW", lambda x, form: tf.nn.conv2d_transpose(x, w, tf.shape(x), 1, "SAME", form)),
        ("HW", lambda x, form: tf.nn.max_pool2d(x, [2, 3], 1, padding(form == "NCHW"), form)),
        ("HW", lambda x, form: tf.nn.depth_to_space(x, 2, form)),
        ("DHW", lambda x, form: tf.nn.avg_pool(x, [1, 2, 3], 2, "SAME", form)),
    ]
    for axes, function in cases:
        spatial = range(1, len(axes) + 1)

        def channels_first(x, function=function, axes=axes, spatial=spatial):
            y = function(tf.transpose(x, [0, len(axes) + 1, *spatial]), f"NC{axes}")
            return tf.transpose(y, [0, *(axis + 1 for axis in spatial), 1])

        def channels_last(x, function=function, axes=axes):
            return function(x, f"N{axes}C")

        assert_alike(channels_first, channels_last, draw(2, *(5, 3, 6)[: len(axes)], 4))


def test_groups_are_convolutions_side_by_side():
    def apart(x, w):
        pairs = zip(tf.split(x, 2, -1), tf.split(w, 2, -1), strict=True)
        return tf.concat([tf.nn.conv2d(*pair, 2, "SAME") for pair in pairs], -1)

    together = lambda x, w: tf.nn.conv2d(x, w, 2, "SAME")  # noqa: E731
    assert_alike(together, apart, draw(2, 5, 4, 4), draw(3, 2, 2, 6))


@pytest.mark.parametrize("convolve", [tf.nn.conv2d, tf.nn.depthwise_conv2d])
@pytest.mark.parametrize("strides", [1, [2, 3]])
def test_a_dilation_puts_zeros_in_the_filter(convolve, strides):
    def with_zeros(x, w):
        spread = tf.stack([w[0], tf.zeros_like(w[0]), tf.zeros_like(w[0]), w[1]])
        return convolve(x, spread, strides, "SAME")

    dilated = lambda x, w: convolve(x, w, strides, "SAME", dilations=[3, 1])  # noqa: E731
    assert_alike(dilated, with_zeros, draw(2, 7, 5, 2), draw(2, 2, 2, 3))


def test_a_window_that_fits_nowhere_has_no_gradient():
    result, *gradients = with_gradients(
        lambda x, w: tf.nn.conv2d(x, w, 1, "VALID"), draw(1, 1, 1, 2), draw(2, 2, 2, 3)
    )
    assert result.shape == (1, 0, 0, 3)
    assert not any(each.numpy().any() for each in gradients)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16])
def test_dropout_keeps_the_mean(dtype):
    x = tf.ones([100, 200], dtype)
    for dropout in tf.nn.dropout, tf.function(tf.nn.dropout):
        result, gradient = with_gradients(lambda x, dropout=dropout: dropout(x, 0.8), x)
        assert set(np.unique(result)) == {0, 5}
        assert np.mean(result.numpy() == 0) == pytest.approx(0.8, abs=0.02)
        np.testing.assert_array_equal(gradient.numpy() == 0, result.numpy() == 0)


def test_dropout_shares_draws_along_the_ones_of_noise_shape():
    function = tf.function(
        lambda x: tf.nn.dropout(x, tf.constant(0.5), [None, 1]),
        input_signature=[tf.TensorSpec([None, None])],
    )
    assert {tuple(row) for row in function(tf.ones([64, 3])).numpy()} == {(0, 0, 0), (2, 2, 2)}


def test_dropout_repeats_under_a_seed():
    runs = []
    for _ in range(2):
        tf.random.set_seed(1)
        runs.append([tf.nn.dropout(tf.ones([64]), 0.5, seed=2).numpy().tolist() for _ in range(2)])
    tf.random.set_seed(None)
    assert runs[0] == runs[1]
    assert runs[0][0] != runs[0][1]


@pytest.mark.parametrize("method", ["bicubic", "area", "lanczos3", "gaussian", "bilinear"])
@pytest.mark.parametrize("size", [[20, 30], [150, 200]])
@pytest.mark.parametrize("spoiler", [np.nan, np.inf])
def test_a_bad_pixel_spoils_only_the_results_that_weigh_it(method, size, spoiler):
    image = draw(96, 128, 2).numpy().copy()

    def resized(pixel):
        image[0, 0, 0] = image[50, 70, 1] = pixel
        return tf.image.resize(image, size, method, antialias=True).numpy()

    clean, spoiled = resized(0), resized(spoiler)
    weighed = resized(1e30) != clean
    np.testing.assert_array_equal(~np.isfinite(spoiled), weighed)
    np.testing.assert_allclose(spoiled[~weighed], clean[~weighed], atol=1e-5)


def test_a_flat_image_stays_exactly_flat():
    assert set(np.unique(tf.image.resize(np.full((7, 9, 3), 255, np.uint8), [23, 4]))) == {255}


def test_sizes_that_cannot_be_held_are_errors():
    with pytest.raises(tf.errors.InvalidArgumentError, match="rows and columns"):
        tf.image.resize(draw(2, 2, 1), [1 << 30, 1 << 30])
    with pytest.raises(tf.errors.InvalidArgumentError, match="block_size"):
        tf.nn.space_to_depth(draw(1, 0, 0, 1), 1 << 40)


def test_a_box_of_a_missing_image_fails_when_it_is_data_too():
    crop = tf.function(
        lambda i: tf.image.crop_and_resize(draw(2, 3, 3, 1), [[0, 0, 1, 1]], i, [2, 2])
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"2 is not in \[0, 2\)"):
        crop(tf.constant([2]))
