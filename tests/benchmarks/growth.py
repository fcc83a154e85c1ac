"""Jobs whose time must be in proportion to their size, for scaling.py.

Each takes a size, does what is not to be timed, and returns the rest as a function.
"""

import gc
import itertools
import linecache
import tempfile
import time
import warnings

from timing import figure, table

import tracefn as tf

JOBS = {}  # Each with its smaller size.
ONE, THREE = tf.constant(1.0), tf.constant(3)
_files = itertools.count()


def job(size):
    def register(function):
        JOBS[function] = size
        return function

    return register


def first_call(function):
    return lambda: tf.function(function)(ONE, THREE)


def generated(lines, statement):
    """The first call of a function of that many lines, in which `v{j}` follows from `v{i}`."""
    count = lines // statement.count("\n")
    body = "".join(statement.format(i=i, j=i + 1) for i in range(count))
    text, file = f"def f(v0, n):\n{body}    return v{count}\n", f"<generated {next(_files)}>"
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    scope = {"tf": tf}
    exec(compile(text, file, "exec"), scope)
    return first_call(scope["f"])


@job(200)
def lines_of_ops(lines):
    return generated(lines, "    v{j} = tf.sin(v{i}) + 1\n")


@job(200)
def lines_of_branches(lines):
    return generated(lines, "    v{j} = v{i}\n    if v{i} > {i}:\n        v{j} = v{i} / 2\n")


@job(200)
def lines_of_loops(lines):
    return generated(lines, "    v{j} = v{i}\n    for _ in tf.range(n):\n        v{j} += 1\n")


@job(300)
def carried_dict(entries):
    def f(x, n):
        state = {key: x + key for key in range(entries)}
        for _ in tf.range(n):
            state = {key: value + 1 for key, value in state.items()}
        return state

    return first_call(f)


@job(300)
def carried_dict_changed_in_place(entries):
    def f(x, n):
        state = {key: x + key for key in range(entries)}
        for _ in tf.range(n):
            for key in state:
                state[key] += 1
        return state

    return first_call(f)


@job(1000)
def traces_of_one_function(count):
    function = tf.function(lambda k: tf.constant(k))
    return lambda: [function.get_concrete_function(k) for k in range(count)]


@job(200)
def gradient_of_unrolled_rows(count):
    @tf.function
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = tf.add_n([x[i] * x[i] for i in range(count)])
        return tape.gradient(total, x)

    rows = tf.ones([count, 64])
    return lambda: gradient(rows)


@job(300)
def slice_assignments(count):
    variable, row = tf.Variable(tf.zeros([count, 64])), tf.ones([64])
    return lambda: [variable[i].assign(row) for i in range(count)]


@job(100)
def late_restores(count):
    old, new, optimizer = tf.Module(), tf.Module(), tf.optimizers.Adam()
    old.weights, new.weights = [tf.Variable(1.0) for _ in range(count)], []
    optimizer.apply_gradients([(ONE, each) for each in old.weights])
    folder = tempfile.TemporaryDirectory()
    path = tf.train.Checkpoint(model=old, optimizer=optimizer).write(f"{folder.name}/state")
    checkpoint = tf.train.Checkpoint(model=new, optimizer=tf.optimizers.Adam())

    def restore():
        with folder:
            checkpoint.read(path).expect_partial()
            for _ in range(count):
                new.weights.append(tf.Variable(0.0))

    return restore


def seconds(function, size):
    """The least processor time of three runs."""
    times = []
    for _ in range(3):
        run = function(size)
        gc.collect()
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


def ratios():
    lines = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Those about retracing.
        for function, size in JOBS.items():
            small, large = seconds(function, size), seconds(function, 10 * size)
            figures = figure(small, 1e3), figure(large, 1e3), figure(large / small)
            lines.append([f"`{function.__name__}`", f"{size:,}", *figures])
    return table(["Job", "Size", "ms", "ms at 10 times the size", "Ratio"], lines)
