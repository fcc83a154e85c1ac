"""Each backend refuses bad indices and divisors, alone, fused and in hot loops."""

import os

import numpy as np
import pytest

import tracefn as tf
from tests.properties.engines import CPU, GPU, REFERENCE
from tests.vulkan import lavapipe

os.environ.update(lavapipe.SETTINGS)
ROWS = np.arange(15, dtype=np.float32).reshape(5, 3)
REFUSED = tf.errors.InvalidArgumentError


@pytest.fixture(autouse=True, params=[REFERENCE, CPU, GPU])
def device(request):
    before = tf.config.experimental.get_device_counters(GPU)["dispatches"]
    with tf.device(request.param):
        yield request.param
    after = tf.config.experimental.get_device_counters(GPU)["dispatches"]
    assert (after > before) == (request.param == GPU)


# Each with the first index that it refuses on either side of those it takes.
INDEXED = {
    "gather": (lambda x, i: tf.gather(x, [0, i]), -1, 5),
    "gather_nd": (lambda x, i: tf.gather_nd(x, [[1, i]]), -1, 3),
    "gather by rows": (lambda x, i: tf.gather(x, tf.fill([5], i), batch_dims=1), -1, 3),
    "index": (lambda x, i: x[:, i], -4, 3),
    "slice": (lambda x, i: tf.slice(x, [i, 0], tf.constant([2, 3], i.dtype)), -1, 4),
    "update": (lambda x, i: tf.tensor_scatter_nd_update(x, [[i]], x[:1]), -1, 5),
    "many updates": (
        lambda x, i: tf.tensor_scatter_nd_add(x, tf.fill([40, 2], i), tf.ones([40])),
        -1,
        3,
    ),
}


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("name", INDEXED)
def test_an_index_is_checked(name, dtype):
    op, low, high = INDEXED[name]

    def body(x, i):
        return tf.reduce_sum(op(x + 1, i) * 2)

    def loop(x, i):
        def step(n, total):
            return n + 1, total + body(x, tf.where(n < 2, tf.zeros_like(i), i))

        return tf.while_loop(lambda n, _: n < 3, step, [0, 0.0])[1]

    limits = np.iinfo(dtype)
    # Cut to 32 bits, the last two would be in range.
    bad = [low, high, limits.min, limits.max, *[2**32, 1 - 2**32] * (dtype is np.int64)]
    for f in [body, loop]:
        traced = tf.function(f, autograph=False)
        for i in [*bad, low + 1, high - 1]:
            arguments = tf.constant(ROWS), tf.constant(i, dtype)
            if i in bad:
                with pytest.raises(REFUSED):
                    traced(*arguments)
                continue
            with tf.device(REFERENCE):
                want = float(f(*arguments))
            assert float(traced(*arguments)) == want


def test_a_range_is_cut_to_the_tensor_as_in_python():
    f = tf.function(lambda x, start, stop: (x + 1)[start:stop] * 2)
    ends = [-(2**63), -6, -1, 2, 5, 2**32, 2**63 - 1]
    for start in ends:
        for stop in ends:
            got = f(ROWS, np.array(start), np.array(stop))
            np.testing.assert_array_equal(got, (ROWS + 1)[start:stop] * 2)


def test_a_loop_that_has_become_hot_still_checks(device):
    @tf.function(autograph=False)
    def walk(x, trips, zero_at):
        def step(i, total):
            quotients = (total + 7) // (tf.range(8) * 0 + (zero_at - i))
            return i + 1, total * 3 + quotients + tf.gather(x, i) + 9 % (zero_at + 1 - i)

        return tf.while_loop(lambda i, _: i < trips, step, [0, tf.range(8)])[1]

    size = 40 if device == GPU else 3000
    x = np.arange(size, dtype=np.int32)
    want = walk(x, np.int32(size), np.int32(-5)).numpy()
    plan = walk.get_concrete_function(x, np.int32(0), np.int32(0)).explain()
    assert ("loops run as native code" in plan) == (device == CPU)
    with pytest.raises(REFUSED, match=f"index {size} is"):
        walk(x, np.int32(size + 1), np.int32(-5))
    for zero_at in [size - 1, -1]:  # The vector's divisor, and the scalar's.
        with pytest.raises(REFUSED, match="division by zero"):
            walk(x, np.int32(size), np.int32(zero_at))
    np.testing.assert_array_equal(walk(x, np.int32(size), np.int32(-5)), want)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("shape", [(), (20_000,)])
def test_the_least_integer_by_minus_one_wraps_and_zero_fails(shape, dtype):
    @tf.function(autograph=False)
    def f(x, y):
        x, y = tf.reduce_max(x, 0), tf.reduce_max(y, 0)  # Scalars of the host stay there.
        x, y = x + y + 1, (y + 1) * 3 - 1  # So that the divisions lie inside a chain.
        return x // y + 1, x % y + 1, x // -1, x % -1

    least = np.iinfo(dtype).min
    x, y = np.full((2, *shape), least, dtype), np.full((2, *shape), -1, dtype)
    for _ in range(3):  # Native code comes at the second.
        for got, want in zip(f(x, y), [least + 1, 1, least, 0], strict=True):
            np.testing.assert_array_equal(got, np.full(shape, want, dtype))
    y.reshape(2, -1)[:, -1] = np.array(pow(3, -1, 2**64) - 1, np.uint64).astype(dtype)
    with pytest.raises(REFUSED, match="division by zero"):
        f(x, y)


@pytest.mark.parametrize("filters", [1, 32])
def test_a_vast_dilation_takes_no_memory(filters):
    @tf.function(autograph=False)
    def f(x, kernel):
        with tf.GradientTape() as tape:
            tape.watch([x, kernel])
            y = tf.nn.conv2d(x, kernel, 1, "SAME", dilations=2**20)
        return y, *tape.gradient(y, [x, kernel])

    y, dx, dkernel = f(tf.ones([1, 8, 8, 4]), tf.ones([3, 3, 4, filters]))
    # Only the middle tap meets the image.
    assert np.unique(y) == 4 and np.unique(dx) == filters
    assert dkernel.numpy()[..., 0, 0].tolist() == [[0, 0, 0], [0, 64, 0], [0, 0, 0]]
