"""Fork and exit."""

import os
import signal
import threading
import warnings

import numpy as np
import pytest
from running import await_work, endless, in_own_process, run_python, start_daemon

import tracefn as tf


def check_in_child(work):
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    pid = os.fork()
    if pid == 0:
        signal.alarm(120)
        try:
            work()
        except BaseException as error:
            os.write(2, repr(error).encode())
            os._exit(1)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0


@in_own_process(TRACEFN_NUM_THREADS="2")
def test_a_child_computes_whatever_other_threads_were_doing():
    counts, eye = tf.Variable(tf.zeros([300_000])), tf.eye(200)
    step = tf.function(lambda: counts.assign_add(tf.ones_like(counts))[0])
    product = tf.function(lambda x: tf.matmul(x, eye), input_signature=[tf.TensorSpec([None, 200])])
    is_parent, tracing = [True], threading.Event()

    @tf.function(autograph=False)
    def slow_to_trace(x):
        if is_parent:
            tracing.set()
            threading.Event().wait()
        return x + 1

    def repeat(work):
        for turn in range(10**9):
            work(turn)

    start_daemon(slow_to_trace, tf.constant(1))
    tracing.wait()
    for work in (
        lambda _: step(),
        lambda turn: product(tf.random.normal([turn % 999 + 1, 200])),
        lambda _: endless(lambda x: x * eye[0, :2])(),
    ):
        await_work(start_daemon(repeat, work), 0.02)

    def compute():
        is_parent.clear()
        before = counts.numpy()
        assert before.min() == before.max(), "a write was torn"
        assert step().numpy() == before[0] + 1
        np.testing.assert_array_equal(product(tf.ones([1000, 200])), 1)
        assert len(os.listdir("/proc/self/task")) == 2, "the kernels have no threads"
        assert slow_to_trace(tf.constant(1)).numpy() == 2

    for _ in range(8):
        check_in_child(compute)


@in_own_process
def test_a_fork_while_the_main_thread_waits_for_a_variable():
    weight, done = tf.Variable(tf.eye(800)), threading.Event()
    step = tf.function(lambda: weight.assign(weight @ weight)[0, 0])
    step()

    def repeat(work):
        while not done.is_set():
            work()

    threads = [start_daemon(repeat, work) for work in (step, lambda: check_in_child(list))]
    assert [step().numpy() for _ in range(30)] == [1] * 30
    done.set()
    for thread in threads:
        thread.join()


@in_own_process
def test_a_child_of_a_callback_finishes_the_call():
    parent = os.getpid()

    @tf.function
    def forks(x):
        for _ in tf.range(1):
            x += tf.py_function(lambda: min(os.fork(), 1), [], tf.TensorSpec([], tf.int32))
        return x * 2

    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    result = forks(tf.constant(3)).numpy()
    if os.getpid() != parent:
        os._exit(result)
    assert (result, os.waitstatus_to_exitcode(os.wait()[1])) == (8, 6)


@in_own_process
def test_ctrl_c_works_in_the_child_of_another_thread():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    loop = endless(lambda x: x * 0.5)

    def interrupted():
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            loop()

    interrupted()
    start_daemon(check_in_child, interrupted).join()


PRELUDE = """
import atexit, ctypes, itertools, sys, threading, time
from running import await_work, endless, start_daemon
import tracefn as tf

v = tf.Variable([1.0, 2.0])
callback = lambda x: tf.py_function(lambda x: x * 0.5, [x], tf.TensorSpec([2]))

def for_ever(work):
    await_work(start_daemon(lambda: any(work() is None for _ in itertools.count())), 0.03)

class Lingers:  # The threads go on for a while after the interpreter has begun to exit.
    def __del__(self, sleep=time.sleep):
        sleep(0.05)

lingers = Lingers()
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, 50_000, None)
"""

ENDINGS = {
    "live objects": """
f = tf.function(callback)
tape = tf.GradientTape().__enter__()
y, array = f(v * 2), v.numpy()
tf.device("/CPU:0").__enter__()
tf.init_scope().__enter__()
cycle = [f, tape, y, tf.TensorArray(tf.float32, 1).write(0, y)]
cycle.append(cycle)
""",
    "computing at exit": """
f = tf.function(callback)
atexit.register(lambda: f(v * 2).numpy())
class Late:
    def __del__(self, x=v * 1):
        assert (x + x).numpy()[0] == 2
late = Late()
""",
    "exit from a callback": """
tf.function(lambda: tf.py_function(lambda: sys.exit(0), [], []))()
raise AssertionError
""",
    "threads in kernels": """
x = tf.ones([300, 300])
for_ever(lambda: tf.matmul(x, x))
for_ever(endless(lambda x: x * 0.5))
for_ever(endless(lambda x: v.assign(x * 0.5).read_value()))
""",
    "threads in loops on the host": """
large = tf.Variable(tf.zeros([100_000]))
for_ever(endless(lambda x: large.assign(large * 0.5)[:2]))
for_ever(endless(callback))
for_ever(endless(lambda x: tf.py_function(lambda x: time.sleep(1e-4) or x, [x], tf.TensorSpec([2]))))
""",
    "threads that trace and differentiate": """
def gradient():
    with tf.GradientTape() as tape:
        y = tf.function(lambda: tf.cond(v[0] > 0, lambda: callback(v), lambda: v * 1))()
    return tape.gradient(y, v)
for _ in range(3):
    for_ever(gradient)
""",
    "threads in Python code that tracefn called": """
def stay(*arguments):
    inside.release()
    while True:
        time.sleep(1e-3)
class Array:
    __array__ = stay
inside = threading.Semaphore(0)
for work in [
    tf.function(stay),
    tf.function(lambda: tf.cond(v[0] > 0, stay, stay)),
    lambda: tf.constant(Array()),
    lambda: tf.py_function(stay, [], []),
]:
    start_daemon(work)
    inside.acquire()
""",
    "a thread that ends inside scopes": """
def leave_open():
    keep.extend([tf.device("/CPU:0"), tf.GradientTape(), tf.init_scope(), tf.GradientTape()])
    for scope in keep:
        scope.__enter__()
keep = []
start_daemon(leave_open).join()
time.sleep(0.05)
""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_exit_is_clean(ending):
    run_python(PRELUDE + ENDINGS[ending], TRACEFN_NUM_THREADS="2")
