"""The caller's floating-point mode, which a library built with -ffast-math may have changed."""

import contextlib
import ctypes

import numpy as np
import pytest
from running import in_own_process

import tracefn as tf

LIBM = ctypes.CDLL("libm.so.6")
MXCSR = 7  # Its place among the words of an fenv_t.
MODES = {"flush": 0x8040, "round up": 0x4000}


def environment():
    words = (ctypes.c_uint32 * 8)()
    LIBM.fegetenv(words)
    return words


def switch_on(bits):
    words = environment()
    words[MXCSR] |= bits
    LIBM.fesetenv(words)


@contextlib.contextmanager
def mode(bits):
    before = environment()
    switch_on(bits)
    try:
        yield
        assert environment()[MXCSR] & bits == bits
    finally:
        LIBM.fesetenv(before)


def third(x):
    return x / 3


def in_loop(x):
    return tf.while_loop(lambda i, x: i < 1, lambda i, x: [i + 1, x / 3], [0, x])[1]


def on_reference(x):
    with tf.device("/device:REFERENCE:0"):
        return x / 3


def assert_same_bits(got, want):
    np.testing.assert_array_equal(got.numpy().view(np.uint32), want.view(np.uint32))


@pytest.mark.parametrize("name", MODES)
@in_own_process(TRACEFN_NUM_THREADS="2")
def test_results_are_those_of_the_default_mode(name):
    for size in (1, 1 << 20):  # The threads start in the caller's mode.
        x = np.linspace(1e-40, 2e-38, size, dtype=np.float32)
        want = x / np.float32(3)
        folded = tf.function(lambda x=x: tf.constant(x) / 3)
        for work in (third, tf.function(third), tf.function(in_loop), on_reference):
            with mode(MODES[name]):
                results = [work(tf.constant(x)), work(tf.constant(x)), folded()]
            for got in results:
                assert_same_bits(got, want)


@pytest.mark.parametrize("name", MODES)
def test_conversions_are_those_of_the_default_mode(name):
    numbers = [1e-40, 0.7, -3e-39]
    want = np.array(numbers, np.float32)
    with mode(MODES[name]):
        results = [
            tf.constant(numbers),
            tf.stack([tf.constant(number) for number in numbers]),
            tf.stack([tf.zeros([]) + number for number in numbers]),
            tf.constant(np.array(numbers), tf.float32),
            tf.cast(np.array(numbers), tf.float32),
            tf.function(lambda: tf.cast(np.array(numbers), tf.float32))(),
        ]
    for got in results:
        assert_same_bits(got, want)


def test_a_callback_that_changes_the_mode_changes_nothing_after_it():
    @tf.function
    def f(x):
        tf.py_function(lambda: switch_on(MODES["flush"]), [], [])
        return x / 3

    x = np.array([3e-40], np.float32)
    with mode(0):
        got = f(x)
    assert_same_bits(got, x / np.float32(3))
