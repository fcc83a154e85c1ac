"""tf.signal against NumPy, at sizes and in places that the rows for TensorFlow do not reach."""

import re

import numpy as np
import pytest

import tracefn as tf


def noise(*shape, dtype=np.float32):
    real, imag = np.random.default_rng(len(shape)).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_close(got, want, epsilons=16):
    got = got.numpy()
    assert got.shape == want.shape
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert error < epsilons * np.finfo(got.dtype).eps


# Each radix, a prime that is done directly, and primes that need Bluestein's method.
@pytest.mark.parametrize("n", [1, 2, 7, 13, 16, 30, 77, 211, 512, 1000, 10007])
@pytest.mark.parametrize("lines", [1, 11])
@pytest.mark.parametrize("real, complex_", [("f4", "c8"), ("f8", "c16")])
def test_any_length(n, lines, real, complex_):
    x, z = noise(lines, n, dtype=real), noise(lines, n, dtype=complex_)
    assert_close(tf.signal.fft(z), np.fft.fft(z.astype("c16")))
    assert_close(tf.signal.ifft(z), np.fft.ifft(z.astype("c16")))
    assert_close(tf.signal.rfft(x), np.fft.rfft(x.astype("f8")))
    assert_close(tf.signal.irfft(z, [n]), np.fft.irfft(z.astype("c16"), n))
    padded = tf.function(lambda x: tf.signal.rfft(x, [n + 3]))
    assert_close(padded(x), np.fft.rfft(x.astype("f8"), n + 3))


def test_a_long_prime_length():
    z = noise(1_000_003, dtype="c8")
    assert_close(tf.signal.fft(z), np.fft.fft(z.astype("c16")))


def test_a_line_does_not_depend_on_the_others():
    x = noise(9, 60)
    x[3, 5] = np.nan
    together = tf.signal.rfft(x).numpy()
    for line, spectrum in zip(x, together, strict=True):
        np.testing.assert_array_equal(tf.signal.rfft(line), spectrum)


def test_an_empty_signal_is_padded_with_zeros():
    assert tf.signal.rfft(tf.zeros([1, 0]), [4]).numpy().tolist() == [[0, 0, 0]]


def test_a_transform_that_cannot_fit_is_an_error():
    with pytest.raises((tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError)):
        tf.signal.rfft2d([[1.0]], [2**31 - 1, 2**31 - 1])


def test_a_loop_with_transforms_is_one_program():
    @tf.function
    def smooth(x, steps):
        for _ in tf.range(steps):
            x = tf.signal.irfft(tf.signal.rfft(x) * 0.5)
        return x

    x = noise(4, 32)
    concrete = smooth.get_concrete_function(tf.constant(x), tf.constant(3))
    assert_close(concrete(tf.constant(x), tf.constant(3)), x / 8)
    assert "rfft" in concrete.explain() and "host" not in concrete.explain()


@pytest.mark.parametrize("samples", [1200, 16000])
@pytest.mark.parametrize("known", [True, False])
def test_an_stft_reads_its_frames_where_they_lie(samples, known):
    x = noise(3, samples)
    concrete = tf.function(lambda x: tf.abs(tf.signal.stft(x, 400, 160))).get_concrete_function(
        tf.TensorSpec(x.shape if known else [None, None])
    )
    frames = np.lib.stride_tricks.sliding_window_view(x, 400, -1)[:, ::160]
    assert_close(concrete(tf.constant(x)), abs(np.fft.rfft(frames * np.hanning(401)[:-1], 512)))
    kernels = concrete.explain().lower()
    assert "rfft" in kernels and not re.search(r"gather|pad|copy|400\]", kernels)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[0, 0],
        lambda x: x[::-1, 1:, 2:],
        lambda x: x[:, :, ::2],
        lambda x: x[:, :, :1],
        lambda x: tf.broadcast_to(x[:, :1], [3, 4, 21]),
    ],
)
def test_a_window_gives_the_same_bits_when_the_transform_applies_it(view, dtype):
    def f(x, window):
        lines = view(x)
        return tf.signal.rfft(window[: lines.shape[-1]] * lines, [24])

    x, window = tf.constant(noise(3, 5, 21, dtype=dtype)), tf.constant(noise(21, dtype=dtype))
    np.testing.assert_array_equal(tf.function(f)(x, window), f(x, window))


@pytest.mark.parametrize("first, step", [(0, 2), (3, 1), (99, -1), (2, 2), (-1, 1)])
def test_a_gather_at_a_grid_keeps_its_meaning(first, step):
    x = noise(2, 100, 3)
    grid = first + step * np.arange(48)[:, None] + np.arange(5) * np.sign(step)

    @tf.function
    def windows(x):
        rows = first + step * tf.range(48)[:, None]
        return tf.gather(x, rows + tf.range(5) * int(np.sign(step)), axis=1)

    if grid.min() < 0 or grid.max() >= 100:
        with pytest.raises(tf.errors.InvalidArgumentError, match="GatherV2: index"):
            windows(x)
    else:
        np.testing.assert_array_equal(windows(x), x[:, grid])


@pytest.mark.parametrize("at", [[0, 1, 3, 4], [4, 2, 3, 1], [1, 1, 2, 2], [0, 1, 3, 5], [0, 1, 3]])
def test_a_gather_at_constants_keeps_its_meaning(at):
    x = noise(2, 6, 3)
    np.testing.assert_array_equal(tf.function(lambda x: tf.gather(x, at, axis=1))(x), x[:, at])


def test_the_inverses_give_the_signal_back():
    x = noise(2, 4000)
    window_fn = tf.signal.inverse_stft_window_fn(160)
    back = tf.signal.inverse_stft(tf.signal.stft(x, 400, 160), 400, 160, window_fn=window_fn)
    assert_close(back[:, 400:3500], x[:, 400:3500])
    assert_close(tf.signal.inverse_mdct(tf.signal.mdct(x, 80))[:, 40:-40], x[:, 40:-40])


@pytest.mark.parametrize("lengths", [[2, 3, 4], [3, 5, 7]])
def test_the_gradient_of_a_transform_that_cuts_or_pads(lengths):
    x, direction = (tf.constant(each) for each in noise(2, 3, 4, 5, dtype="f8"))
    weights = tf.constant(noise(*lengths[:2], lengths[2] // 2 + 1, dtype="c16"))

    def linear(x):
        return tf.reduce_sum(tf.math.real(tf.signal.rfft3d(x, lengths) * weights))

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = linear(x)
    assert_close(tf.reduce_sum(tape.gradient(y, x) * direction), linear(direction).numpy(), 1000)
