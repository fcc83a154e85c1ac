"""Tensors beside real TensorFlow's, in one process: how they print, and how they pass over."""

import numpy as np
import pytest
import tensorflow

import tracefn as tf

NUMBERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
PLAIN = ["bool", *NUMBERS.split()]
SHAPES = [(), (0,), (1,), (2, 0), (3,), (30,), (2, 3), (2, 1, 2), (40, 40)]


def sample(dtype, shape):
    numbers = (np.arange(1, 1 + np.prod(shape)) % 7 * 1.1).reshape(shape)
    if dtype == "string":
        return np.char.add(numbers.astype(bytes), b"\n'\xff").astype(object)
    return np.asarray(numbers).astype(tf.as_dtype(dtype).as_numpy_dtype)


def texts(x):
    found = [str(x), repr(x), repr([x])]
    for spec in ("", ".2f", "5", "03d"):
        try:
            found.append(format(x, spec))
        except (TypeError, ValueError) as error:
            found.append(type(error))
    return found


@pytest.mark.parametrize("dtype", [*PLAIN, "string"])
def test_tensors_and_variables_print_alike(dtype):
    for shape in SHAPES:
        value = sample(dtype, shape)
        assert texts(tf.constant(value)) == texts(tensorflow.constant(value))
        # TensorFlow's variable takes no format, and tracefn's takes that of its value.
        ours, theirs = (texts(each.Variable(value, name="v"))[:4] for each in (tf, tensorflow))
        assert ours == theirs


def test_odd_values_and_numpy_options():
    for value in (np.nan, -np.inf, -0.0, 1e30, 1e-40, [np.nan, 1e10], 2**40, "", "é"):
        assert texts(tf.constant(value)) == texts(tensorflow.constant(value))
    with np.printoptions(precision=2, threshold=3):
        assert texts(tf.range(9.0) / 7) == texts(tensorflow.range(9.0) / 7)


@pytest.mark.parametrize("shape", [None, [], [None, 2]])
def test_while_tracing(shape):
    def seen_by(library):
        found = []
        v = library.Variable([1], shape=[None] if shape else None, name="v")

        def look(x):
            found.extend([str(x), repr(x), f"{x}", repr(v), str(x.shape), repr(x.shape)])
            with library.device("/CPU:0"):
                found.append(str(library.identity(x, name="placed")))

        spec = library.TensorSpec(shape, library.int8)
        library.function(look, autograph=False).get_concrete_function(spec)
        return [*found, repr(v), repr(spec), str(spec.dtype), repr(spec.dtype)]

    assert seen_by(tf) == seen_by(tensorflow)


@pytest.mark.parametrize("dtype", PLAIN)
def test_dlpack_both_ways(dtype):
    for shape in SHAPES:
        value = sample(dtype, shape)
        for giver, taker in ((tf, tensorflow), (tensorflow, tf)):
            capsule = giver.experimental.dlpack.to_dlpack(giver.constant(value))
            taken = taker.experimental.dlpack.from_dlpack(capsule)
            assert isinstance(taken, taker.Tensor)
            np.testing.assert_array_equal(taken.numpy(), value, strict=True)


def test_each_takes_the_tensors_of_the_other():
    for giver, taker in ((tf, tensorflow), (tensorflow, tf)):
        x = giver.constant([1.0, 2.0])
        for taken in (taker.convert_to_tensor(x), taker.function(lambda x: x)(x), taker.abs(x)):
            assert isinstance(taken, taker.Tensor) and taken.numpy().tolist() == [1, 2]
    assert tf.stack([tensorflow.Variable(1), tensorflow.constant(2)]).numpy().tolist() == [1, 2]
