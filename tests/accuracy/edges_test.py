"""Scatters, segments, pools and resizes, and their gradients, at the edges of their inputs."""

import itertools
import math

import numpy as np
import pytest

import tracefn as tf

pytestmark = pytest.mark.usefixtures("device")

INF, NAN = math.inf, math.nan


def gradient(f, x, cotangent=None):
    x = tf.convert_to_tensor(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return tape.gradient(y, x, cotangent)


@pytest.fixture
def file_op(tmp_path):
    """Gives an op that only files have, as a function of data and a vector of ids."""

    def load(op, dtype, segments=None):
        kind = "type: DT_" + {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}[dtype]
        ints = "type: DT_INT32"

        def node(name, op, inputs=(), **attrs):
            parts = [f"input: '{each}'" for each in inputs]
            parts += [f"attr {{ key: '{k}' value {{ {v} }} }}" for k, v in attrs.items()]
            return f"node {{ name: '{name}' op: '{op}' {' '.join(parts)} }}\n"

        text = node("x", "Placeholder", dtype=kind) + node("ids", "Placeholder", dtype=ints)
        inputs = ["x", "ids"]
        if segments is not None:
            value = f"tensor {{ dtype: DT_INT32 tensor_shape {{}} int_val: {segments} }}"
            text += node("count", "Const", dtype=ints, value=value)
            inputs.append("count")
        path = tmp_path / f"{op}.pbtxt"
        path.write_text(text + node("y", op, inputs, T=kind, Tindices=ints))
        loaded = tf.load_graph_def(path, ["x", "ids"], ["y"])
        return lambda x, ids: loaded(x, ids)[0]

    return load


@pytest.mark.parametrize("count", [1, 7, 300])
@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("known", [True, False])
def test_only_the_update_that_is_kept_has_a_gradient(count, depth, known):
    random = np.random.default_rng(0)
    indices = random.integers(2, size=(1, count, depth))
    updates = np.zeros((1, count, *(2, 2, 3)[depth:]), np.float32)
    cotangent = random.normal(size=(2, 2, 3)).astype(np.float32)
    cotangent[0, 0, 0] = INF
    want = np.zeros_like(updates)
    for place, last in {tuple(index): i for i, index in enumerate(indices[0])}.items():
        want[0, last] = cotangent[place]

    def slope(indices, updates):
        def write(updates):
            return tf.tensor_scatter_nd_update(tf.ones([2, 2, 3]), indices, updates)

        return gradient(write, updates, tf.constant(cotangent))

    specs = [tf.TensorSpec(None, tf.int64), tf.TensorSpec(None)]
    run = slope if known else tf.function(slope, input_signature=specs)
    np.testing.assert_array_equal(run(indices, updates), want)


def test_only_the_slice_that_a_stitch_keeps_has_a_gradient():
    def stitch(x):
        return tf.dynamic_stitch([[[0, 1], [0, 2]], 1], [tf.reshape(x[:4], [2, 2]), x[4]])

    got = gradient(stitch, tf.zeros([5]), tf.constant([1.0, 2.0, 3.0]))
    np.testing.assert_array_equal(got, [0, 0, 1, 3, 2])


def triples(values, dtype):
    """Segments of three, and their ids."""
    rows = np.array(list(itertools.product(values, repeat=3)), dtype)
    return rows, np.repeat(np.arange(len(rows), dtype=np.int32), 3)


@pytest.mark.parametrize("name", ["Max", "Min"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_ties_share_the_gradient_of_an_extreme(file_op, name, dtype):
    sign = 1 if name == "Max" else -1
    rows, ids = triples([0.0, -0.0, 2, -2, INF, -INF, NAN, 60000], dtype)
    extremes = sign * (sign * rows).max(1, keepdims=True)
    np.testing.assert_array_equal(
        file_op(f"Segment{name}", dtype)(rows.ravel(), ids), extremes[:, 0]
    )
    chosen = (rows == extremes) | np.isnan(rows)
    want = chosen / chosen.sum(1, keepdims=True)
    # The unsorted op is the extreme of the data and of the dtype's last finite number.
    want[extremes[:, 0] == -sign * INF] = 0
    op = file_op(f"UnsortedSegment{name}", dtype, len(rows))
    np.testing.assert_allclose(gradient(lambda x: op(x, ids), rows.ravel()), want.ravel(), 1e-3)


def test_more_ties_than_a_16_bit_float_can_count():
    ids = np.zeros(2**17, np.int32)
    got = gradient(
        lambda x: tf.math.unsorted_segment_max(x, ids, 1),
        np.ones(len(ids), np.float16),
        np.float16([2**15]),
    )
    np.testing.assert_array_equal(got, 0.25)


@pytest.mark.parametrize(
    ("dtype", "large"), [("float16", 200), ("float32", 1e30), ("float64", 1e250)]
)
def test_gradient_of_a_product_is_that_of_the_others(file_op, dtype, large):
    rows, ids = triples([0, 3, -0.5, INF, -INF, NAN, large, -1 / large], dtype)
    op = file_op("UnsortedSegmentProd", dtype, len(rows))
    with np.errstate(all="ignore"):
        want = np.roll(rows, 1, 1) * np.roll(rows, 2, 1)
    got = gradient(lambda x: op(x, ids), rows.ravel()).numpy().reshape(rows.shape)
    np.testing.assert_allclose(got, want, 8 * np.finfo(dtype).eps, np.finfo(dtype).tiny)
    unused = gradient(lambda x: op(x, ids), rows.ravel(), np.zeros(len(rows), dtype))
    np.testing.assert_array_equal(unused, 0)


def test_second_derivative_of_a_product_at_zeros(file_op):
    rows, ids = triples([0, 2, -4], "float32")
    op = file_op("UnsortedSegmentProd", "float32", len(rows))
    got = gradient(lambda x: gradient(lambda x: op(x, ids), x)[::3], rows.ravel())
    want = np.stack([0 * rows[:, 0], rows[:, 2], rows[:, 1]], 1)
    np.testing.assert_allclose(got, want.ravel(), atol=1e-6)


def test_16_bit_means_and_products_of_long_segments(file_op):
    ids = np.zeros(70_000, np.int32)
    assert file_op("SegmentMean", "float16")(np.full(len(ids), 3, np.float16), ids) == 3
    factors = np.full(2000, 1 + 2**-10, np.float16)
    got = file_op("SegmentProd", "float16")(factors, ids[:2000])
    np.testing.assert_allclose(got, [(1 + 2**-10) ** 2000], 2**-10)


def test_no_segments_take_only_ids_that_are_dropped():
    def sums(ids):
        return tf.math.unsorted_segment_sum(tf.ones([2, 3]), ids, 0)

    for run in sums, tf.function(sums), tf.function(lambda ids: sums(tf.constant(ids))):
        assert run([-1, -5]).shape == (0, 3)
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"index 4 .*\[0, 0\)"):
            run([4, -1])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_first_maximum_of_a_window_takes_its_gradient(dtype):
    rows, _ = triples([0.0, -0.0, 2, INF, -INF, NAN, 60000], dtype)
    cotangent = np.resize(np.array([1, INF, NAN, -3], dtype), len(rows))
    want = np.where(np.arange(3) == rows.argmax(1)[:, None], cotangent[:, None], 0)

    def pool(x):
        return tf.nn.max_pool2d(x[:, None, :, None], [1, 3], 1, "VALID")[:, 0, 0, 0]

    np.testing.assert_array_equal(gradient(pool, rows, cotangent), want)
    # The gradient is linear in the cotangent, so its own picks from the same places.
    numbers = np.arange(rows.size, dtype=dtype).reshape(rows.shape) + 1
    second = gradient(lambda g: gradient(pool, rows, g), np.ones(len(rows), dtype), numbers)
    np.testing.assert_array_equal(second, numbers[np.arange(len(rows)), rows.argmax(1)])


@pytest.mark.parametrize("size", [(3, 4), (7, 10), (17, 23), (1, 1)])
def test_gradient_of_an_area_resize_keeps_nan_to_the_pixels_read(size):
    def resize(x):
        return tf.image.resize(x, size, "area")

    # A row for each pixel of the image.
    weights = resize(np.eye(70, dtype=np.float32).reshape(70, 7, 10, 1)).numpy().reshape(70, -1)
    cotangent = np.random.default_rng(0).normal(size=weights.shape[1]).astype(np.float32)
    cotangent[len(cotangent) // 2] = NAN
    got = gradient(resize, tf.zeros([7, 10, 1]), cotangent.reshape(*size, 1))
    want = np.where(weights != 0, weights * cotangent, 0).sum(1)
    np.testing.assert_allclose(got.numpy().ravel(), want, atol=1e-5)


@pytest.mark.parametrize("axis", [1, -2])
def test_boolean_mask_takes_a_tensor_as_its_axis(axis):
    x = np.arange(12, dtype=np.float32).reshape(2, 3, 2)

    def masked(axis):
        return tf.boolean_mask(x, [True, False, True], axis=axis)

    constant = tf.function(lambda: masked(tf.constant(axis, tf.int64))).get_concrete_function()
    assert constant.structured_outputs.shape.as_list() == [2, None, 2]
    for got in masked(tf.constant(axis)), constant(), tf.function(masked)(tf.constant(axis)):
        np.testing.assert_array_equal(got, x[:, ::2])
    with pytest.raises(TypeError, match="axis must be an integer scalar"):
        masked(tf.constant([1]))


def test_sizes_and_values_beyond_int32_do_not_wrap():
    beyond = 2**32 + 1
    spec = tf.function(lambda u: tf.scatter_nd([[1]], u, np.int64([beyond])))
    assert spec.get_concrete_function(tf.TensorSpec([1])).structured_outputs.shape == [beyond]
    counts = tf.math.bincount([1, 2, 2], maxlength=np.int64(beyond))
    np.testing.assert_array_equal(counts, [0, 1, 2])
    for call in [
        lambda: tf.math.bincount([1], minlength=np.int64(beyond)),
        lambda: tf.math.bincount(np.uint64([beyond])),
        lambda: tf.nn.conv2d_transpose(
            tf.ones([1] * 4), tf.ones([1] * 4), np.int64([1, beyond, 1, 1]), 1, "SAME"
        ),
    ]:
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="int32|negative|-1"):
            call()
