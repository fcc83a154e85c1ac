"""Datasets with background threads: dropping, Ctrl-C, fork, exit and memory."""

import gc
import itertools
import os
import signal
import threading
import time
import warnings

import numpy as np
import pytest
from running import in_own_process, run_python, together

import tracefn as tf

Dataset = tf.data.Dataset
SCALAR = tf.TensorSpec([], tf.int64)


def in_python(function=lambda x: x, source=itertools.count):
    """An endless dataset whose background threads all need the GIL."""
    data = Dataset.from_generator(source, output_signature=SCALAR)
    return data.map(lambda x: tf.py_function(function, [x], tf.int64), 3).prefetch(4)


def wait_until(holds):
    while not holds():
        time.sleep(0.01)


def count_threads():
    return len(os.listdir("/proc/self/task"))


def resident_bytes():
    with open("/proc/self/statm") as file:
        return os.sysconf("SC_PAGESIZE") * int(file.read().split()[1])


@in_own_process
def test_dropped_iterators_close_their_generators_and_leave_no_threads():
    running = []

    def numbers():
        running.append(None)
        try:
            yield from itertools.count()
        finally:
            running.pop()

    data = in_python(source=numbers)
    assert next(iter(data)) == 0
    before = count_threads()
    for _ in range(100):
        assert next(iter(data)) == 0
    wait_until(lambda: not running and count_threads() <= before)


@in_own_process
def test_to_drop_an_iterator_does_not_wait_for_a_callback():
    is_inside, may_leave = threading.Event(), threading.Event()

    def stall(x):
        if x > 0:
            is_inside.set()
            may_leave.wait()
        return x

    iterator = iter(in_python(stall))
    assert next(iterator) == 0
    is_inside.wait()
    del iterator
    gc.collect()
    may_leave.set()


@pytest.mark.parametrize("kind", ["computing", "waiting", "traced"])
@in_own_process
def test_ctrl_c_stops_a_consumer(kind):
    nothing = Dataset.range(1).repeat().filter(lambda x: x > 0)
    count = tf.function(lambda data: data.reduce(0, lambda n, _: n + 1))
    count(Dataset.range(1))
    consume = {
        "computing": lambda: next(iter(nothing)),
        "waiting": lambda: next(iter(nothing.prefetch(1))),
        "traced": lambda: count(Dataset.range(1).repeat().prefetch(1)),
    }[kind]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        consume()
    assert list(Dataset.range(2).prefetch(1)) == [0, 1]


@in_own_process
def test_a_forked_child_has_datasets_and_the_parent_goes_on():
    data = in_python()
    inherited = iter(data)
    assert next(inherited) == 0
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    if (pid := os.fork()) == 0:
        signal.alarm(120)
        is_right = list(data.take(3)) == [0, 1, 2]
        try:  # Its threads are gone, so it must go on rightly or fail, and not hang.
            is_right &= list(itertools.islice(inherited, 500)) == list(range(1, 501))
        except tf.errors.AbortedError:
            pass
        del inherited
        os._exit(not is_right)
    assert os.waitpid(pid, 0)[1] == 0
    assert next(inherited) == 1


@pytest.mark.parametrize("work", ["x", "time.sleep(x * 1000) or x"])
def test_exit_with_busy_threads(work):
    program = f"""if True:
        import itertools, time, tracefn as tf
        data = tf.data.Dataset.from_generator(itertools.count, tf.int64)
        call = lambda x: tf.numpy_function(lambda x: {work}, [x], tf.int64)
        iterator = iter(data.map(call, 3).prefetch(10**6))
        print(int(next(iterator)))
    """
    assert run_python(program) == "0\n"


def test_a_forked_child_exits_with_an_inherited_iterator():
    program = """if True:
        import itertools, os, warnings, tracefn as tf
        warnings.simplefilter("ignore")
        iterator = iter(tf.data.Dataset.from_generator(itertools.count, tf.int64).prefetch(10**6))
        next(iterator)
        if pid := os.fork():
            print(os.waitpid(pid, 0)[1])
    """
    assert run_python(program) == "0\n"


def test_threads_share_an_iterator():
    iterator = iter(in_python().take(400))
    parts = together(lambda _: [int(x) for x in iterator], 4)
    assert sorted(itertools.chain(*parts)) == list(range(400))


@in_own_process
def test_memory_is_bounded_on_an_endless_stream():
    def blocks():
        while True:
            yield np.ones(25_000, np.float32)

    data = Dataset.from_generator(blocks, output_signature=tf.TensorSpec([None]))
    data = data.shuffle(16).map(lambda x: x + 1, tf.data.AUTOTUNE).batch(4)
    iterator = iter(data.prefetch(tf.data.AUTOTUNE))
    for _ in range(100):
        next(iterator)
    before = resident_bytes()
    time.sleep(1)  # The producers must stop when the consumer does.
    for _ in range(2500):  # A gigabyte.
        next(iterator)
    assert resident_bytes() - before < 150e6
