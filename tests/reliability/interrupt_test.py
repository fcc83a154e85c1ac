"""Ctrl-C and other signals."""

import _thread
import asyncio
import contextlib
import ctypes
import functools
import multiprocessing
import os
import signal
import threading
import time
import warnings

import numpy as np
import pytest
from running import await_work, cpu_seconds, endless, in_own_process, run_python, start_daemon

import tracefn as tf

MAIN = threading.main_thread()


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def press_soon(presses=None, send=press_ctrl_c):
    """Sends a signal once the main thread is at work, and notes that thread's time."""

    def press():
        await_work(MAIN)
        if presses is not None:
            presses.append(cpu_seconds(MAIN))
        send()

    return start_daemon(press)


def check_stops(call, error=KeyboardInterrupt, send=press_ctrl_c):
    presses = []
    with pytest.raises(error):
        press_soon(presses, send)
        call()
    assert cpu_seconds(MAIN) - presses[0] < 1
    assert (tf.constant(2) * 3).numpy() == 6


def halve(x):
    return x * 0.5 + 1


def on_reference(x):
    with tf.device("/device:REFERENCE:0"):
        return halve(x)


def as_in_a_terminal():
    """A process that starts in the background ignores SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@in_own_process
def test_stops_every_kind_of_loop():
    as_in_a_terminal()
    v, large = tf.Variable([0.0, 0.0]), tf.Variable(tf.zeros([100_000]))
    matrix = tf.eye(200)
    loops = [
        ("native code", endless(halve)),
        ("native code", endless(lambda x: endless(halve).func(x, 1e30)[0])),
        ("while", endless(lambda x: tf.matmul(matrix * x[0], matrix)[0, :2])),
        ("in bursts", endless(lambda x: v.assign(halve(x)).read_value())),
        ("on the host", endless(lambda x: large.assign_add(tf.ones_like(large))[:2] * 0)),
        ("on the host", endless(on_reference)),
        ("on the host", endless(lambda x: tf.py_function(halve, [x], tf.TensorSpec([2])))),
    ]
    for how, call in loops:
        for _ in range(2):  # A second call takes a shorter way.
            check_stops(call)
        assert how in call.explain(), call.explain()
    assert len(set(large.numpy())) == 1 and large[0] > 0
    with tf.device("/device:REFERENCE:0"):
        check_stops(endless(halve))


@pytest.mark.parametrize("threads", [1, 2])
@in_own_process
def test_stops_long_work_without_loops(threads):
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    as_in_a_terminal()
    square, image = tf.ones([8192, 8192]), tf.ones([4, 256, 256, 256])
    weight, steps = tf.Variable(tf.ones([1024, 1024])), tf.Variable(0)

    def deep(x, step):
        for _ in range(1000):
            x = step(x)
        return x

    def train():
        steps.assign_add(1)
        weight.assign_add(deep(weight, lambda x: tf.tanh(x @ weight)))

    for call in [
        lambda: square @ square,
        lambda: tf.nn.conv2d(image, tf.ones([7, 7, 256, 256]), 1, "SAME"),
        functools.partial(compiled(lambda x: deep(x, tf.math.cumsum), image), image),
        compiled(train),
    ]:
        check_stops(call)
    assert steps.numpy() == 0 and np.all(weight.numpy() == 1)


def compiled(function, *arguments):
    concrete = tf.function(function).get_concrete_function(*arguments)
    concrete.explain()
    return concrete


def leave(*_):
    raise ValueError("from the handler")


@in_own_process
def test_every_signal_and_interrupt_main_get_their_turn():
    as_in_a_terminal()
    square = tf.ones([8192, 8192])
    for call in (endless(halve), lambda: square @ square):
        check_stops(call, send=_thread.interrupt_main)
        for number in (signal.SIGTERM, signal.SIGALRM, signal.SIGRTMIN + 1):
            signal.signal(number, leave)
            check_stops(call, ValueError, functools.partial(os.kill, os.getpid(), number))


@in_own_process
def test_stops_a_loop_that_closely_follows_short_ones():
    as_in_a_terminal()
    call, low = endless(halve), tf.constant(0.0)

    def short_then_endless():
        for limit in [low] * 100 + [call.args[1]]:
            call.func(call.args[0], limit)

    for _ in range(3):
        check_stops(short_then_endless)
        assert signal.set_wakeup_fd(-1) == -1
        time.sleep(0.25)  # The thread that watches goes to sleep.


@contextlib.contextmanager
def every_millisecond(handler):
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


@in_own_process(TRACEFN_NUM_THREADS="2")
def test_work_goes_on_where_it_was_under_frequent_signals():
    x = tf.random.normal([1024, 1024])
    total, handled, busy = tf.Variable(x), [], threading.Lock()

    def walk():
        return tf.while_loop(lambda i, x: i < 1 << 22, lambda i, x: [i + 1, tf.cos(x)], [0, 1.0])[1]

    def deep():
        return functools.reduce(lambda y, _: tf.tanh(y @ total), range(24), x)

    def handler(*_):
        if busy.acquire(blocking=False):  # It uses the same threads, scratch and variable.
            handled.append((x[:128] @ total[:, :128]).numpy()[0, 0])
            busy.release()

    for work in (walk, deep, lambda: total.assign(deep()), lambda: total.assign_add(x * walk())):
        call = compiled(work)
        total.assign(x)
        want = call().numpy()
        total.assign(x)
        handled.clear()
        with every_millisecond(handler):
            got = call().numpy()
        np.testing.assert_array_equal(got, want)
        assert len(handled) > 2


@in_own_process
def test_a_handlers_writes_are_kept_and_cannot_starve_the_call():
    count, x, handled = tf.Variable(0.0), tf.eye(1024), []
    deep = lambda: functools.reduce(lambda y, _: y @ (x + 0 * count), range(20), x)  # noqa: E731
    add_thousands = compiled(lambda: count.assign_add(100_000 * deep()[0, 0]))
    with every_millisecond(lambda *_: handled.append(count.assign_add(1.0))):
        add_thousands()
    assert handled and count.numpy() == 100_000 + len(handled)


@in_own_process
def test_asyncio_still_gets_its_signals():
    async def main():
        stop, arrived = tf.Variable(False), asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, arrived.set)
        signal.signal(signal.SIGUSR2, lambda *_: stop.assign(True))
        spin = compiled(lambda x: tf.while_loop(lambda x: ~stop, lambda x: [tf.cos(x)], [x]), 1.0)
        press_soon(send=lambda: [os.kill(os.getpid(), n) for n in (signal.SIGUSR1, signal.SIGUSR2)])
        spin()
        await arrived.wait()
        arrived.clear()
        os.kill(os.getpid(), signal.SIGUSR1)
        await arrived.wait()

    asyncio.run(main())
    assert signal.set_wakeup_fd(-1) == -1


@in_own_process
def test_a_forked_child_has_signals_of_its_own():
    as_in_a_terminal()
    check_stops(endless(halve))
    warnings.simplefilter("ignore", DeprecationWarning)
    child = multiprocessing.get_context("fork").Process(target=check_stops, args=[endless(halve)])
    child.start()
    child.join()
    assert child.exitcode == 0
    check_stops(endless(halve))


@in_own_process
def test_follows_changes_of_the_handler():
    call = endless(halve)
    for handler, error in [
        (leave, ValueError),
        (signal.default_int_handler, KeyboardInterrupt),
    ] * 2:
        for _ in range(2):
            signal.signal(signal.SIGINT, handler)
            check_stops(call, error)
        assert signal.getsignal(signal.SIGINT) is handler


@in_own_process
def test_a_handler_that_returns_does_not_lose_the_call():
    calls, scale = tf.Variable(0), tf.Variable(1.0)
    seen = []

    @tf.function
    def walk(turns):
        calls.assign_add(1)
        # The loop starts a segment, and may overwrite its state in place.
        x = tf.identity(tf.py_function(lambda: tf.zeros([64]), [], tf.TensorSpec([64]))) * 1
        tf.py_function(lambda: None, [], [])
        x = tf.tensor_scatter_nd_add(x, [[0]], [tf.random.uniform([])])
        for i in tf.range(turns):
            x = tf.tensor_scatter_nd_add(x, [[i % 64]], [tf.sin(x[0]) * scale])
        return x, tf.random.uniform([])

    def run(turns):
        tf.random.set_seed(1)
        return np.append(*walk(tf.constant(turns)))

    # It may use the variables that the loop uses.
    signal.signal(signal.SIGINT, lambda *_: seen.append(scale.assign(1.0).numpy()))
    turns = 1 << 16
    while True:  # Until the loop is long enough to be interrupted.
        start = cpu_seconds(MAIN)
        wanted = run(turns := turns * 2)
        if cpu_seconds(MAIN) - start > 0.2:
            break
    calls.assign(0)
    presser = press_soon()
    got = run(turns)
    presser.join()
    np.testing.assert_array_equal(got, wanted)
    assert (seen, calls.numpy()) == ([1], 1)


@in_own_process
def test_a_handler_can_end_a_loop_through_a_variable():
    stop, turns = tf.Variable(False), tf.Variable(np.int64(0))

    @tf.function
    def count():
        own = tf.constant(0, tf.int64)
        while not stop:
            turns.assign_add(1)
            own += 1
        return own

    count.get_concrete_function()
    signal.signal(signal.SIGINT, lambda *_: stop.assign(True))
    press_soon()
    assert count().numpy() == turns.numpy() > 0


@in_own_process
def test_stops_a_wait_for_a_variable_or_a_trace():
    as_in_a_terminal()
    v, loop, tracing = tf.Variable([0.0, 0.0]), endless(halve), threading.Event()
    writes_at_last = tf.function(lambda: v.assign(loop()[0]))
    writes_at_last.get_concrete_function()
    await_work(start_daemon(writes_at_last))
    never_traced = tf.function(lambda: tracing.set() or threading.Event().wait(), autograph=False)
    start_daemon(never_traced)
    tracing.wait()
    for wait in (lambda: v.assign([1.0, 1.0]), never_traced):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            wait()


def c_handler():
    action = (ctypes.c_size_t * 32)()
    assert ctypes.CDLL(None).sigaction(signal.SIGINT, None, action) == 0
    return action[0]


@in_own_process
def test_leaves_alone_a_handler_that_is_not_pythons():
    libc = ctypes.CDLL(None)
    foreign = ctypes.cast(libc.abs, ctypes.c_void_p)
    count = tf.function(lambda n: tf.while_loop(lambda i: i < n, lambda i: [i + 1], [0]))
    for install in (
        lambda: libc.signal(signal.SIGINT, foreign),
        lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ):
        as_in_a_terminal()
        install()
        before = c_handler()
        assert count(tf.constant(5))[0].numpy() == 5
        assert c_handler() == before


def test_importing_changes_no_handler_and_starts_no_thread():
    run_python("""
import ctypes, os, numpy

def state():
    actions = [(ctypes.c_size_t * 32)() for _ in range(32)]
    for number, action in enumerate(actions):
        ctypes.CDLL(None).sigaction(number, None, action)
    return [action[0] for action in actions], os.listdir("/proc/self/task")

before = state()
import tracefn
assert state() == before
""")
