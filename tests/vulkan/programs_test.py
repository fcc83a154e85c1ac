"""Programs on /GPU:0, in strict placement and with validation on."""

import contextlib
import os

import numpy as np
import pytest

import tracefn as tf
from tests.benchmarks import workloads
from tests.vulkan import lavapipe

os.environ.update(lavapipe.SETTINGS, TRACEFN_STRICT_PLACEMENT="1")
GPU = "/GPU:0"


@contextlib.contextmanager
def counted():
    """Runs the block on the GPU, and then fills the dictionary with what it added to each counter."""
    added = {}
    before = tf.config.experimental.get_device_counters(GPU)
    with tf.device(GPU):
        yield added
    for name, value in tf.config.experimental.get_device_counters(GPU).items():
        added[name] = value - before[name]


def results(name, device, calls):
    with tf.device(device):
        body, arguments = getattr(workloads, name)(tf)
        function = tf.function(body)
        return [function(*arguments).numpy() for _ in range(calls)]


@pytest.mark.parametrize(
    "name",
    "elementwise_chain norm_softmax mlp matmul mobilenet resnet_blocks transformer mlp_train "
    "cnn_train oscillators_rk4 lstm tiny_call host_callback".split(),
)
def test_a_workload_gives_the_cpus_results(name):
    calls = 3 if name.endswith("_train") else 1
    with counted() as added:
        got = results(name, GPU, calls)
    assert added["dispatches"] > 0
    want = results(name, "/CPU:0", calls)
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4 * np.abs(want).max())
    if calls > 1:  # The updates are too small for that to see them.
        np.testing.assert_allclose(np.diff(got), np.diff(want), rtol=0.02)


@pytest.mark.parametrize("name", ["mobilenet", "transformer", "mlp_train", "elementwise_chain"])
def test_a_steady_call_is_one_submit_and_moves_only_inputs_and_results(name):
    body, arguments = getattr(workloads, name)(tf)
    function = tf.function(body)
    for _ in range(3):
        with counted() as added:
            result = function(*arguments).numpy()
    assert added["submits"] == added["waits"] == 1
    for none in ["allocations", "pipelines", "recordings", "bytes_copied", "bytes_in_use"]:
        assert added[none] == 0, none
    assert added["bytes_uploaded"] == sum(each.numpy().nbytes for each in arguments)
    assert added["bytes_downloaded"] == result.nbytes
    assert (added["dispatches"] == 1) == (name == "elementwise_chain")


@pytest.mark.parametrize(("name", "iterations"), [("oscillators_rk4", 1000), ("lstm", 200)])
def test_a_counted_loop_is_queued_without_waiting(name, iterations):
    body, arguments = getattr(workloads, name)(tf)
    function = tf.function(body)
    with counted() as added:
        function(*arguments).numpy()
    assert added["dispatches"] >= iterations
    assert added["waits"] <= 1
    assert added["submits"] <= iterations / 25


def test_a_loop_that_writes_a_variable_uploads_its_data_once():
    total = tf.Variable(tf.zeros([32]))

    @tf.function
    def f(rows):
        for row in rows:
            total.assign_add(row)

    rows = np.ones([400, 32], np.float32)
    with counted() as added:
        f(rows)
    assert total.numpy().tolist() == [400] * 32
    assert rows.nbytes <= added["bytes_uploaded"] < 1.5 * rows.nbytes


def test_a_limit_that_the_device_computes_is_read_once():
    @tf.function
    def f(x):
        i, limit = 0, tf.cast(tf.reduce_sum(x), tf.int32)
        while i < limit:
            x, i = x + 1.0, i + 1
        return x

    with counted() as added:
        assert f(tf.constant([20.0, 30.0])).numpy().tolist() == [70, 80]
    assert added["waits"] == 2


def test_branches_and_loops_follow_the_data():
    @tf.function
    def f(x):
        seen = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        while tf.reduce_sum(x) > 1:
            x = x / 4 if x[0] > 10 else x / 2
            seen = seen.write(seen.size(), x)
        return seen.stack()

    x = tf.constant([64.0, 3.0])
    with counted() as added:
        got = f(x).numpy()
    assert added["dispatches"] > 0
    np.testing.assert_array_equal(got, f(x))


def test_results_and_variables_stay_on_the_device_until_they_are_read():
    v = tf.Variable(np.ones([64, 64], np.float32))
    with tf.device(GPU):
        v.assign_add(v @ v)
    with counted() as added:
        with tf.GradientTape() as tape:
            y = tf.reduce_sum(tf.square(v) + v)
        v.assign_sub(tape.gradient(y, v))
    assert added["bytes_downloaded"] == added["waits"] == 0
    assert added["bytes_uploaded"] < 64
    np.testing.assert_array_equal(v.numpy(), np.full([64, 64], -66))


def test_commands_are_replayed_on_other_buffers():
    f = tf.function(lambda x: tf.nn.softmax(x @ x))
    inputs = [np.eye(16, dtype=np.float32) * n for n in range(6)]
    with tf.device(GPU):
        f(inputs[0]).numpy()
    kept = []
    with counted() as added:
        for x in inputs:
            kept.append(f(x))
            kept[-1].numpy()
    assert added["recordings"] == 0 < added["descriptor_writes"]
    np.testing.assert_allclose([y.numpy() for y in kept], [f(x).numpy() for x in inputs], 1e-5)


def test_one_pipeline_serves_many_sizes():
    f = tf.function(lambda x: tf.cos(x) * 3.5, input_signature=[tf.TensorSpec([None])])
    with counted() as added:
        for size in range(2, 12):
            np.testing.assert_array_equal(f(np.zeros(size, np.float32)), np.full(size, 3.5))
    assert added["pipelines"] == 1


def test_a_function_mixes_devices_and_callbacks():
    @tf.function
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * x
            with tf.device("/CPU:0"):
                y = y + x
            y = tf.py_function(lambda t: t * 3.0, [y], tf.float32) * x
        return tape.gradient(y, x)

    with counted() as added:
        assert f(tf.constant([1.0, 2.0])).numpy().tolist() == [15, 48]
    assert added["dispatches"] > 0


def test_random_bits_are_the_cpus():
    def draw(device):
        tf.random.set_seed(3)
        with tf.device(device):
            return [
                tf.random.uniform([1001]).numpy(),
                tf.random.uniform([99], 0, 1 << 40, tf.int64).numpy(),
                tf.random.normal([99]).numpy(),
            ]

    with counted() as added:
        got = draw(GPU)
    assert added["dispatches"] >= 3
    want = draw("/CPU:0")
    np.testing.assert_array_equal(got[0], want[0])
    np.testing.assert_array_equal(got[1], want[1])
    np.testing.assert_allclose(got[2], want[2], atol=1e-5)


@pytest.mark.parametrize(
    "body",
    [
        lambda x, i: tf.gather(x, [0, 1, 2] * i),
        lambda x, i: tf.gather(x, tf.cast([0, -1] * i, tf.int64) * (1 << 33)),
        lambda x, i: tf.tensor_scatter_nd_add(x, [[0], [1]] * i, x[:2]),
        lambda x, i: tf.TensorArray(tf.float32, 3).write(0, x).read(i) * x,
        lambda x, i: tf.cast(x, tf.int32) // (i - 7),
    ],
)
def test_bad_data_is_reported_as_on_the_cpu(body):
    messages = []
    for device in ["/CPU:0", GPU]:
        with tf.device(device), pytest.raises(tf.errors.InvalidArgumentError) as caught:
            tf.function(body)(tf.constant([1.0, 2.0, 3.0]), tf.constant(7))
        messages.append(caught.value.message)
    assert messages[0] == messages[1]


def test_each_kernel_has_a_timestamp():
    f = tf.function(lambda x: tf.tanh(x @ x))
    with tf.device(GPU), tf.profiler.experimental.Profile() as profile:
        y = f(np.eye(32, dtype=np.float32)).numpy()
    np.testing.assert_allclose(y, np.tanh(np.eye(32)), 1e-6)
    product, tanh = (each for each in profile.events() if each.kind == "kernel")
    assert product.name.startswith("matmul") and "programs_test.py" in product.source
    assert "tanh" in tanh.name and tanh.device == "/device:GPU:0"
    assert 0 < product.duration_ns <= tanh.start_ns - product.start_ns
    assert {each.name for each in profile.events() if each.kind == "copy"} == {"upload", "download"}


def test_the_device_says_what_it_is_and_holds():
    [device] = tf.config.list_physical_devices("GPU")
    details = tf.config.experimental.get_device_details(device)
    assert "software" in details["device_name"] and details["max_buffer_bytes"] >= 1 << 27
    before = tf.config.experimental.get_memory_info(GPU)["current"]
    with tf.device(GPU):
        kept = tf.exp(np.zeros(1 << 18, np.float32))
    assert tf.config.experimental.get_memory_info(GPU)["current"] - before == kept.numpy().nbytes


def test_a_loop_trains_with_an_optimizer():
    def train(device):
        w = tf.Variable(np.zeros([4, 1], np.float32))
        optimizer = tf.optimizers.Adam(0.1)

        @tf.function
        def epoch(batches):
            for i in tf.range(40):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_mean(tf.square(batches[i] @ w - 1.0))
                optimizer.apply_gradients([(tape.gradient(loss, w), w)])

        with tf.device(device):
            epoch(np.random.default_rng(0).random([40, 8, 4], np.float32))
        return w.numpy()

    with counted() as added:
        got = train(GPU)
    assert added["dispatches"] >= 40
    np.testing.assert_allclose(got, train("/CPU:0"), rtol=1e-3)


@pytest.mark.parametrize(
    ("tile", "m", "k", "n"),
    [
        ("128x128", 2041, 37, 1021),
        ("128x64", 70001, 20, 60),
        ("64x64", 1021, 37, 509),
        ("32x32", 90, 37, 30),
        ("64x16", 20001, 36, 12),
        ("16x64", 13, 301, 8190),
    ],
)
def test_each_tile_of_the_gemm_with_ragged_edges(tile, m, k, n):
    rng = np.random.default_rng(0)
    a, b, bias = (rng.integers(-3, 4, s).astype(np.float32) for s in [(m, k), (n, k), n])
    f = tf.function(lambda a, b: tf.nn.relu(tf.matmul(a, b, transpose_b=True) + bias))
    with tf.device(GPU):
        np.testing.assert_array_equal(f(a, b), np.maximum(a @ b.T + bias, 0))
        assert f"bias + clamp in tiles of {tile}" in f.get_concrete_function(a, b).explain()


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers_stay_on_the_device(dtype):
    values = np.exp(np.arange(16).reshape(4, 4) * (0.7j - 0.05)).astype(dtype)

    def train():
        v = tf.Variable(values)

        @tf.function
        def step(z, count):
            with tf.GradientTape() as tape:
                for _ in tf.range(count):
                    z = tf.sqrt(z @ v) / tf.exp(v)
                loss = tf.reduce_sum(tf.abs(tf.math.cumprod(z[1:])))
            return v.assign_sub(tape.gradient(loss, v) * 1e-3)

        return [step(tf.constant(values), tf.constant(2)).numpy() for _ in range(2)]

    with counted() as added:
        got = train()
    assert added["dispatches"] > 0
    np.testing.assert_allclose(got, train(), 1e-3)
