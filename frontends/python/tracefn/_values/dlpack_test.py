"""NumPy's array protocol and DLPack. tests/examples has TensorFlow's side."""

import ctypes
import gc
import itertools
import pickle
import types
import weakref

import numpy as np
import pytest

import tracefn as tf
from tracefn.experimental.dlpack import from_dlpack, to_dlpack

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()
DTYPES += ["complex64", "complex128"]
READ_ONLY, IS_COPIED = 1, 2
has_versions = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy has only legacy capsules"
)


class Managed(ctypes.Structure):
    """DLManagedTensorVersioned, with its DLTensor written out."""

    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", DELETER := ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


NAME = b"dltensor_versioned"
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def exported(tensor, **options):
    capsule = tensor.__dlpack__(max_version=(1, 0), **options)
    fields = Managed.from_address(pointer_in(capsule, NAME))
    fields.capsule = capsule
    return fields


class Producer:
    """Another library's 2 x 3 tensor of int16, with any fields replaced."""

    def __init__(self, shape=(2, 3), strides=None, **fields):
        self.elements = np.arange(12, dtype=np.int16)
        self.deletions = []
        usual = {"major": 1, "device_type": 1, "ndim": len(shape), "bits": 16, "lanes": 1}
        usual["data"] = self.elements.ctypes.data
        usual["deleter"] = Managed.DELETER(self.deletions.append)
        self.managed = Managed(shape=(ctypes.c_int64 * len(shape))(*shape), **usual | fields)
        if strides:
            self.managed.strides = (ctypes.c_int64 * len(strides))(*strides)
        self.capsule = new_capsule(ctypes.addressof(self.managed), NAME, None)


class Offering:
    """Has only the methods of DLPack, without the keywords of later years."""

    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, stream=None):
        return self.capsule()

    def __dlpack_device__(self):
        return 1, 0


def address(tensor):
    return np.asarray(tensor).ctypes.data


def test_an_array_shares_a_tensor_and_cannot_write_to_it():
    x = tf.constant(range(6), tf.float32)
    array = np.asarray(x)
    assert np.shares_memory(array, x.__array__()) and np.shares_memory(
        array, x.__array__(copy=False)
    )
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 9
    with pytest.raises(ValueError, match="WRITEABLE"):
        array.flags.writeable = True
    for copy in (np.array(x), x.__array__(copy=True), x.__array__(np.float64), x.numpy()):
        copy[0] = 9
    del x
    gc.collect()
    assert array.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(tf.constant([1]), np.float32), (tf.constant(["a"]), None), (tf.TensorShape([2]), None)],
)
def test_a_copy_that_is_forbidden_is_refused(value, dtype):
    with pytest.raises(ValueError, match="needs a copy"):
        value.__array__(dtype, copy=False)


@pytest.mark.parametrize("view", [np.asarray, np.from_dlpack])
def test_a_view_of_a_variable_is_a_snapshot(view):
    v = tf.Variable(tf.zeros([4096]))
    step = tf.function(lambda: v.assign_add(tf.ones([4096])))
    step()
    array = view(v)
    step()
    assert set(array) == {1} and set(v.numpy()) == {2}


def scribble(array):
    """Writes to an array as a library does that ignores the read-only mark."""
    ctypes.memset(array.ctypes.data, 0, array.nbytes)


def out_of_band(x):
    buffers = []
    pickle.dumps(x, 5, buffer_callback=buffers.append)
    return np.frombuffer(buffers[0], np.uint8)


def keep_in_a_variable(x):
    return tf.Variable(x).read_value


def keep_by_assigning(x):
    v = tf.Variable(tf.zeros(x.shape))
    tf.function(v.assign, autograph=False)(x)
    return v.read_value


def keep_as_a_weight(x):
    product = tf.function(lambda y: y @ x)
    product(tf.eye(64))
    return lambda: tf.concat([product(tf.eye(64))[:3], product(tf.eye(64)[3:])], 0)


def keep_reshaped(x):
    flat = tf.reshape(x, [-1])
    return lambda: flat


def keep_in_an_array(x):
    return tf.TensorArray(tf.float32, 1).write(0, x).stack


def keep_through(view):
    return lambda x: keep_in_a_variable(view(x))


@pytest.mark.parametrize("view", [np.asarray, np.from_dlpack, out_of_band])
@pytest.mark.parametrize("is_viewed_first", [False, True])
@pytest.mark.parametrize(
    "keep",
    [
        keep_in_a_variable,
        keep_by_assigning,
        keep_as_a_weight,
        keep_reshaped,
        keep_in_an_array,
        keep_through(np.asarray),
        keep_through(from_dlpack),
    ],
)
def test_no_write_to_a_view_reaches_what_has_taken_the_tensor(keep, is_viewed_first, view):
    x = tf.ones([64, 64])
    arrays = [view(x)] if is_viewed_first else []
    read = keep(x)
    for array in [*arrays, view(x), view(read())]:
        scribble(array)
    assert set(read().numpy().flat) == {1}


@pytest.mark.parametrize("view", [np.asarray, np.from_dlpack, out_of_band])
def test_no_write_to_a_view_changes_a_variable(view):
    v = tf.Variable(tf.ones([64, 64]))
    for source in (v, v.read_value(), v[:], tf.function(v.read_value)()):
        scribble(view(source))
    tf.py_function(lambda x: scribble(view(x)), [v], [])
    tf.numpy_function(scribble, [v], [])
    assert set(v.numpy().flat) == {1}
    with pytest.raises(ValueError, match="needs a copy"):
        v.__array__(copy=False)
    with pytest.raises(BufferError, match="needs a copy"):
        v.__dlpack__(max_version=(1, 0), copy=False)


def test_a_tensor_is_copied_only_if_it_is_used_while_a_view_lives():
    x = tf.function(lambda x: x + 1)(tf.zeros([4096]))
    start = address(x)
    assert float(x[0]) == 1 and address(x) == start
    array = np.asarray(x)
    assert (x.shape, x.dtype, x.numpy()[0], address(x)) == ([4096], tf.float32, 1, start)
    assert float(x[0]) == 1 and address(x) != start
    scribble(array)
    assert set(x.numpy()) == set(np.asarray(x)) == {1}


def test_any_view_of_a_tensor_comes_back_as_a_copy():
    x = tf.reshape(tf.range(4096.0), [64, 64])
    array = np.asarray(x)
    for part in (array, array.T, array[1:], array[::-1], array.view(np.int32), array.view(">f4")):
        back = tf.constant(part)
        assert address(back) != address(x)
        np.testing.assert_array_equal(back.numpy(), part)
    assert tf.constant(array, tf.int32).numpy()[1, 0] == 64
    own = x.numpy()
    back = tf.constant(own)
    own[0, 0] = 5
    assert back.numpy()[0, 0] == 0


@pytest.mark.parametrize("trip", [lambda x: tf.constant(np.asarray(x)), from_dlpack])
def test_a_tape_does_not_follow_a_trip_through_an_array(trip):
    x = tf.range(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        back = trip(x)
        y = back * 2
    assert tape.gradient(y, x) is None


@pytest.mark.parametrize("take", [tf.constant, from_dlpack, tf.function(lambda x: x)])
def test_writing_to_the_source_changes_no_tensor_or_packed_weight(take):
    source = np.ones([64, 64], np.float32)
    weights = take(source)
    layer = tf.function(lambda x: x @ weights)
    layer(tf.ones([8, 64]))
    source[:] = 0
    assert set(weights.numpy().flat) == {1} and set(layer(tf.ones([8, 64])).numpy().flat) == {64}
    assert address(weights) % 64 == 0


@has_versions
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_dtype_and_shape_passes_both_ways(dtype):
    for shape in [(), (0,), (2, 0, 3), (5,), (2, 1, 3), (70, 80)]:
        array = (np.arange(np.prod(shape)) % 3).astype(dtype).reshape(shape)
        for x in (from_dlpack(array), from_dlpack(array.__dlpack__())):
            assert x.dtype == dtype
            np.testing.assert_array_equal(np.from_dlpack(x), array, strict=True)
            legacy = np.from_dlpack(Offering(lambda x=x: to_dlpack(x)))
            np.testing.assert_array_equal(legacy, array, strict=True)


@pytest.mark.parametrize("size", [4, 40])
def test_any_layout_is_read(size):
    array = np.arange(size**3, dtype=np.int32).reshape(size, size, size)
    keys = slice(None), slice(None, None, -1), slice(1, None, 2), 1
    for key in itertools.product(keys, keys, keys[:3]):
        part = array[key].T
        np.testing.assert_array_equal(from_dlpack(part).numpy(), part, strict=True)
        np.testing.assert_array_equal(tf.constant(part, tf.float32).numpy(), part)


def test_the_fields_of_an_export():
    x = tf.constant(np.zeros([2, 3, 4]), tf.bfloat16)
    shared, copied = exported(x), exported(x, copy=True)
    assert (shared.major, shared.flags, copied.flags) == (1, READ_ONLY, IS_COPIED)
    assert shared.data == exported(x, copy=False).data != copied.data
    assert (shared.device_type, shared.device_id) == x.__dlpack_device__() == (1, 0)
    assert (shared.code, shared.bits, shared.lanes, shared.byte_offset) == (4, 16, 1, 0)
    assert (shared.shape[: shared.ndim], shared.strides[:3]) == ([2, 3, 4], [12, 4, 1])
    assert exported(tf.zeros([0])).data is None


@has_versions
def test_numpy_shares_an_export_and_keeps_it_alive():
    x = tf.constant(range(5))
    array = np.from_dlpack(x)
    assert array.ctypes.data == address(x) and not array.flags.writeable
    del x
    assert [int(tf.reduce_sum(tf.ones([5], tf.int32))), array.tolist()] == [5, [0, 1, 2, 3, 4]]


@has_versions
def test_who_may_write_gets_a_copy():
    x = tf.constant(range(5))
    ask = (lambda x: x.__dlpack__(max_version=(1, 0))).__code__
    as_pytorch = types.FunctionType(ask, {"__name__": "torch.utils.dlpack"})
    for capsule in (as_pytorch(x), x.__dlpack__(), x.__dlpack__(max_version=(0, 8)), to_dlpack(x)):
        assert np.from_dlpack(Offering(lambda c=capsule: c)).ctypes.data != address(x)


@pytest.mark.parametrize(
    ("export", "error", "words"),
    [
        (lambda x: x.__dlpack__(copy=False), BufferError, "legacy"),
        (lambda x: x.__dlpack__(dl_device=(2, 0)), BufferError, "only to the CPU"),
        (lambda x: x.__dlpack__(stream=5), ValueError, "stream"),
        (lambda x: to_dlpack(tf.constant("a")), BufferError, "string"),
        (lambda x: to_dlpack(x.numpy()), TypeError, "needs a tensor"),
        (tf.function(to_dlpack), TypeError, "DLPack needs a value"),
        (lambda x: from_dlpack(None), TypeError, "capsule"),
    ],
)
def test_what_cannot_pass_is_refused(export, error, words):
    with pytest.raises(error, match=words):
        export(tf.ones([2]))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [[0, 1, 2], [3, 4, 5]]),
        ({"minor": 99, "flags": READ_ONLY, "device_type": 3}, [[0, 1, 2], [3, 4, 5]]),
        ({"byte_offset": 4, "strides": (0, -1)}, [[2, 1, 0], [2, 1, 0]]),
        ({"shape": (1, 2), "strides": (2**62 + 1, 3)}, [[0, 3]]),
        ({"shape": (2,), "byte_offset": 1}, [256, 512]),
        ({"shape": (0, 2), "data": None}, []),
        ({"shape": (), "byte_offset": 6}, 3),
    ],
)
def test_a_capsule_is_read_once_and_deleted_once(fields, expected):
    producer = Producer(**fields)
    assert from_dlpack(producer.capsule).numpy().tolist() == expected
    with pytest.raises(ValueError, match="consumed"):
        from_dlpack(producer.capsule)
    assert producer.deletions == [ctypes.addressof(producer.managed)]


def test_odd_capsules():
    producer = Producer(deleter=Managed.DELETER(), shape=(3,), strides=(2,), code=6, bits=8)
    assert np.asarray(from_dlpack(producer.capsule)).view(np.uint8).tolist() == [0, 1, 1]
    producer = Producer(shape=(2,), strides=(2,), code=4)
    producer.elements[:3] = 0x3F80, 0, 0x4000
    x = from_dlpack(producer.capsule)
    assert x.dtype == tf.bfloat16 and tf.cast(x, tf.int32).numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"major": 2}, "DLPack 2.0"),
        ({"device_type": 2}, "Move it to the CPU"),
        ({"lanes": 4}, "4 lanes"),
        ({"bits": 4}, "4 bits"),
        ({"ndim": -1}, "axes"),
        ({"shape": (-1,)}, "-1"),
        ({"shape": (2**40, 2**40)}, "1099511627776"),
        ({"data": None}, "no data"),
    ],
)
def test_a_capsule_that_is_refused_stays_with_its_owner(fields, words):
    producer = Producer(**fields)
    with pytest.raises(BufferError, match=words):
        from_dlpack(producer.capsule)
    # The consumer must delete one whose layout it does not know.
    assert len(producer.deletions) == ("major" in fields)
    assert ('"used_' in repr(producer.capsule)) == ("major" in fields)


def test_the_producer_is_let_go():
    array = np.ones(3)
    reference, x = weakref.ref(array), from_dlpack(array)
    del array
    assert reference() is None and x.shape == [3]


class WithMethod:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


class WithInterface:
    def __init__(self, array):
        self.array = array

    @property
    def __array_interface__(self):
        return self.array.__array_interface__


@pytest.mark.parametrize("kind", [WithMethod, WithInterface, lambda a: Offering(a.__dlpack__)])
def test_the_array_of_another_library_is_a_tensor_argument(kind):
    array = np.array([1, 2], np.int16)
    foreign, double = kind(array), tf.function(lambda x: x * 2)
    assert tf.constant(foreign).dtype == tf.int16 and (tf.ones([2]) + foreign).dtype == tf.float32
    assert double(foreign).numpy().tolist() == [2, 4]
    array[0] = 5
    assert double(foreign).numpy().tolist() == [10, 4]
    assert tf.function(lambda: tf.identity(foreign))().numpy().tolist() == [5, 2]
    assert double.experimental_get_tracing_count() == 1
