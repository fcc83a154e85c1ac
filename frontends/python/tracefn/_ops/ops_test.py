import math
import subprocess
import sys

import numpy as np
import pytest

import tracefn as tf


def assert_same(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got, want, rtol=1e-5)


def both_ways(op, *arguments, **keywords):
    """The eager result, after checking that tracing gives the same."""
    eager = op(*arguments, **keywords)
    traced = tf.function(lambda *given: op(*given, **keywords), autograph=False)(*arguments)
    for ours, theirs in zip(tf.nest.flatten(eager), tf.nest.flatten(traced), strict=True):
        assert_same(ours.numpy(), theirs.numpy())
    return (
        np.array([t.numpy() for t in eager]) if isinstance(eager, (list, tuple)) else eager.numpy()
    )


X = np.array([[0.25, 0.5, 0.75], [0.625, 0.375, 0.125]], np.float32)
N = np.array([[7, 2, 5], [1, 6, 3]], np.int32)
IMAGE = np.arange(16, dtype=np.float32).reshape(1, 4, 4, 1)
SIGMOID = 1 / (1 + np.exp(-X))
SOFTMAX = np.exp(X) / np.exp(X).sum(-1, keepdims=True)
ERF = np.vectorize(math.erf)
NUMPY_NAMES = {
    "acos": "arccos", "asin": "arcsin", "asinh": "arcsinh", "atan": "arctan", "atanh": "arctanh",
    "atan2": "arctan2", "floordiv": "floor_divide", "floormod": "mod", "is_finite": "isfinite",
    "is_inf": "isinf", "is_nan": "isnan", "pow": "power",
}  # fmt: skip
UNARY = """abs acos asin asinh atan atanh ceil cos cosh exp expm1 floor is_finite is_inf is_nan log
    log1p negative reciprocal rint round sign sin sinh sqrt square tan tanh"""
BINARY = """add atan2 divide equal floordiv floormod greater greater_equal less less_equal maximum
    minimum multiply not_equal pow subtract"""


@pytest.mark.parametrize("name", UNARY.split() + BINARY.split())
def test_elementwise_ops_agree_with_numpy(name):
    operands = (X,) if name in UNARY.split() else (X, X[0])
    want = getattr(np, NUMPY_NAMES.get(name, name))(*operands)
    got = both_ways(getattr(tf.math, name), *operands)
    assert_same(got, want)


CASES = [
    (tf.math.erf, [X], {}, ERF(X)),
    (tf.math.rsqrt, [X], {}, X**-0.5),
    (tf.math.divide_no_nan, [X, 0], {}, X * 0),
    (tf.math.xlogy, [2, X], {}, 2 * np.log(X)),
    (tf.bitwise.left_shift, [N, 2], {}, N * 4),
    (tf.add_n, [[X, X, X]], {}, 3 * X),
    (tf.cast, [X * 4], {"dtype": "int32"}, [[1, 2, 3], [2, 1, 0]]),
    (tf.clip_by_value, [N, 2, 5], {}, N.clip(2, 5)),
    (tf.reduce_sum, [N], {}, 24),
    (tf.reduce_sum, [N, []], {}, N),
    (tf.reduce_max, [N], {"axis": -1, "keepdims": True}, [[7], [6]]),
    (tf.reduce_mean, [X, (0,)], {}, X.mean(0)),
    (tf.reduce_any, [N > 6, 1], {}, [True, False]),
    (tf.argmax, [N], {}, [0, 1, 0]),
    (tf.argmin, [N, 1], {}, [1, 0]),
    (tf.cumsum, [N, 1], {"exclusive": True}, [[0, 7, 9], [0, 1, 7]]),
    (tf.math.cumprod, [N], {"reverse": True}, [[7, 12, 15], [1, 6, 3]]),
    (tf.math.unsorted_segment_sum, [N, [1, 1], 2], {}, [[0, 0, 0], [8, 8, 8]]),
    (tf.matmul, [X, X], {"transpose_a": True}, X.T @ X),
    (tf.matmul, [X, X], {"adjoint_b": True}, X @ X.T),
    (tf.shape, [N], {}, [2, 3]),
    (tf.size, [N], {}, 6),
    (tf.rank, [N], {}, 2),
    (tf.fill, [[2], 7], {}, [7, 7]),
    (tf.zeros, [2], {}, [0, 0]),
    (tf.ones, [[np.int64(1), 2]], {}, [[1, 1]]),
    (tf.ones_like, [N], {"dtype": tf.bool}, N > 0),
    (tf.range, [3], {}, [0, 1, 2]),
    (tf.range, [1, 0, -0.5], {}, [1, 0.5]),
    (tf.one_hot, [[1, -1], 2], {}, [[0, 1], [0, 0]]),
    (tf.one_hot, [[1], 2, 5], {"axis": 0}, [[0], [5]]),
    (tf.reshape, [N, -1], {}, N.ravel()),
    (tf.expand_dims, [N, -1], {}, N[..., None]),
    (tf.squeeze, [IMAGE, 0], {}, IMAGE[0]),
    (tf.transpose, [N], {}, N.T),
    (tf.broadcast_to, [1, [2]], {}, [1, 1]),
    (tf.tile, [N, [1, 2]], {}, np.tile(N, [1, 2])),
    (tf.reverse, [N, [1]], {}, N[:, ::-1]),
    (tf.pad, [N[0], [[1, 0]]], {"constant_values": 9}, [9, 7, 2, 5]),
    (tf.concat, [[[1], X[0]], 0], {}, [1, *X[0]]),
    (tf.stack, [[N[0], N[1]], 1], {}, N.T),
    (tf.stack, [[1, 2.5]], {}, [1, 2.5]),
    (tf.unstack, [N], {"axis": 1}, N.T),
    (tf.split, [N, 2], {}, N[:, None]),
    (tf.split, [N, [1, -1]], {}, N[:, None]),
    (tf.slice, [N, [0, 1], [1, -1]], {}, [[2, 5]]),
    (tf.strided_slice, [N, [0, 1], [1, 3]], {}, [[2, 5]]),
    (tf.gather, [N, [2, 0]], {"axis": 1}, N[:, [2, 0]]),
    (tf.gather, [N, [2, 0]], {"batch_dims": 1}, [5, 1]),
    (tf.gather_nd, [N, [[1, 2]]], {}, [3]),
    (tf.scatter_nd, [[[1], [1]], [2, 3], [2]], {}, [0, 5]),
    (tf.tensor_scatter_nd_update, [N[0], [[1]], [0]], {}, [7, 0, 5]),
    (tf.where, [N > 5], {}, [[0, 0], [1, 1]]),
    (tf.where, [N > 5, 0, X], {}, np.where(N > 5, 0, X)),
    (tf.boolean_mask, [N, [True, False, True], 1], {}, N[:, ::2]),
    (tf.nn.relu6, [X * 20 - 6], {}, (X * 20 - 6).clip(0, 6)),
    (tf.nn.leaky_relu, [-X], {}, -0.2 * X),
    (tf.nn.gelu, [X], {}, X * (1 + ERF(X / 2**0.5)) / 2),
    (tf.nn.silu, [X], {}, X * SIGMOID),
    (tf.nn.softmax, [X], {}, SOFTMAX),
    (tf.nn.log_softmax, [X.T, 0], {}, np.log(SOFTMAX).T),
    (tf.nn.softmax_cross_entropy_with_logits, [N, X], {}, -(N * np.log(SOFTMAX)).sum(-1)),
    (tf.nn.sparse_softmax_cross_entropy_with_logits, [[0, 0], X], {}, -np.log(SOFTMAX[:, 0])),
    (tf.nn.sigmoid_cross_entropy_with_logits, [np.ones_like(X), X], {}, -np.log(SIGMOID)),
    (tf.nn.bias_add, [X, X[0]], {}, X + X[0]),
    (tf.nn.batch_normalization, [X, 1, 3, None, 4, 1], {}, (X - 1) * 2),
    (tf.nn.moments, [X, [0]], {}, [X.mean(0), X.var(0)]),
    (tf.nn.conv2d, [IMAGE, np.ones((2, 2, 1, 1), np.float32), 4, "SAME"], {}, [[[[10]]]]),
    (tf.nn.conv2d, [IMAGE, [[[[2]]]], 9, [[0, 0], [1, 0], [0, 0], [0, 0]]], {}, [[[[0]]]]),
    (tf.nn.depthwise_conv2d, [IMAGE, [[[[2]]]], [1, 1, 1, 1], "VALID"], {}, IMAGE * 2),
    (tf.nn.max_pool, [IMAGE, 2, 2, "VALID"], {}, IMAGE[:, 1::2, 1::2]),
    (tf.nn.avg_pool, [IMAGE, [4, 4], 1, "VALID"], {}, [[[[7.5]]]]),
]


@pytest.mark.parametrize(("op", "arguments", "keywords", "want"), CASES)
def test_arguments_reach_the_builder(op, arguments, keywords, want):
    got = both_ways(op, *arguments, **keywords)
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=1e-5)


def test_a_float64_range_keeps_its_digits():
    assert tf.range(0, 0.15, 0.1, tf.float64).numpy().tolist() == [0, 0.1]


def test_what_is_unsupported_is_refused():
    with pytest.raises(NotImplementedError, match="IGNORE"):
        tf.gather_nd(N, [[9]], bad_indices_policy="IGNORE")
    with pytest.raises(NotImplementedError, match="layout"):
        tf.zeros([1], layout="sharded")
    with pytest.raises(NotImplementedError, match="ThreeFry"):
        tf.random.stateless_normal([1], [1, 2], alg="threefry")


def test_print(tmp_path, capfd):
    @tf.function
    def f(x):
        tf.print("{}", {"b": [x], "a": None}, tf.range(9), output_stream=f"file://{tmp_path}/log")
        tf.print(x, 2.5, sep="|", end="!", output_stream=sys.stdout)

    f(tf.constant(1)), f(tf.constant(2))
    lines = [f"{{}} {{'b': [{n}], 'a': None}} [0 1 2 ... 6 7 8]" for n in (1, 2)]
    assert (tmp_path / "log").read_text().splitlines() == lines
    assert capfd.readouterr().out == "1|2.5!2|2.5!"


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        (lambda x: tf.debugging.assert_equal(1, x, "note"), 1.0, 2.0),
        (lambda x: tf.debugging.assert_less(x, 1, "note"), 0.0, 1.0),
        (lambda x: tf.debugging.assert_greater(x, 1, "note"), 2.0, 1.0),
        (lambda x: tf.debugging.assert_positive(x, "note"), 1.0, 0.0),
        (lambda x: tf.debugging.assert_non_negative(x, "note"), 0.0, -1.0),
        (lambda x: tf.debugging.assert_near(x, 1, message="note"), 1.0000001, 1.001),
        (lambda x: tf.debugging.check_numerics(x, "note"), 1.0, math.inf),
        (lambda x: tf.Assert(x[0] > 0, ["note", x]), 1.0, 0.0),
    ],
)
def test_assertions(check, good, bad):
    def unused(x):
        check(x)

    for f in (unused, tf.function(unused)):
        f(tf.constant([good]))
        with pytest.raises(tf.errors.InvalidArgumentError, match="note"):
            f(tf.constant([bad]))


@pytest.mark.parametrize("draw", [tf.random.uniform, tf.random.normal, tf.random.truncated_normal])
def test_draws_repeat_under_a_seed_traced_or_not(draw):
    runs = []
    for f in (lambda: draw([3]), tf.function(lambda: draw([3]))):
        tf.random.set_seed(5)
        runs.append([f().numpy() for _ in range(2)])
    tf.random.set_seed(None)
    np.testing.assert_allclose(runs[0], runs[1], rtol=1e-5)
    assert (runs[0][0] != runs[0][1]).all()


def test_uniform_integers_need_a_bound():
    assert set(tf.random.uniform([200], 2, 5, tf.int64).numpy()) == {2, 3, 4}
    with pytest.raises(ValueError, match="maxval"):
        tf.random.uniform([1], dtype=tf.int32)


def test_categorical_draws_each_class_as_often_as_its_chance():
    chances = np.array([[0.5, 0, 0.125, 0.375], [0.01, 0.9, 0.09, 0]])
    with np.errstate(divide="ignore"):
        drawn = tf.random.categorical(np.log(chances) + 1000, 20000, seed=1)
    shares = tf.math.bincount(drawn, minlength=4, axis=-1).numpy() / 20000
    np.testing.assert_allclose(shares, chances, atol=0.02)
    assert (shares[chances == 0] == 0).all()


def test_shuffle_gives_each_order_as_often():
    shuffle = tf.function(lambda: tf.random.shuffle([0, 1, 2], seed=1))
    _, counts = np.unique([shuffle().numpy() for _ in range(1800)], axis=0, return_counts=True)
    np.testing.assert_allclose(counts, [300] * 6, atol=90)


def test_einsum_reads_the_heads_of_a_batch_in_place():
    x = np.arange(120, dtype=np.float32).reshape(2, 5, 3, 4)
    scores = tf.function(lambda x: tf.einsum("bqhd,bkhd->bhqk", x, x))
    np.testing.assert_array_equal(scores(x), np.einsum("bqhd,bkhd->bhqk", x, x))
    steps = scores.get_concrete_function(x).explain()
    assert "matmul" in steps and "copy" not in steps


def test_einsum_of_many_starts_with_the_smallest_product():
    specs = [tf.TensorSpec(shape) for shape in ([90, 80], [80, 70], [70])]
    graph = tf.function(lambda *x: tf.einsum("ab,bc,c->a", *x)).get_concrete_function(*specs).graph
    shapes = [op.outputs[0].shape for op in graph.get_operations() if op.type == "Einsum"]
    assert shapes == [[80], [90]]


@pytest.mark.parametrize(
    ("op", "attribute", "count", "want"),
    [
        ("TopK", 'attr { key: "k" value { i: 2 } }', 1, [[7, 5], [6, 3]]),
        ("AccumulateNV2", "", 3, 3 * N),
        ("ParallelConcat", "", 2, np.tile(N, [2, 1])),
    ],
)
def test_ops_of_old_files_that_tensorflow_cannot_run_eagerly(tmp_path, op, attribute, count, want):
    inputs = 'input: "x" ' * count
    (tmp_path / "old.pbtxt").write_text(
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }'
        f'node {{ name: "y" op: "{op}" {inputs} {attribute} }}'
    )
    [result] = tf.load_graph_def(tmp_path / "old.pbtxt", ["x"], ["y"])(N)
    np.testing.assert_array_equal(result, want)


def test_results_that_release_0_1_pickled_still_open():
    program = """if True:
        import pickle
        found = pickle.loads(b"ctracefn._ops.sorting\\nTopKV2\\n(I1\\nI2\\ntR.")
        import tracefn as tf
        assert found == (1, 2) and type(found) is type(tf.math.top_k([1]))
    """
    subprocess.run([sys.executable, "-B", "-c", program], check=True)


@pytest.mark.parametrize(
    "op",
    [
        lambda i, name: tf.gather(i, i, name=name),
        lambda i, name: tf.one_hot(i, 2, name=name),
        lambda i, name: tf.range(i[0], name=name),
        lambda i, name: tf.strided_slice(i, [0], [1], name=name),
        lambda i, name: tf.nn.embedding_lookup(X, i, 0.5, name=name),
        lambda i, name: tf.random.stateless_uniform([2], i, 3, 4, name=name),
        lambda i, name: tf.unstack(i, name=name)[0],
    ],
)
def test_a_name_fetches_the_result(op, tmp_path):
    traced = tf.function(lambda i: op(i, "out"))
    tf.export_graph_def(
        traced.get_concrete_function(tf.TensorSpec([2], tf.int32, "i")), tmp_path / "g.pb"
    )
    [got] = tf.load_graph_def(tmp_path / "g.pb", ["i:0"], ["out:0"])(tf.constant([1, 0]))
    assert_same(got.numpy(), op(tf.constant([1, 0]), None).numpy())


def test_one_hot_takes_the_dtype_of_a_numpy_value():
    assert tf.one_hot(0, 1, 0.9, np.float64(0.1)).numpy().tolist() == [0.9]
    assert tf.one_hot(0, 1, np.int64(1)).dtype == tf.int64
    assert tf.one_hot(0, 1, 0.5, np.int64(0)).dtype == tf.float32


def test_none_is_the_default_policy_for_bad_indices():
    assert tf.gather_nd(N, [0, 1], bad_indices_policy=None) == 2
