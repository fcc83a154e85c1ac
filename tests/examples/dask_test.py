"""The Dask examples, and what Dask does with tracefn's objects: cloudpickle and tokens."""

import copy
import linecache
import pickle

import cloudpickle
import dask_inference
import dask_training
import numpy as np
import pytest
from dask.base import tokenize

import tracefn as tf

# Only this process has its source, as with a notebook's cell.
CELL = '''
import functools
import tracefn as tf
from tracefn import math as imported

scale = tf.Variable(3)

def halve(n):
    return n // 2 if n % 2 == 0 else n

@tf.function
def collatz(n, odd=1, *, depth=1):
    """Counts steps."""
    if depth:
        return collatz(n, depth=0)
    steps = 0
    while imported.abs(n) > 1:
        n = scale * n + odd if n % 2 == 1 else halve(n)
        steps += 1
    return steps

collatz.tag = scale

class Layer(tf.Module):
    def __call__(self, x):
        return self.__twice(x) if x > 0 else x

    def __twice(self, x):
        return x * 2 if x > 1 else x

class Net(tf.Module):
    def __init__(self):
        self.layer = Layer()

    @tf.function
    def __call__(self, x):
        for _ in tf.range(x):
            x = self.layer(x)
        return x

def closure(limit):
    return dict(unused=lambda x: x,
        used=tf.function(lambda x: (x if x < limit
                                    else limit)), other=lambda x: -x)["used"]

def logged(function):
    return functools.wraps(function)(lambda *args: function(*args))

@logged
@tf.function
def outer(x):
    return x + 1 if x > 0 else x

def plain(x, by=2):
    return traced(x) if by == 0 else x * by

traced = tf.function(plain)

@tf.function
@tf.custom_gradient
def custom(x):
    return (x if x > 0 else -x), lambda dy: dy

@tf.function
def calls_back(x):
    return tf.numpy_function(lambda y: y + 1, [x], tf.int32)
'''


@pytest.fixture(scope="module")
def client():
    with dask_inference.connect() as client:
        yield client


@pytest.fixture(scope="module")
def cell():
    import __main__

    linecache.cache["<cell>"] = len(CELL), None, CELL.splitlines(True), "<cell>"
    exec(compile(CELL, "<cell>", "exec"), vars(__main__))
    return __main__


def test_inference_matches_one_process(client):
    network = dask_inference.Network()
    rows = np.random.default_rng(0).normal(size=(1001, 16)).astype(np.float32)
    chances = dask_inference.predict_all(client, network, np.array_split(rows, 6))
    np.testing.assert_allclose(chances, dask_inference.predict(rows, network), atol=1e-6)


def test_training_matches_one_process(client):
    x, y = dask_training.make_data(500)
    shards = list(zip(np.split(x, [100, 150]), np.split(y, [100, 150]), strict=True))
    model, alone = dask_training.Regression(), dask_training.Regression()
    losses = dask_training.train(client, model, shards, steps=15)

    optimizer, expected = tf.optimizers.Adam(0.03), []
    for _ in losses:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((tf.tanh(x @ alone.hidden) @ alone.output - y) ** 2)
        optimizer.apply(tape.gradient(loss, alone.variables), alone.variables)
        expected.append(float(loss))
    assert losses[-1] < losses[0] / 5
    np.testing.assert_allclose(losses, expected, rtol=1e-4)
    for ours, theirs in zip(model.variables, alone.variables, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_model_that_is_scattered_is_traced_once_in_each_worker(client):
    def count(size, network):
        network(tf.ones([size, 16]))
        return network.__call__.experimental_get_tracing_count()

    [remote] = client.scatter([dask_inference.Network()], broadcast=True, hash=False)
    assert set(client.gather(client.map(count, range(8), network=remote))) == {1}
    assert len(client.scheduler_info()["workers"]) == 2


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("collatz", 7),
        ("Net()", 24),
        ("Net().__call__", 24),
        ("closure(tf.constant(2))", 2),
        ("outer", 4),
        ("tf.function(functools.partial(halve))", 3),
        ("custom", 3),
        ("calls_back", 4),
        ("collatz.get_concrete_function(tf.TensorSpec([], tf.int32))", 7),
    ],
)
def test_code_that_the_workers_lack(client, cell, function, expected):
    function = eval(function, vars(cell))
    assert int(client.submit(lambda f: f(tf.constant(3)), function).result()) == expected


def test_a_function_that_was_sent_can_be_sent_on(client, cell):
    there = client.submit(copy.copy, cell.collatz, workers=0)
    data = client.submit(cloudpickle.dumps, there, workers=0).result()
    assert int(client.submit(lambda: pickle.loads(data)(tf.constant(3)), workers=1).result()) == 7


def test_cloudpickle_sends_code_where_pickle_sends_a_name(cell):
    assert pickle.loads(pickle.dumps(cell.collatz)) is cell.collatz
    sent, scale = pickle.loads(cloudpickle.dumps((cell.collatz, cell.scale)))
    assert (sent.__qualname__, sent.__doc__) == ("collatz", "Counts steps.")
    assert sent.tag is scale is not cell.scale
    scale.assign(1)
    assert [int(each(tf.constant(3))) for each in (sent, cell.collatz)] == [3, 7]
    # Here the tf.function is made before the function in it has its defaults.
    assert int(pickle.loads(cloudpickle.dumps(cell.plain))(tf.constant(3), 0)) == 6
    method = dask_inference.Network.__call__
    assert pickle.loads(cloudpickle.dumps(method)) is method


def test_a_worker_raises_the_same_error(client):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[2\].*\[3\]") as caught:
        client.submit(tf.function(tf.add), tf.ones([2]), tf.ones([3])).result()
    assert isinstance(caught.value, ValueError)


def test_tokens_follow_the_values(cell, tmp_path):
    network = dask_inference.Network()
    tf.saved_model.save(network, tmp_path)
    loaded, optimizer = tf.saved_model.load(tmp_path), tf.optimizers.Adam()
    optimizer.apply(network.variables, network.variables)
    stateful = [network, network.__call__, network.__call__.get_concrete_function(), optimizer]
    stateful += [network.hidden, loaded]
    others = [tf.ones([2]), tf.ones([2], tf.int32), tf.ones([2000]), tf.zeros([2000]), tf.int8]
    others += [tf.constant("a"), tf.TensorSpec([2]), cell.collatz, cell.Net(), cell.closure(1)]

    def tokens(values):
        return [tokenize(each, ensure_deterministic=True) for each in values]

    before = tokens(stateful + others)
    for function in (network, loaded):
        function(tf.ones([1, 16]))
    assert tokens(stateful + others) == before and len(set(before)) == len(before)
    assert tokens([tf.ones([2]), dask_inference.Network()]) == tokens(
        [tf.constant([1.0, 1.0]), dask_inference.Network()]
    )
    for model in (network, loaded):
        model.hidden.assign(tf.zeros([16, 64]))
    assert not set(tokens(stateful)) & set(before)
