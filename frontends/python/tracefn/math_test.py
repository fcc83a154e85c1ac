"""Functions of tf.math where TensorFlow is no oracle, as it overflows or flushes to zero."""

import numpy as np
import pytest

import tracefn as tf


def test_saturate_cast_to_64_bits():
    floats = np.float64([-np.inf, -3, 2.0**63, np.inf])
    assert tf.saturate_cast(floats, tf.int64).numpy().tolist()[:2] == [-(2**63), -3]
    assert all(tf.saturate_cast(floats, tf.int64)[2:] == 2**63 - 1024)
    assert tf.saturate_cast(np.int64([-5, 2**63 - 1]), tf.uint64).numpy().tolist() == [0, 2**63 - 1]
    assert tf.saturate_cast(np.uint64([2**64 - 1]), tf.int64) == 2**63 - 1
    with pytest.raises(TypeError, match="numbers"):
        tf.saturate_cast(True, tf.int32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nextafter_steps_through_subnormal_numbers(dtype):
    info = np.finfo(dtype)
    sizes = np.array([0, info.smallest_subnormal, info.tiny, 1, info.max, np.inf], dtype)
    x = np.concatenate([sizes, -sizes])
    with np.errstate(all="ignore"):
        assert tf.math.nextafter(x[:, None], x).numpy().tobytes() == (
            np.nextafter(x[:, None], x).tobytes()
        )


@pytest.mark.parametrize("scale", [1e-36, 1e-20, 1, 1e20, 1e37])
def test_the_euclidean_norm_does_not_overflow(scale):
    for x in np.float32([3, 4, 12]), np.complex64([3 + 4j, 12j]):
        np.testing.assert_allclose(tf.math.reduce_euclidean_norm(x * scale), 13 * scale, 1e-6)


def test_cumulative_logsumexp_passes_over_impossible_elements():
    x = tf.constant([-np.inf, -np.inf, 1000, -np.inf, 1000])
    with tf.GradientTape() as tape:
        tape.watch(x)
        last = tf.math.cumulative_logsumexp(x)[-1]
    np.testing.assert_allclose(tape.gradient(last, x), [0, 0, 0.5, 0, 0.5], 1e-4)


def test_the_bins_of_a_range_whose_width_overflows():
    bins = tf.histogram_fixed_width_bins([-2e38, 0.0, 1e38, 2e38], [-3e38, 3e38], 4)
    assert bins.numpy().tolist() == [0, 2, 2, 3]
