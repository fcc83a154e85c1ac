"""What is kept for each compiled shape is bounded in bytes."""

import ctypes

import numpy as np
import pytest
from running import in_own_process

import tracefn as tf

BUDGET = 256 << 20


class Heap(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_size_t * 10)]


def heap_in_use():
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Heap
    sizes = mallinfo2().sizes
    return sizes[4] + sizes[7]  # Mapped blocks, and those in the arenas.


def stem():
    w = tf.Variable(tf.ones([7, 7, 3, 32]))
    return lambda i: tf.nn.conv2d(tf.ones([1, 400 + i, 600, 3]), w, 2, "SAME")[0, 9, 9, 0]


def traced_convolutions():
    """Each has a cache of its own, which would fit."""
    w = tf.Variable(tf.ones([7, 7, 3, 32]))
    functions = [tf.function(lambda x: tf.nn.conv2d(x, w, 2, "SAME")[0, 9, 9, 0]) for _ in range(5)]
    functions = [f.get_concrete_function(tf.TensorSpec([1, None, None, 3])) for f in functions]
    return lambda i: functions[i % 5](tf.ones([1, 400 + i, 600, 3]))


def folded_constants():
    table = tf.constant(np.full([5000, 1000], 147, np.float32))

    @tf.function(input_signature=[tf.TensorSpec([None, 1000])])
    def add(x):
        return tf.reduce_max(tf.abs(table[: tf.shape(x)[0]]) * x)

    return lambda i: add(tf.ones([4900 + i, 1000]))


def lists():
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def keep_rows(x):
        rows = tf.TensorArray(tf.float32, 100).write(0, x)
        for i in tf.range(1, 100):
            rows = rows.write(i, rows.read(i - 1) + 1)
        return rows.read(99)[0] + 47

    return lambda i: keep_rows(tf.ones([50_000 + i]))


@pytest.mark.parametrize("make", ["stem", "traced_convolutions", "folded_constants", "lists"])
@in_own_process
def test_many_large_shapes_stay_within_one_budget(make):
    step = globals()[make]()
    step(0)
    before = heap_in_use()
    for i in [*range(45), 0, 1]:  # Each keeps about 20 MiB.
        assert step(i).numpy() == 147
    # Besides, each function keeps its last shape, and freed tensors are kept for reuse.
    assert heap_in_use() - before < BUDGET + (256 << 20)
