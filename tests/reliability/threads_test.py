"""Python threads that share functions and variables."""

import sys
import threading
import time

import numpy as np
import pytest
from running import await_work, endless, in_own_process, start_daemon, together

import tracefn as tf


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def test_eight_threads_trace_call_differentiate_and_update():
    total = tf.Variable(0.0)
    traces = []

    @tf.function
    def power(x, n):
        traces.append(None)
        time.sleep(0.02)  # The others arrive meanwhile.
        total.assign_add(1.0)
        y = x
        for _ in tf.range(n - 1):
            y *= x
        return y

    def work(index):
        x = tf.fill([40], index + 1.0)
        for _ in range(200):
            np.testing.assert_array_equal(power(x, tf.constant(3)), (index + 1) ** 3)
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = power(x, tf.constant(3))
            np.testing.assert_array_equal(tape.gradient(y, x), 3 * (index + 1) ** 2)

    together(work)
    assert len(traces) == power.experimental_get_tracing_count() == 1
    assert total.numpy() == 8 * 200 * 2


def in_a_loop(v):
    for _ in tf.range(4):
        v.assign_add(tf.fill(v.shape, 0.25))


def after_a_write(v):
    v.assign_add(tf.fill(v.shape, 0.5))
    v.scatter_nd_add(tf.range(v.shape[0])[:, None], tf.fill(v.shape, 0.5))


@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize(
    "update",
    [
        lambda v: v.assign_add(tf.ones_like(v)),
        lambda v: v.assign_sub(-tf.ones_like(v)),
        lambda v: v.scatter_nd_add(tf.range(v.shape[0])[:, None], tf.ones_like(v)),
        tf.function(lambda v: v.assign(v + 1)),
        tf.function(in_a_loop),
        tf.function(after_a_write),
    ],
)
def test_no_update_is_lost(update, size):
    v = tf.Variable(tf.zeros([size]))

    def work(_):
        for _ in range(100):
            update(v)

    together(work)
    np.testing.assert_array_equal(v.numpy(), 800)


def test_threads_assign_to_parts_of_one_variable():
    v = tf.Variable(tf.zeros([8, 5000]))

    def work(index):
        for value in range(1, 30):
            v[index, ::2].assign(float(value))
            v.scatter_nd_update([[index, 1]], [value])
            assert v[index, :3].numpy().tolist() == [value] * 3

    together(work)


def test_an_optimizer_counts_and_applies_every_step():
    v, optimizer = tf.Variable(0.0), tf.optimizers.SGD(1.0)
    together(lambda _: [optimizer.apply_gradients([(tf.constant(-1.0), v)]) for _ in range(100)])
    assert v.numpy() == optimizer.iterations.numpy() == 800


@in_own_process
def test_threads_wait_for_a_custom_gradient_that_is_being_traced():
    @tf.custom_gradient
    def double(x):
        def gradient(upstream):
            time.sleep(0.01)
            return 5 * upstream

        return 2 * x, gradient

    function = tf.function(double)

    def work(_):
        x = tf.constant(1.0)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x).numpy()

    assert together(work) == [5] * 8


@in_own_process
def test_functions_that_trace_each_other_from_two_threads():
    both_tracing = threading.Barrier(2)

    def make(other):
        def function(x, is_outer):
            if not is_outer:
                return x + 1
            both_tracing.wait()
            return functions[other](x, False) * 2

        return tf.function(function)

    functions = [make(1), make(0)]
    assert together(lambda i: functions[i](tf.constant(i), True).numpy(), 2) == [2, 4]


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_another_thread_runs_during_a_kernel(wrap):
    product, x, go, ran = wrap(tf.matmul), tf.ones([300, 300]), threading.Event(), []
    product(x, x)
    # Now the other thread gets the interpreter's lock only if this one lets go of it.
    sys.setswitchinterval(1e3)
    start_daemon(lambda: ran.append(go.wait()))
    go.set()
    assert any(product(x, x) is not None and ran for _ in range(20_000))


@in_own_process
def test_a_kernel_that_only_reads_a_variable_keeps_no_thread_from_it():
    w = tf.Variable([0.5, 0.5])
    await_work(start_daemon(endless(lambda x: x * w + 1)))
    assert tf.function(lambda: w * 4)().numpy().tolist() == [2, 2]
    assert w.assign([0.0, 1.0]).numpy().tolist() == [0, 1]


@in_own_process
def test_a_loop_that_writes_variables_sees_another_threads_write():
    stop, turns = tf.Variable(False), tf.Variable(np.int64(0))

    @tf.function
    def count():
        while not stop:
            turns.assign_add(1)

    count.get_concrete_function()
    thread = start_daemon(count)
    await_work(thread)
    stop.assign(True)
    thread.join()
    assert turns.numpy() > 0
