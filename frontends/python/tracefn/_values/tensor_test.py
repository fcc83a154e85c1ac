import copy
import operator
import pickle
import subprocess
import sys

import numpy as np
import pytest

import tracefn as tf

LARGE = 5000
PLAIN = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()
PLAIN += ["complex64", "complex128"]


def test_import_is_quiet_and_leaves_autograph_alone():
    code = "import sys, tracefn; assert 'tracefn.autograph._converter' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


@pytest.mark.parametrize(
    ("value", "dtype", "shape"),
    [
        (1, "int32", ()),
        (2**40, "int64", ()),
        (True, "bool", ()),
        ([1, 2.5], "float32", (2,)),
        ([], "float32", (0,)),
        ([[], []], "float32", (2, 0)),
        (range(3), "int32", (3,)),
        (["a", b"b"], "string", (2,)),
        (np.float64(1), "float64", ()),
        ([np.float64(1), 2.0], "float64", (2,)),
        ([np.int64(1)], "int32", (1,)),
        ([np.ones(2, np.uint8)], "int32", (1, 2)),
        ([np.array([2**40])], "int64", (1, 1)),
        ([np.float16(1)], "float16", (1,)),
        ([np.int8(1), 2.5], "float32", (2,)),
        ([np.ones(2), np.ones(2)], "float64", (2, 2)),
        ([np.ones(2, np.float32), [1, 2]], "float32", (2, 2)),
        (np.array(["a", "bc"]), "string", (2,)),
        (np.zeros((0, 2), object), "string", (0, 2)),
        ([[1, tf.constant(2, tf.int64)], [3, 4]], "int64", (2, 2)),
    ],
)
def test_inferred_dtype_and_shape(value, dtype, shape):
    tensor = tf.constant(value)
    assert (tensor.dtype.name, tensor.shape) == (dtype, shape)


def endless():
    nested = []
    nested.append(nested)
    return nested


@pytest.mark.parametrize(
    ("value", "dtype", "error", "text"),
    [
        (1.5, tf.int32, TypeError, "1.5"),
        (1, tf.bool, TypeError, "bool"),
        ([1, 300], tf.uint8, TypeError, "300"),
        (-1, tf.uint64, TypeError, "-1"),
        ("a", tf.float32, TypeError, "'a'"),
        (2**63, None, ValueError, "out of range"),
        (None, None, ValueError, "NoneType"),
        ({0: 1}, None, ValueError, "dict"),
        ([[1], [1, 2]], None, ValueError, "rectangular"),
        ([1, [2]], None, ValueError, "rectangular"),
        ([[], 1], None, ValueError, "rectangular"),
        ([[[]], []], None, ValueError, "rectangular"),
        ([[], [[]]], None, ValueError, "rectangular"),
        ([np.ones(1), np.ones(2)], None, ValueError, "rectangular"),
        (["a", 1], None, ValueError, "mixes"),
        (np.ones(1, np.clongdouble), None, TypeError, "complex256"),
        (endless(), None, ValueError, "deep"),
        (tf.constant(1), tf.float32, ValueError, r"tf\.cast"),
    ],
)
def test_what_does_not_convert(value, dtype, error, text):
    with pytest.raises(error, match=text):
        tf.convert_to_tensor(value, dtype)


def test_a_hint_never_changes_an_integer():
    assert tf.convert_to_tensor(np.array([5]), dtype_hint=tf.int32).dtype == tf.int32
    assert tf.convert_to_tensor(np.array([2**40]), dtype_hint=tf.int32).dtype == tf.int64
    assert tf.convert_to_tensor(np.array([1.5]), dtype_hint=tf.int32).dtype == tf.float64
    assert tf.constant(2**64 - 1, tf.uint64).numpy() == 2**64 - 1


@pytest.mark.parametrize("dtype", PLAIN)
def test_arrays_of_any_layout_come_back(dtype):
    base = (np.arange(24).reshape(2, 3, 4) % 5).astype(dtype)
    swapped = base.astype(base.dtype.newbyteorder())
    for array in (base, base.T, base[:, ::-1, ::2], swapped, np.broadcast_to(base[0], (2, 3, 4))):
        back = tf.constant(array).numpy()
        assert back.dtype == dtype and np.array_equal(back, array)
    assert type(tf.constant(base[1, 1, 1]).numpy()) is np.dtype(dtype).type


def test_bfloat16_rounds():
    tensor = tf.constant([1.0, 3.14159], tf.bfloat16)
    assert tensor.dtype == tf.bfloat16 and tensor.numpy().tolist() == [1.0, 3.140625]
    assert tf.constant(tensor.numpy(), tf.bfloat16).numpy().tolist() == [1.0, 3.140625]


def test_strings_are_bytes():
    assert tf.constant("é\0").numpy() == b"\xc3\xa9\0"
    assert tf.constant([["a"], ["bc"]]).numpy().tolist() == [[b"a"], [b"bc"]]


@pytest.mark.parametrize("size", [3, LARGE])
def test_no_write_to_an_array_changes_a_tensor(size):
    source = np.ones(size)
    tensor, variable = tf.constant(source), tf.Variable(source)
    only_method = tf.constant(source).numpy
    same = tf.function(lambda: tensor)
    reads = [
        lambda: tensor.numpy(),
        lambda: np.array(tensor),
        lambda: tf.reshape(tensor, [-1]).numpy(),
        lambda: same().numpy(),
        lambda: variable.numpy(),
        lambda: variable.read_value().numpy(),
        only_method,
    ]
    source[0] = 2
    for read in reads:
        read()[0] = 3
        assert read()[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(tensor)[0] = 4


def test_an_array_outlives_its_tensor_and_later_writes():
    variable = tf.Variable(np.ones(LARGE))
    view, taken = np.asarray(variable), (variable * 2).numpy()
    for _ in range(3):
        variable.assign_add(np.ones(LARGE))
    assert (view == 1).all() and (taken == 2).all()


BINARY = "add sub mul truediv floordiv mod and_ or_ xor lt le gt ge eq ne".split()


@pytest.mark.parametrize("name", BINARY)
def test_operators_agree_with_numpy(name):
    op = getattr(operator, name)
    x, y = np.array([-7, 7, 4], np.int32), np.array([2, -2, 4], np.int32)
    for left, right in [(x, y), (x, 3), (-9, y), (np.int32(5), y)]:
        for wrap in (tf.constant, tf.Variable):
            pairs = [(wrap(left), right), (left, wrap(right)), (wrap(left), wrap(right))]
            for pair in pairs:
                np.testing.assert_array_equal(op(*pair).numpy(), op(left, right))


def test_other_operators():
    x, flags = tf.constant([[1.0, -2.0]]), tf.constant([True, False])
    assert (-x).numpy().tolist() == [[-1, 2]] and abs(x).numpy().tolist() == [[1, 2]]
    assert (2**x).numpy().tolist() == [[2, 0.25]]
    assert (x @ [[3], [4]]).numpy().tolist() == [[-5]]
    assert (np.ones((1, 1)) @ x).dtype == tf.float32
    assert (~flags ^ True).numpy().tolist() == [True, False]
    assert [int(part) for part in divmod(tf.constant(-7), 2)] == [-4, 1]


def test_equality_with_what_is_not_alike():
    x = tf.constant([1, 2])
    assert operator.eq(x, None) is False and operator.ne(x, object()) is True
    assert not (x == [1, 2, 3]) and (x != [1, 2, 3])


def test_dtypes_never_mix():
    for other in (1.5, np.array([1.5]), tf.constant(1.0)):
        with pytest.raises(TypeError) as caught:
            tf.constant([1]) + other
        assert isinstance(caught.value, tf.errors.InvalidArgumentError)
    assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[-1],
        np.s_[:, ::-1],
        np.s_[..., 1:3, None],
        np.s_[None, 0, np.int64(1), 10**30 :: -2],
        np.s_[()],
        np.array([True, False]),
    ],
)
def test_subscripts_agree_with_numpy(key):
    array = np.arange(24).reshape(2, 3, 4)
    for got in (tf.constant(array)[key], tf.function(lambda x: x[key])(array)):
        np.testing.assert_array_equal(got.numpy(), array[key], strict=True)


def test_subscripts_may_be_tensors():
    x = tf.range(6)
    assert x[x[1] : x[4]].numpy().tolist() == [1, 2, 3]
    assert x[x % 2 == 1].numpy().tolist() == [1, 3, 5]
    for key in (1.0, [0, 1], "a", (0.5,)):
        with pytest.raises(TypeError, match="valid indices"):
            x[key]
    with pytest.raises(tf.errors.InvalidArgumentError):
        x[6]


def test_python_protocols():
    x = tf.constant([[1, 2], [3, 4]])
    assert len(x) == 2 and [[int(item) for item in row] for row in x] == [[1, 2], [3, 4]]
    assert [int(item) for item in reversed(x[0])] == [2, 1]
    assert "abc"[x[0, 0]] == "b" and float(x[:1, 1]) == 2.0 and f"{x[1, 1]:03}" == "004"
    assert {x.ref(): 1}[x.ref()] == 1 and copy.deepcopy(x) is x
    assert pickle.loads(pickle.dumps(x)).numpy().tolist() == [[1, 2], [3, 4]]
    for use in (hash, int, operator.index, lambda t: len(t[0, 0]), lambda t: iter(t[0, 0])):
        with pytest.raises(TypeError):
            use(x)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(x)


def test_text():
    assert repr(tf.constant(1.5)) == "<tf.Tensor: shape=(), dtype=float32, numpy=1.5>"
    assert str(tf.constant([[1], [2]])) == "tf.Tensor(\n[[1]\n [2]], shape=(2, 1), dtype=int32)"


@pytest.mark.parametrize("use", [bool, int, float, list, np.asarray, lambda x: x.numpy()])
def test_a_symbolic_tensor_has_no_value(use):
    function = tf.function(lambda x: use(x + 1), [tf.TensorSpec([None])], autograph=False)
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError, match=r"tensor_test\.py:\d+"):
        function([1.0])


def test_static_values():
    def look(x):
        assert tf.get_static_value(x) is None and tf.is_symbolic_tensor(x)
        assert not hasattr(x, "numpy")
        assert tf.get_static_value(tf.constant([1, 2])).tolist() == [1, 2]
        assert tf.get_static_value(tf.shape(x), partial=True).tolist() == [None, 3]
        return x

    assert tf.function(look, [tf.TensorSpec([None, 3])])([[1, 2, 3]]).shape == (1, 3)


def test_constant_takes_a_shape():
    assert tf.constant(7, shape=[2]).numpy().tolist() == [7, 7]
    assert tf.constant([1, 2], shape=[2, 1]).shape == (2, 1)
    with pytest.raises(TypeError, match="shape"):
        tf.constant([1, 2, 3], shape=[2])
