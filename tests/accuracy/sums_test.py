"""Every accumulation is as accurate as reduce_sum, in every float dtype."""

import math

import numpy as np
import pytest

import tracefn as tf

pytestmark = pytest.mark.usefixtures("device")

EPSILON = {tf.bfloat16: 2.0**-7, tf.float16: 2.0**-10, tf.float32: 2.0**-23, tf.float64: 2.0**-52}
each_dtype = pytest.mark.parametrize("dtype", EPSILON, ids=lambda dtype: dtype.name)


def wide(x):
    return tf.cast(x, tf.float64).numpy()


def tenths(shape, dtype):
    """Equal terms make the roundings of a running sum all go one way."""
    return tf.cast(np.full(shape, 0.1), dtype)


def assert_sums(got, counts, epsilons=1):
    """That `got` has the sums of so many tenths."""
    rtol = (1 if got.dtype.size == 2 else epsilons) * EPSILON[got.dtype]
    want = np.broadcast_to(np.multiply(counts, wide(tenths([], got.dtype))), got.shape)
    np.testing.assert_allclose(wide(got), want, rtol)


def gradient(f, x, cotangent=None):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return tape.gradient(y, x, cotangent)


def add_to_variable(ids, updates, shape):
    table = tf.Variable(tf.zeros(shape, updates.dtype))
    return table.scatter_nd_add(ids[:, None], updates).read_value()


SCATTERS = {
    "unsorted_segment_sum": lambda ids, u, shape: tf.math.unsorted_segment_sum(u, ids, shape[0]),
    "scatter_nd": lambda ids, u, shape: tf.scatter_nd(ids[:, None], u, shape),
    "tensor": lambda ids, u, shape: tf.tensor_scatter_nd_add(
        tf.zeros(shape, u.dtype), ids[:, None], u
    ),
    "variable": add_to_variable,
    "gather": lambda ids, u, shape: gradient(
        lambda table: tf.gather(table, ids), tf.zeros(shape, u.dtype), u
    ),
}


@each_dtype
@pytest.mark.parametrize("scatter", SCATTERS)
def test_scatters_of_many_updates_to_few_rows(dtype, scatter):
    ids = np.random.default_rng(0).choice([0, 2, 2], 20_000).astype(np.int32)
    got = SCATTERS[scatter](ids, tenths([len(ids), 2], dtype), [4, 2])
    assert_sums(got, np.bincount(ids, minlength=4)[:, None])


@each_dtype
@pytest.mark.parametrize(
    ("rows", "picks", "width"),
    [
        (3, 30, 1),
        (5, 100_000, 1),
        (7, 3000, 19),
        (900, 2000, 300),
        (100_000, 3000, 1),
        (2000, 400, 3),
    ],
)
def test_scatters_of_every_proportion(dtype, rows, picks, width):
    random = np.random.default_rng(0)
    ids = np.where(random.random(picks) < 0.5, rows // 2, random.integers(rows, size=picks))
    got = tf.tensor_scatter_nd_add(
        tenths([rows, width], dtype), ids[:, None], tenths([picks, width], dtype)
    )
    assert_sums(got, 1 + np.bincount(ids, minlength=rows)[:, None])


@each_dtype
@pytest.mark.parametrize("picks", [16, 600])
@pytest.mark.parametrize("rows", [2, 5000])
def test_updates_too_small_for_their_element_still_add_up(dtype, picks, rows):
    large = 8 / EPSILON[dtype]
    table = tf.fill([rows], tf.constant(large, dtype))
    got = tf.tensor_scatter_nd_add(table, [[1]] * picks, tf.ones([picks], dtype))
    assert wide(got)[:2].tolist() == [large, large + picks]


@each_dtype
@pytest.mark.parametrize("copies", [1, 100])
def test_sums_keep_infinities_nan_and_negative_zero(dtype, copies):
    def cast(values):
        return tf.cast(np.array(values), dtype)

    inf = math.inf
    updates = cast([[inf, inf, -0.0, math.nan], [1, -inf, -0.0, 1], [1, 1, -0.0, 1]] * copies)
    got = wide(tf.tensor_scatter_nd_add(cast([[-0.0] * 4]), [[0]] * 3 * copies, updates))[0]
    np.testing.assert_array_equal(got, [inf, math.nan, 0, math.nan])
    assert np.signbit(got[2])
    np.testing.assert_array_equal(wide(tf.cumsum(updates))[-1], got)


@each_dtype
def test_sorted_segments(dtype):
    ids = np.repeat([0, 2], 10_000)
    assert_sums(tf.math.segment_sum(tenths([len(ids)], dtype), ids), [10_000, 0, 10_000])


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_bincount_with_weights(dtype):
    values = np.int32([[0] * 50_000, [1, 0] * 25_000])
    got = tf.math.bincount(values, tenths(values.shape, dtype), axis=-1)
    assert_sums(got, [[50_000, 0], [25_000, 25_000]])


@each_dtype
@pytest.mark.parametrize(
    ("shape", "axis"), [([100_000], 0), ([5, 20_000], 1), ([20_000, 3], 0)], ids=str
)
def test_cumsum(dtype, shape, axis):
    counts = np.cumsum(np.ones(shape), axis)
    assert_sums(tf.cumsum(tenths(shape, dtype), axis), counts, 2)
    got = tf.cumsum(tenths(shape, dtype), axis, exclusive=True, reverse=True)
    assert_sums(got, shape[axis] - counts, 2)


@each_dtype
def test_add_n(dtype):
    assert_sums(tf.add_n([tenths([3], dtype)] * 600), 600, 4)


@each_dtype
def test_gradients_of_tile_and_broadcast(dtype):
    x = tf.zeros([2], dtype)
    cotangent = tenths([20_000, 2], dtype)
    assert_sums(gradient(lambda x: tf.tile(x[None], [20_000, 1]), x, cotangent), 20_000, 16)
    assert_sums(gradient(lambda x: x + cotangent, x, cotangent), 20_000, 16)


@each_dtype
def test_average_of_a_large_window(dtype):
    assert_sums(tf.nn.avg_pool2d(tenths([1, 150, 150, 2], dtype), 150, 1, "VALID"), 1, 16)


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float32])
def test_gradients_of_pools_with_many_overlapping_windows(dtype):
    def middle(pool):
        x = tf.cast(np.arange(2047).reshape(1, 1, -1, 1) == 1023, dtype)
        got = gradient(lambda x: pool(x, [1, 1024], 1, "VALID"), x, tenths([1, 1, 1024, 1], dtype))
        return got[0, 0, 1023]

    assert_sums(middle(tf.nn.max_pool2d), 1024)
    assert_sums(middle(tf.nn.avg_pool2d), 1)
