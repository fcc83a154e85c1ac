import numpy as np
import pytest

import tracefn as tf


def in_a_callback(value, dtype):
    return tf.numpy_function(lambda: value, [], dtype)


def zeros(value, dtype):
    return tf.zeros(np.shape(value), dtype)


WAYS = {
    "constant": tf.constant,
    "convert": tf.convert_to_tensor,
    "in a list": lambda value, dtype: tf.constant([value, value], dtype)[0],
    "variable": lambda value, dtype: tf.Variable(value, dtype=dtype),
    "assign": lambda value, dtype: tf.Variable(zeros(value, dtype)).assign(value),
    "slice": lambda value, dtype: tf.Variable(zeros(value, dtype))[...].assign(value),
    "signature": lambda value, dtype: tf.function(lambda x: x, [tf.TensorSpec(None, dtype)])(value),
    "array": lambda value, dtype: tf.TensorArray(dtype, 1).write(0, value).read(0),
    "callback": in_a_callback,
    "operand": lambda value, dtype: tf.stack([zeros(value, dtype), value])[1],
}
MISFITS = [
    (np.array([1, 2**32 + 1]), tf.int32),
    (np.int64(300), tf.uint8),
    (np.array([[-1]], np.int8), tf.uint64),
    (np.array([2**63], np.uint64), tf.int64),
    (np.array([1.0, 1.5]), tf.int32),
    (np.array([2.0**63]), tf.int64),
    (np.array([2.0**31], np.float32), tf.int32),
    (np.array([np.nan], np.float16), tf.int64),
    (np.array([0, 2]), tf.bool),
    (np.array([1, 2**32, 1], ">i8")[1::-1], tf.int32),
    (np.array([1e300]), tf.float32),
    (np.array([65520]), tf.float16),
    (np.array([3.4e38], np.float32), tf.bfloat16),
    ([1e300], tf.float32),
    ([70000], tf.float16),
    ([300], tf.uint8),
]
FITS = [
    (np.array([-(2**31), 2**31 - 1]), tf.int32),
    (np.array([-(2.0**31), 2.0]), tf.int32),
    (np.array([0, 1]), tf.bool),
    (np.array([2**63 - 1], np.uint64), tf.int64),
    (np.array([0.1, np.inf, np.nan, 1e-300]), tf.float32),
    (np.array([65519]), tf.float16),
    (np.zeros([0, 2]), tf.int32),
]


@pytest.mark.parametrize("way", WAYS)
def test_no_conversion_changes_a_value(way):
    for value, dtype in MISFITS:
        with pytest.raises((TypeError, ValueError, tf.errors.InvalidArgumentError)):
            WAYS[way](value, dtype)
    for value, dtype in FITS:
        want = value.astype(dtype.as_numpy_dtype)
        np.testing.assert_array_equal(WAYS[way](value, dtype).numpy(), want, strict=True)


def test_the_error_gives_the_value_and_the_way_out():
    with pytest.raises(TypeError, match=r"4294967297 .* int32.* from int64.*tf\.cast"):
        tf.Variable([0, 0]).assign_add(np.array([1, 2**32 + 1]))
    for make in (tf.constant, tf.Variable, tf.sqrt, lambda x: tf.fill([2], x)):
        with pytest.raises((TypeError, ValueError), match=r"1e\+300 .* out of range"):
            make(1e300)


@pytest.mark.parametrize("number", [-1e9, -(10**9), np.float32(-1e9)])
def test_a_number_beside_a_tensor_rounds_as_a_result_would(number):
    assert tf.where([False], tf.ones([1], tf.float16), number).numpy() == -np.inf


@pytest.mark.parametrize(
    ("value", "dtype", "want"),
    [
        (0.1, tf.float64, 0.1),
        ([[1, 0.1]], "float64", [[1, 0.1]]),
        (1e300, tf.float64, 1e300),
        (1e300, tf.float32, np.inf),
        (1e9, tf.float16, np.inf),
        (16777217.0, tf.int32, 16777217),
        ([0.99999999999], tf.int64, [0]),
        (1e-60, tf.bool, True),
        (2**64 - 1, tf.uint64, 2**64 - 1),
        (10**30, tf.float64, 1e30),
        (300, tf.uint8, 44),
        (np.array([1.5]), tf.int32, [1]),
    ],
)
def test_a_cast_reads_all_digits(value, dtype, want):
    for cast in (tf.cast, tf.function(lambda *_: tf.cast(value, dtype))):
        result = cast(value, dtype)
        assert result.dtype == dtype
        np.testing.assert_array_equal(result.numpy(), want)


def test_other_python_floats_reach_float64_whole():
    @tf.function
    def chosen(flag):
        return tf.cast(0.1 if flag else 0.3, tf.float64)

    assert chosen(tf.constant(True)).numpy() == 0.1
    assert tf.range(0.1, np.float64(1)).numpy() == 0.1
    assert tf.matmul([[0.1]], [[1]], output_type=tf.float64).numpy() == 0.1


def test_no_parameter_wraps():
    huge = tf.constant(2**32 + 1, tf.int64)
    assert tf.sequence_mask([huge], 3).numpy().all()
    assert tf.range(5)[tf.constant(2**64 - 1, tf.uint64) :].shape == [0]
    for call in (
        lambda: tf.range(huge, dtype=tf.int32),
        lambda: tf.function(lambda n: tf.range(n, dtype=tf.int32))(huge),
        lambda: tf.range(tf.constant(2.5), dtype=tf.int32),
        lambda: tf.eye(1, batch_shape=[huge]),
        lambda: tf.one_hot(0, np.int64(2**32 + 1)),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError):
            call()


M = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    ("call", "want"),
    [
        (lambda: tf.one_hot([1], np.int64(2)), [[0, 1]]),
        (lambda: tf.split(M, 3, np.int64(1))[2], M[:, 2:]),
        (lambda: tf.reshape(M, np.ceil([2.5, 2])), M.reshape(3, 2)),
        (lambda: tf.zeros(np.array([])), 0),
        (lambda: tf.reduce_sum(M, np.uint8(1)), [3, 12]),
        (lambda: tf.dynamic_partition([5, 6], np.array([1, 0]), 2)[0], [6]),
        (lambda: tf.linalg.diag_part(M, k=np.int64(1), align=None), [1, 5]),
        (lambda: tf.random.categorical([[0.0]], np.int64(2)), [[0, 0]]),
        (lambda: tf.slice(M, tf.constant([0, 1], tf.int64), [1, 2]), [[1, 2]]),
        (lambda: tf.strided_slice(M, np.array([1]), [2], tf.ones([1], tf.int64)), M[1:]),
        (lambda: tf.unstack(M, tf.shape(M)[0], tf.constant(0))[1], M[1]),
        (
            lambda: tf.nn.max_pool(M[None, ..., None], tf.constant([2, 3]), 1.0, "VALID")[0, 0],
            [[5]],
        ),
        (lambda: tf.gather(M, [2], axis=1, batch_dims=None), M[:, 2:]),
        (lambda: tf.argmax(M, 1, output_type=None), [2, 2]),
        (lambda: tf.where(np.array([2, 0]), [1, 2], np.int64(9)), [1, 9]),
        (lambda: tf.logical_or(np.array([1, 0]), [False, False]), [True, False]),
        (lambda: tf.constant([True, True]) & np.array([1, 0]), [True, False]),
        (lambda: tf.reduce_all([]), True),
        (lambda: tf.maximum(0.5, [1, -1]), [1, 0.5]),
        (lambda: tf.multiply([0.5], np.array([3])), [1.5]),
        (lambda: tf.constant(M)[[slice(None), None, 1]], M[:, None, 1]),
    ],
)
def test_arguments_in_the_forms_that_tensorflow_takes(call, want):
    for result in (call(), tf.function(call, autograph=False)()):
        assert result.shape == np.shape(want)
        np.testing.assert_array_equal(result.numpy(), want)


def test_numpy_values_keep_their_dtype_where_it_is_the_result_s():
    assert tf.range(np.int64(2)).dtype == tf.int64
    assert tf.math.bincount([0], np.array([2.0])).dtype == tf.float64


def test_a_parameter_that_is_no_whole_number_or_is_not_known_is_refused():
    with pytest.raises(TypeError):
        tf.stack([M, M], 0.5)
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.reshape(M, np.array([2.5, 3]))
    with pytest.raises(TypeError, match="needs a value"):
        tf.function(lambda axis: tf.unstack(M, axis=axis))(tf.constant(0))


@pytest.mark.parametrize("corner", [np.nan, -np.inf])
def test_a_crop_box_must_be_finite(corner):
    def crop(boxes):
        return tf.image.crop_and_resize(tf.ones([1, 2, 2, 1]), boxes, [0, 0], [1, 1])

    boxes = tf.constant([[0, 0, 1, 1], [0, 0, corner, 1]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="box 1 has the corner"):
        crop(boxes)
    with pytest.raises(tf.errors.InvalidArgumentError, match="CropAndResize"):
        tf.function(crop)(boxes)
