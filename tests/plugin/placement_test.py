"""Python programs on a device that has memory of its own: the example plugin's."""

import re

import numpy as np
import pytest

import tracefn as tf

DEVICE = "/device:EXAMPLE:0"
FULL_NAME = "/job:localhost/replica:0/task:0" + DEVICE


@pytest.fixture(autouse=True, scope="module")
def plugin():
    assert [d.name for d in tf.load_plugin("plugins/example/libtracefn_example.so")] == [DEVICE]


@pytest.fixture(params=[lambda f: f, tf.function], ids=["eager", "traced"])
def mode(request):
    return request.param


def test_a_callback_s_tensors_stay_on_the_device(mode):
    seen = []

    def body(t):
        square = t * t
        seen.extend([t.device, square.device])
        return square

    f = mode(lambda x: tf.py_function(body, [x + x], tf.float32))
    with tf.device(DEVICE):
        y = f(tf.constant([1.0, 2.0]))
    assert [*seen, y.device] == [FULL_NAME] * 3
    np.testing.assert_array_equal(y, [4, 16])


def test_a_scope_inside_a_function_places_its_callback(mode):
    seen = []

    def body(t):
        seen.append((t * t).device)
        return t * t

    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            with tf.device(DEVICE):
                y = tf.py_function(body, [x + x], tf.float32)
        return tape.gradient(y, x)

    np.testing.assert_array_equal(mode(f)(tf.constant([1.0, 2.0])), [8, 16])
    assert seen == [FULL_NAME]


def test_numpy_function_gets_host_arrays(mode):
    f = mode(lambda x: tf.numpy_function(np.cumsum, [x + x], tf.float32))
    with tf.device(DEVICE):
        np.testing.assert_array_equal(f(tf.constant([1.0, 2.0])), [2, 6])


def test_a_loop_with_a_variable_and_fallback_gives_the_cpu_s_result():
    def run(device):
        w = tf.Variable([0.5, -0.25])

        @tf.function
        def step(x):
            with tf.GradientTape() as tape:
                for _ in tf.range(3):
                    x = tf.sin(x * w) + x
            w.assign_sub(tape.gradient(x, w))
            return x

        with tf.device(device):
            return [step(tf.constant([1.0, 2.0])) for _ in range(2)] + [w.numpy()]

    np.testing.assert_allclose(run(DEVICE), run("/CPU:0"), rtol=1e-5)


def test_what_the_plugin_refuses_runs_on_the_cpu_backend(mode):
    x = tf.constant([1.0, 2.0])
    with tf.device(DEVICE), tf.profiler.experimental.Profile() as profile:
        y = mode(lambda x: tf.sin(x * x) + x)(x)
    np.testing.assert_allclose(y, np.sin([1, 4]) + x.numpy(), rtol=1e-6)
    assert [each.device for each in profile.events() if "sin" in each.name] == ["/device:CPU:0"]
    assert not any("REFERENCE" in (each.device or "") for each in profile.events())


def test_explain_says_what_falls_back_and_why():
    with tf.device(DEVICE):
        f = tf.function(lambda x: tf.nn.softmax(x * x))
        text = f.get_concrete_function(tf.ones([3])).explain()
    assert f"on {DEVICE}" in text and "on /device:CPU:0" in text
    assert re.search(r"exp \(.*placement_test.py.*\) falls back: only add, sub", text)
    assert "reference kernels" not in text


@pytest.mark.parametrize(
    ("shape", "last_row", "claimed"),
    [((16, 20000), False, True), ((16, 20000), True, False), ((64, 512), False, False)],
)
def test_the_cpu_claims_the_softmax_of_many_long_rows(shape, last_row, claimed):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    rows = slice(-1, None) if last_row else slice(None)
    f = tf.function(lambda x: tf.nn.softmax(x * 0.5)[rows])
    with tf.device("/CPU:0"):
        y, text = f(x), f.get_concrete_function(x).explain()
    e = np.exp(x[rows].astype(np.float64) * 0.5)
    np.testing.assert_allclose(y, e / e.sum(-1, keepdims=True), rtol=2e-6)
    assert ("softmax float32[16, 20000]" in text) == claimed
    assert ("reduce_max" in text) != claimed
