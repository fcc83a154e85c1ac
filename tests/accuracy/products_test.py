"""An output's error depends only on the inputs that it reads, and tracing loses no digits."""

import numpy as np
import pytest

import tracefn as tf

pytestmark = pytest.mark.usefixtures("device")

EPSILON = 2.0**-23


def convolve(x, w, stride=1, pad=1):
    """In float64."""
    x = np.pad(x.astype(np.float64), [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[:2], (1, 2))
    return np.einsum("nyxcij,ijcf->nyxf", windows[:, ::stride, ::stride], w.astype(np.float64))


def to_image(dy, w, shape, stride=1, pad=1):
    dx = np.pad(np.zeros(shape), [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    _, height, width, _ = dy.shape
    for i, j in np.ndindex(w.shape[:2]):
        terms = np.einsum("nyxf,cf->nyxc", dy.astype(np.float64), w[i, j].astype(np.float64))
        dx[:, i : i + height * stride : stride, j : j + width * stride : stride] += terms
    return dx[:, pad : pad + shape[1], pad : pad + shape[2]]


def to_filter(x, dy):
    x = np.pad(x.astype(np.float64), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    return np.einsum("nyxcij,nyxf->ijcf", windows, dy.astype(np.float64))


def padding(pad):
    return [[0, 0], [pad, pad], [pad, pad], [0, 0]]


def assert_accurate(got, product, a, b):
    """Each error is small beside the output's own terms, and infinities and NaN agree."""
    with np.errstate(invalid="ignore"):
        want, terms = product(a, b), product(np.abs(a), np.abs(b))
    got = got.numpy()
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    assert np.all(np.abs(got[finite] - want[finite]) <= 64 * EPSILON * terms[finite])


def at(place, value):
    def change(x):
        x[place] = value

    return change


def scaled(place, factor):
    def change(x):
        x[place] *= factor

    return change


def unchanged(x):
    pass


def masks(x):
    x[...] = 0
    x[0, 3:9, 2:7, :8] = x[1, 11, 12] = 1
    x[..., 8] = 1


def channels_apart(w):
    w[...] = np.eye(*w.shape[2:])


def huge_channel_and_outlier(x):
    x[..., 0] = 1e9
    x[1, 6, 6, 1] = 1e7


def ignores_first_channels(w):
    w[:, :, 0] = w[:, :, :, 0] = 0


S = np.s_
# What to change in the images, and in the filter.
UNEVEN = {
    "even": (unchanged, unchanged),
    **{
        f"pixel {size}": (at(S[0, 9, 9], size), unchanged)
        for size in (30, 1e3, 1e9, np.inf, np.nan)
    },
    "corner": (at(S[1, -1, -1], -1e6), unchanged),
    "one channel": (at(S[1, 7, 4, 18], 1e6), unchanged),
    "faint region": (scaled(S[:, 2:11, 5:], 1e-8), unchanged),
    "empty region": (at(S[:, 2:11, 5:], 0), unchanged),
    "nearly overflowing": (scaled(S[...], 5e37), scaled(S[...], 1e-3)),
    "weight": (unchanged, at(S[0, 0, 3, 4], 1e9)),
    "tap": (unchanged, scaled(S[2, 1], 1e5)),
    "infinite weight": (unchanged, at(S[0, 2, 3, 4], np.inf)),
    "NaN weight": (unchanged, at(S[2, 0, 3, 4], np.nan)),
    "masked taps": (at(S[0, 9, 9], 1e9), at(S[2], 0)),
    "masks": (masks, channels_apart),
    "ignored channel": (huge_channel_and_outlier, ignores_first_channels),
}


@pytest.mark.parametrize("case", UNEVEN)
@pytest.mark.parametrize("pad", [1, 3])
def test_3x3_convolution_and_its_gradients(device, case, pad):
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 18, 21, 19)).astype(np.float32)
    w = (random.normal(size=(3, 3, 19, 19)) / 12).astype(np.float32)
    UNEVEN[case][0](x)
    UNEVEN[case][1](w)
    shape = (2, 20 - 2 * pad, 23 - 2 * pad, 19)

    def both(x, w):
        forward = tf.nn.conv2d(x, w, 1, padding(pad))
        return forward, tf.nn.conv2d_transpose(x, w, shape, 1, padding(pad))

    weights = tf.Variable(w)
    traced = tf.function(lambda x: both(x, weights)).get_concrete_function(tf.constant(x))
    for forward, backward in both(x, w), traced(x):
        assert_accurate(forward, lambda x, w: convolve(x, w, pad=pad), x, w)
        assert_accurate(backward, lambda dy, w: to_image(dy, w, shape, pad=pad), x, w)
    assert device != "/CPU:0" or traced.explain().count("(Winograd)") == 2


@pytest.mark.parametrize("size", [1e9, np.inf])
def test_gradient_of_a_filter(size):
    random = np.random.default_rng(0)
    x, dy = random.normal(size=(2, 2, 12, 12, 16)).astype(np.float32)
    x[0, 0, 0, 1] = dy[1, 11, 4, 2] = size
    w = tf.Variable(tf.zeros([3, 3, 16, 16]))
    with tf.GradientTape() as tape:
        y = tf.nn.conv2d(x, w, 1, "SAME")
    assert_accurate(tape.gradient(y, w, dy), to_filter, x, dy)


@pytest.mark.parametrize("channels", [3, 9])
@pytest.mark.parametrize("stride", [1, 2, 4])
def test_a_weight_that_is_not_finite_reaches_only_its_own_pixels(channels, stride):
    random = np.random.default_rng(0)
    shape = (2, 9, 9, channels)
    w = random.normal(size=(3, 3, channels, 5)).astype(np.float32)
    w[0, 1, 0, 2], w[2, 2, 2, 4] = np.inf, np.nan
    dy = random.normal(size=convolve(np.zeros(shape), np.zeros(w.shape), stride).shape)
    dy = dy.astype(np.float32)
    got = tf.nn.conv2d_transpose(dy, w, shape, stride, padding(1))
    assert_accurate(got, lambda dy, w: to_image(dy, w, shape, stride), dy, w)


def test_depthwise_padding_is_multiplied_as_zeros():
    random = np.random.default_rng(0)
    x, dy = random.normal(size=(2, 2, 5, 6, 8)).astype(np.float32)
    w = random.normal(size=(3, 3, 8, 1)).astype(np.float32)
    w[0, 1, 2], dy[1, 0, 3, 5] = np.inf, -np.inf

    def run(pads):
        images, weights = tf.constant(x), tf.constant(w)
        with tf.GradientTape() as tape:
            tape.watch([images, weights])
            padded = tf.pad(images, padding(1)) if pads else images
            y = tf.nn.depthwise_conv2d(padded, weights, [1] * 4, "VALID" if pads else "SAME")
        return [y, *tape.gradient(y, [images, weights], tf.constant(dy))]

    for got, want in zip(run(False), run(True), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)


def conv(stride):
    return lambda x, w: tf.nn.conv2d(x, w, stride, "SAME")


# The shapes of the input and of the weights, for each of the CPU's kernels.
PRODUCTS = {
    "GEMM": (tf.matmul, (13, 8), (8, 21)),
    "long GEMM": (tf.matmul, (7, 2100), (2100, 9)),
    "mat-vec": (tf.matmul, (1, 8), (8, 21)),
    "dot products": (tf.matmul, (70, 300), (300, 2)),
    "planar": (conv(1), (1, 4, 20, 2), (3, 3, 2, 3)),
    "groups": (conv(1), (1, 4, 5, 4), (3, 3, 2, 18)),
    "stride": (conv(2), (1, 8, 8, 3), (3, 3, 3, 32)),
    "depthwise": (conv(1), (1, 5, 9, 19), (3, 3, 1, 19)),
}


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [(kind, np.float32) for kind in PRODUCTS]
    + [("GEMM", np.float16), ("mat-vec", np.float64), ("depthwise", np.float64)],
)
def test_scaling_a_product_gives_the_eager_bits(kind, dtype):
    """The sums are of whole numbers, and so exact in any order."""
    product, x_shape, w_shape = PRODUCTS[kind]
    random = np.random.default_rng(0)
    large = 10 if dtype == np.float16 else 5000
    x = (large + random.integers(-3, 4, x_shape)).astype(dtype)
    w = tf.constant(random.integers(-1, 2, w_shape).astype(dtype))
    mean = np.reshape(product(x, w), (-1, w_shape[-1]))[0]
    bias, scale, shift = random.normal(size=(3, w_shape[-1])).astype(dtype)
    extremes = np.resize([np.inf, 0, -np.finfo(dtype).max, np.finfo(dtype).tiny], len(scale))
    residual = random.normal(size=product(x, w).shape).astype(dtype)
    for rest in [
        lambda y: (y - large) * (1 / 3),
        lambda y: y * scale - mean * scale,
        lambda y: (y - mean) * extremes.astype(dtype),
        lambda y: tf.nn.relu((y + np.round(bias) - mean) * scale + shift + residual),
    ]:

        def f(x, rest=rest):
            return rest(product(x, w))

        np.testing.assert_array_equal(tf.function(f)(x), f(x))


@pytest.mark.parametrize("outlier", [1, 1e6])
def test_batch_norm_from_variables_is_part_of_a_convolution(device, outlier):
    random = np.random.default_rng(0)
    x = random.normal(size=(1, 14, 14, 70)).astype(np.float32)
    x[0, 5, 5] *= outlier
    w = tf.Variable(random.normal(size=(3, 3, 70, 70)).astype(np.float32) / 25)
    bias, mean, scale, shift = map(tf.Variable, random.normal(size=(4, 70)).astype(np.float32))

    def rest(y, x):
        return tf.nn.relu((y + bias - mean) * scale + shift + x)

    whole = tf.function(lambda x: rest(conv(1)(x, w), x)).get_concrete_function(tf.constant(x))
    np.testing.assert_array_equal(whole(x), rest(tf.function(lambda x: conv(1)(x, w))(x), x))
    fused = "+ bias - mean * scale + shift + residual + clamp"
    assert "REFERENCE" in device or fused in whole.explain()
