"""Running out of memory, long runs, and memory that NumPy shares."""

import gc
import itertools
import resource

import numpy as np
import pytest
from running import in_own_process, run_python

import tracefn as tf

Exhausted = tf.errors.ResourceExhaustedError


def pages(field):
    with open("/proc/self/statm") as file:
        return int(file.read().split()[field]) * resource.getpagesize()


def grow_a_list(n):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for i in tf.range(n):
        rows = rows.write(i, tf.fill([n], 1.0))
    return rows.stack()


def grow_a_string(n):
    text = tf.constant("x")
    for _ in tf.range(n):
        text += text
    return text


def large_inside(n):
    column = tf.ones([n, 1])
    square = tf.matmul(column, column, transpose_b=True)
    return tf.reduce_sum(tf.sort(square))


def check_recovers(works, n):
    """Each of `works` fails for the size `n`, and then gives what it gave before for the size 3."""
    for work in works:
        for function in (work, tf.function(work)):
            wanted = function(tf.constant(3)).numpy()
            with pytest.raises(Exhausted, match="memory"):
                function(tf.constant(n))
            np.testing.assert_array_equal(function(tf.constant(3)).numpy(), wanted)


ARRAYS = [
    lambda n: tf.zeros([n, n]),
    lambda n: tf.tile(tf.constant([["a"]]), [n, n]),
    lambda n: tf.range(n)[:, None] + tf.range(n),
    lambda n: tf.random.stateless_normal([n, n], [1, 2]),
    lambda n: tf.TensorArray(tf.float32, n).write(0, tf.ones([n])).stack(),
    large_inside,
]


@in_own_process
def test_more_than_the_machine_has():
    check_recovers(ARRAYS, 1 << 21)
    size = 1 << 21
    for value in (np.broadcast_to(1.0, [size, size]), range(size * size), [[0] * size] * size):
        with pytest.raises(Exhausted):
            tf.constant(value)


@in_own_process(TRACEFN_MEMORY_LIMIT="32M")
def test_more_than_the_limit():
    check_recovers([*ARRAYS, grow_a_list, grow_a_string], 1 << 14)
    with pytest.raises(Exhausted, match="TRACEFN_MEMORY_LIMIT is 33554432"):
        held = []
        for _ in range(9):
            held.append(tf.ones([1 << 20]))
    assert len(held) == 7
    held.clear()
    assert tf.ones([7 << 20])[-1].numpy() == 1


@in_own_process
def test_more_than_the_system_grants():
    tf.matmul(tf.ones([500, 500]), tf.ones([500, 500]))
    resource.setrlimit(resource.RLIMIT_AS, (pages(0) + (100 << 20), resource.RLIM_INFINITY))
    check_recovers([*ARRAYS, grow_a_list, grow_a_string], 1 << 14)


@in_own_process(TRACEFN_MEMORY_LIMIT="32M")
def test_a_variable_is_whole_after_a_call_runs_out():
    v = tf.Variable(tf.ones([5 << 20]))
    step = tf.function(lambda: v.assign_add(tf.ones_like(v))[0])
    snapshot = v.read_value()
    with pytest.raises(Exhausted):
        step()
    del snapshot
    assert step().numpy() == tf.reduce_min(v).numpy() == 2


def test_a_malformed_limit_is_reported():
    code = "import pytest, tracefn as tf; print(pytest.raises(Exception, lambda: tf.ones(2) + 1).value)"
    assert 'TRACEFN_MEMORY_LIMIT is "2 GB"' in run_python(code, TRACEFN_MEMORY_LIMIT="2 GB")


def calls():
    v = tf.Variable(0.0)
    f, x = tf.function(lambda x: (v.assign_add(1.0), x * 2)), tf.ones([8])
    return lambda _: f(x)


def shapes():
    w = tf.Variable(tf.ones([4, 4]))
    spec = tf.TensorSpec([None] * 6 + [4])
    f = tf.function(lambda x: tf.nn.softmax(x @ w), input_signature=[spec])
    sizes = itertools.product(range(1, 6), repeat=6)
    ordered = sorted(sizes, key=lambda size: hash((size, 1)))
    return lambda turn: f(tf.ones([*ordered[turn], 4])) + 1


def functions():
    def make(turn):
        w = tf.Variable(tf.fill([16, 16], float(turn)))

        @tf.function
        def f(x):
            if x[0, 0] > 0:
                x = x @ w + turn
            return tf.py_function(lambda x: x + w, [x], tf.float32)

        f(tf.ones([16, 16]))

    return make


def callbacks():
    @tf.function
    def f(x):
        y = tf.py_function(lambda x: x * 2, [x], tf.TensorSpec([8]))
        return tf.numpy_function(np.sqrt, [y], tf.float32)

    return lambda _: f(tf.ones([8]))


def gradients():
    w = tf.Variable(tf.ones([8]))
    f = tf.function(lambda: tf.py_function(lambda x: x * w, [w * 2], tf.TensorSpec([8])))

    def step(_):
        with tf.GradientTape() as tape:
            y = f()
        tape.gradient(y, w)

    return step


def failures():
    f = tf.function(lambda x: tf.py_function(lambda x: [x][1], [x], tf.float32))
    return lambda _: pytest.raises(IndexError, f, tf.ones([8]))


@pytest.mark.parametrize(
    ("make", "count"),
    [
        ("calls", 1_000_000),
        ("shapes", 10_000),
        ("functions", 10_000),
        ("callbacks", 50_000),  # Of two each.
        ("gradients", 10_000),
        ("failures", 10_000),
    ],
)
@in_own_process(TRACEFN_NUM_THREADS="1")
def test_memory_is_flat(make, count):
    step, turns = globals()[make](), itertools.count()

    def resident_after(count):
        for turn in itertools.islice(turns, count):
            step(turn)
        gc.collect()
        return pages(1)

    before = resident_after(2000)  # The caches fill.
    growth = resident_after(count) - before
    # A cache that turns over moves this by up to 2 MiB, while the heap in use stays the same.
    assert growth < 4 << 20, growth


@pytest.mark.parametrize("size", [2, 200])  # Small and large arrays take different ways.
@pytest.mark.parametrize(
    "make",
    [
        tf.constant,
        tf.convert_to_tensor,
        tf.identity,
        tf.Variable,
        lambda a: tf.reshape(a, a.shape),
        lambda a: tf.Variable(a * 0).assign(a),
        lambda a: tf.function(lambda x: x)(a),
        lambda a: tf.function(lambda: a)(),
        lambda a: tf.numpy_function(lambda: a, [], tf.float32),
        lambda a: tf.function(lambda: tf.py_function(lambda: a, [], tf.float32))(),
    ],
)
def test_writing_to_an_array_changes_no_tensor_and_no_packed_weight(make, size):
    array = np.ones([size, size], np.float32)
    weight, x = make(array), tf.ones([8, size])
    product = tf.function(lambda x: x @ weight)
    product(x)
    array[:] = 7
    views = [weight.numpy(), np.asarray(weight), np.array(weight)]
    tf.numpy_function(views.append, [weight], [])
    for view in views:
        if view.flags.writeable:
            view[:] = 9
        else:
            with pytest.raises(ValueError):
                view.flags.writeable = True
    np.testing.assert_array_equal(weight.numpy(), 1)
    np.testing.assert_array_equal(product(x), size)
    np.testing.assert_array_equal(product(x[:3]), size)


def test_a_captured_array_is_read_once_and_an_argument_on_each_call():
    array, x = np.ones([200, 200], np.float32), tf.ones([8, 200])
    captures, takes = tf.function(lambda x: x @ array), tf.function(tf.matmul)
    captures.get_concrete_function(x)
    takes(x, array)
    array[:] = 2
    np.testing.assert_array_equal(captures(x), 200)
    np.testing.assert_array_equal(takes(x, array), 400)


def test_an_update_in_place_changes_no_array():
    v = tf.Variable(tf.ones([200, 200]))
    views = v.numpy(), np.asarray(v), np.asarray(v.read_value())
    v.assign_add(tf.ones_like(v)).scatter_nd_add([[0, 0]], [1.0])
    np.testing.assert_array_equal(views, 1)
