"""Loops that stay on the device, and what they leave behind when they fail."""

import threading

import numpy as np
import pytest

import tracefn as tf


def run(body, *arguments):
    """The traced result as an array, and the explanation of its steps."""
    arguments = [tf.constant(argument) for argument in arguments]
    concrete = tf.function(body).get_concrete_function(*arguments)
    return concrete(*arguments).numpy(), concrete.explain()


def test_a_loop_that_writes_variables_runs_in_bursts():
    total, odd = tf.Variable(0, dtype=tf.int64), tf.Variable(0)

    def count(n):
        for i in tf.range(n):
            total.assign_add(tf.cast(i, tf.int64))
            if i % 2 == 1:
                odd.assign_add(1)
        return odd + 0

    result, steps = run(count, 100_001)
    assert "in bursts" in steps and "on the host:" not in steps
    assert (result, total.numpy()) == (50_000, 100_000 * 100_001 // 2)
    assert run(count, 0)[0] == 50_000


@pytest.mark.parametrize("bad", [0, 1, 256, 257, 700])
def test_a_failed_burst_keeps_just_the_writes_before_the_failure(bad):
    before, after = tf.Variable(0), tf.Variable(0.0)
    indices = np.zeros(1000, np.int32)
    indices[bad] = 9

    @tf.function
    def walk(table, indices):
        for index in indices:
            before.assign_add(1)
            after.assign_add(tf.gather(table, index))

    for calls in (1, 2):
        with pytest.raises(tf.errors.InvalidArgumentError, match="9"):
            walk(tf.ones(3), indices)
        assert (before.numpy(), after.numpy()) == (calls * (bad + 1), calls * bad)
    walk(tf.ones(10), indices)
    assert before.numpy() == 2 * (bad + 1) + 1000


def test_a_burst_leaves_snapshots_and_aliases_right():
    v = tf.Variable([1.0, 2.0])

    @tf.function
    def double(a, b):
        old = a.read_value()
        for _ in tf.range(3):
            a.assign_add(b)
        return old

    assert double(v, v).numpy().tolist() == [1, 2]
    assert v.numpy().tolist() == [8, 16]


def test_another_thread_can_watch_and_stop_a_loop():
    turns, going = tf.Variable(0, dtype=tf.int64), tf.Variable(True)

    @tf.function
    def spin():
        while going:
            turns.assign_add(1)

    thread = threading.Thread(target=spin.get_concrete_function(), daemon=True)
    thread.start()
    while turns.numpy() == 0 and thread.is_alive():
        thread.join(0.001)
    going.assign(False)
    thread.join(60)
    assert not thread.is_alive() and turns.numpy() > 0


def test_inner_loops_that_write_have_bursts_of_their_own():
    v = tf.Variable(0)

    def nested(n):
        for i in tf.range(n):
            for _ in tf.range(i):
                v.assign_add(1)
        return v + 0

    result, steps = run(nested, 20)
    assert result == 190 and "in bursts" in steps


@pytest.mark.parametrize("writes", [False, True])
def test_loops_draw_the_numbers_of_eager_code(writes):
    v = tf.Variable(0.0)

    def walk(n):
        x = tf.random.normal([3])
        for i in tf.range(n):
            x += tf.random.uniform([3], seed=5)
            if i % 3 == 0:
                for _ in tf.range(2):
                    x *= tf.random.uniform([])
            if writes:
                v.assign_add(x[0])
        return x + tf.random.uniform([3])

    tf.random.set_seed(1)
    want = walk(tf.constant(7)).numpy(), tf.random.uniform([2]).numpy()
    tf.random.set_seed(1)
    got, steps = run(walk, 7)
    np.testing.assert_allclose(got, want[0], rtol=1e-5)
    np.testing.assert_array_equal(tf.random.uniform([2]), want[1])
    assert "on the host:" not in steps and ("in bursts" in steps) == writes


def test_threads_that_draw_in_loops_get_different_numbers():
    @tf.function
    def draws():
        out = tf.TensorArray(tf.float64, size=5000)
        for i in tf.range(5000):
            out = out.write(i, tf.random.uniform([], dtype=tf.float64))
        return out.stack()

    results = [draws().numpy()]
    threads = [threading.Thread(target=lambda: results.append(draws().numpy())) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(np.unique(results)) == 5 * 5000


@pytest.mark.parametrize(("start", "stop"), [(0, 38), (0, 44), (-6, 9)])
def test_windows_stay_in_the_loop_and_are_clamped_at_the_edges(start, stop):
    x = np.arange(80.0).reshape(40, 2)

    def windows(x, start, stop):
        total = tf.constant(0.0, tf.float64)
        for i in tf.range(start, stop):
            total += tf.reduce_sum(x[i : i + 3, 1]) + 1000 * tf.cast(tf.size(x[i : i + 2]), x.dtype)
        return total

    result, steps = run(windows, x, start, stop)
    assert result == sum(
        x[i : i + 3, 1].sum() + 1000 * x[i : i + 2].size for i in range(start, stop)
    )
    assert "in bursts" in steps


def test_a_window_whose_size_only_seemed_fixed():
    x = np.arange(30)

    def windows(x):
        total = tf.constant(0, tf.int64)
        for i in tf.range(20):
            total += tf.reduce_sum(x[i : i + 2 + i // 10])
        return total

    assert run(windows, x)[0] == sum(x[i : i + 2 + i // 10].sum() for i in range(20))


def test_a_slice_on_the_host_is_not_compiled_for_each_start():
    def windows(x):
        total = 0.0
        for i in tf.range(9):
            total += tf.reduce_sum(x[i : i + 2])
            tf.numpy_function(lambda: None, [], [])
        return total

    result, steps = run(windows, np.arange(10, dtype=np.float32))
    assert result == 81 and "versions" not in steps


@pytest.mark.parametrize("x", [np.arange(24).reshape(4, 6), np.array([[b"a", b"bc", b"d"]] * 4)])
def test_run_time_bounds_slice_as_in_numpy(x):
    cut = tf.function(lambda x, a, b, c: x[1, a:b:c])
    for bounds in [(0, 2, 1), (-9, 9, 2), (4, 0, -2), (2, 1, 1), (-1, -9, -1)]:
        want = x[1, slice(*bounds)].tolist()
        assert cut(x, *map(tf.constant, bounds)).numpy().tolist() == want
        assert tf.constant(x)[1, slice(*bounds)].numpy().tolist() == want


def test_a_shape_in_a_loop_may_follow_from_an_argument():
    def grow(x, n):
        for _ in tf.range(4):
            x += tf.reduce_sum(tf.ones([n + 1, 2]))
        return x

    for n in (2, 5):
        result, steps = run(grow, 0.0, n)
        assert result == 8 * (n + 1) and "on the host:" not in steps


def test_lists_are_stacked_and_unstacked_inside_a_loop():
    def repeat(x):
        for _ in tf.range(3):
            rows = tf.TensorArray(x.dtype, size=4).unstack(x)
            x = tf.scan(lambda total, row: total + row, rows.write(0, x[3]).stack())
        return x

    want = x = np.arange(8.0).reshape(4, 2)
    for _ in range(3):
        want = np.cumsum(np.concatenate([want[3:], want[1:]]), 0)
    result, steps = run(repeat, x)
    np.testing.assert_array_equal(result, want)
    assert "on the host:" not in steps


def test_a_step_that_can_fail_updates_in_place_only_after_its_checks():
    weights, moments = tf.Variable(tf.ones([200, 100])), tf.Variable(tf.zeros([200, 100]))

    @tf.function
    def step(ids, scale):
        rows = tf.gather(weights, ids // scale)
        moments.assign_add(weights)
        weights.assign(weights * 2)
        return tf.reduce_sum(rows)

    good, one = tf.constant([0, 199]), tf.constant(1)
    snapshot = weights.read_value()
    assert [step(good, one).numpy() for _ in range(2)] == [200, 400]
    assert "updated in place" in step.get_concrete_function(good, one).explain()
    for ids, scale, message in [([0, 200], 1, "200"), ([0, 1], 0, "zero")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            step(tf.constant(ids), tf.constant(scale))
    assert [np.unique(v).tolist() for v in (snapshot, weights, moments)] == [[1], [4], [3]]


@pytest.mark.parametrize("size", [1, 5])
def test_a_loop_with_a_break_is_compiled_though_its_state_has_unknown_sizes(size):
    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def double(x):
        state, total = {"pair": (x, -x)}, 0.0
        for _ in tf.range(10):
            total += tf.reduce_mean(state["pair"][0] - state["pair"][1])
            if total > 20:
                break
            state = {"pair": tuple(2 * part for part in state["pair"])}
        return total

    x = tf.ones([size, 2])
    assert double(x) == 30
    assert "on the host:" not in double.get_concrete_function().explain()
    with tf.GradientTape() as tape:
        tape.watch(x)
        total = double(x)
    np.testing.assert_allclose(tape.gradient(total, x), np.full([size, 2], 15 / size))


def test_an_assertion_stays_in_the_loop_until_it_fails():
    passed = tf.Variable(0)

    def check(limit):
        for i in tf.range(300):
            tf.debugging.assert_less(i, limit, "too far")
            passed.assign_add(1)
        return passed + 0

    result, steps = run(check, 300)
    assert result == 300 and "on the host:" not in steps
    with pytest.raises(tf.errors.InvalidArgumentError, match="too far"):
        run(check, 280)
    assert passed.numpy() == 580


@pytest.mark.parametrize("writes", [False, True])
def test_a_gradient_keeps_a_weight_once_unless_the_loop_writes_it(writes):
    start = np.linspace(-1, 1, 25).reshape(5, 5)
    weights = tf.Variable(start)
    layer = tf.function(lambda h: tf.tanh(h @ weights))

    def curvature(h, steps):
        weights.assign(start)
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                for _ in tf.range(steps):
                    h = layer(h @ weights)
                    if writes:
                        weights.assign(weights * 0.5)
            weights.assign(weights + 1)
            slope = inner.gradient(h, weights)
            size = tf.reduce_sum(slope * slope)
        return tf.stack([slope, outer.gradient(size, weights)])

    result, steps = run(curvature, np.ones((1, 5)), 3)
    np.testing.assert_allclose(result, curvature(tf.ones((1, 5), tf.float64), 3), atol=1e-9)
    assert ("list_set float64[5, 5]" in steps) == writes
