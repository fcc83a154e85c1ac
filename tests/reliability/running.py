"""What the tests of a running process share."""

import functools
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import tracefn as tf

HANG_SECONDS = 240


def run_python(code, *arguments, **environment):
    """Runs `code` in a new interpreter, and checks that it ends with no error and no complaint."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, *arguments],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | environment,
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-2000:] + done.stderr[-6000:]
    return done.stdout


_CALL = """
import faulthandler, runpy, sys
faulthandler.enable()
faulthandler.dump_traceback_later({seconds}, exit=True)
runpy.run_path({file!r})[{name!r}].__wrapped__(**{keywords!r})
faulthandler.cancel_dump_traceback_later()
"""


def in_own_process(test=None, **environment):
    """For a test that might crash or hang, or that changes the process. Parameters are literals."""
    if test is None:
        return functools.partial(in_own_process, **environment)

    @functools.wraps(test)
    def run(**keywords):
        file, name = test.__code__.co_filename, test.__name__
        code = _CALL.format(file=file, name=name, keywords=keywords, seconds=HANG_SECONDS - 20)
        run_python(code, **environment)

    return run


def together(work, count=8):
    """The results of `work(0)`, `work(1)` and so on, each in a thread, all started at once."""
    barrier = threading.Barrier(count)

    def start(index):
        barrier.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(start, range(count)))


def on_small_stack(work, kibibytes=256):
    threading.stack_size(kibibytes << 10)
    return together(lambda _: work(), 1)[0]


def cpu_seconds(thread):
    """Unlike the time of day, this does not depend on the machine's load."""
    return time.clock_gettime(time.pthread_getcpuclockid(thread.ident))


def await_work(thread, seconds=0.05):
    """Returns once `thread` has computed for so long."""
    end = cpu_seconds(thread) + seconds
    while cpu_seconds(thread) < end:
        time.sleep(0.002)


def start_daemon(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def endless(step, **options):
    """A call of a traced loop that applies `step` to a float32 vector for ever."""
    function = tf.function(
        lambda x, limit: tf.while_loop(
            lambda x: tf.reduce_min(x) < limit,
            lambda x: [step(x)],
            [x],
            **options,
        ),
        autograph=False,
    )
    call = functools.partial(function, tf.ones([2]), tf.constant(1e30))
    call.explain = function.get_concrete_function(*call.args).explain
    return call
