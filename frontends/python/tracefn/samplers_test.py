"""The distributions that draws follow, their gradients, and draws inside vectorized_map."""

import math

import numpy as np
import pytest

import tracefn as tf

COUNT = 20_000
SEEDS = np.array([[1, 2], [-3, 4], [2**40, -1]])
r = tf.random


@pytest.fixture(autouse=True)
def seeded():
    r.set_seed(0)
    yield
    r.set_seed(None)


def assert_follows(samples, cdf):
    """Kolmogorov's test, which a right sampler fails once in 100,000 seeds."""
    values, counts = np.unique(samples.numpy().astype(float), return_counts=True)
    distance = np.abs(np.cumsum(counts) / counts.sum() - np.asarray(cdf(values))).max()
    assert distance < 2.5 / math.sqrt(counts.sum())


@pytest.mark.parametrize("alpha", [0.05, 0.9, 1, 1.1, 30, 1e9])
def test_gamma(alpha):
    samples = r.gamma([COUNT], alpha, 2, tf.float64)
    assert_follows(samples, lambda x: tf.math.igamma(np.float64(alpha), 2 * x))


@pytest.mark.parametrize("rate", [0.1, 9.9, 10, 300, 1e15])
def test_poisson(rate):
    rate = np.float64(rate)
    assert_follows(r.poisson([COUNT], rate, tf.int64), lambda k: tf.math.igammac(k + 1, rate))


@pytest.mark.parametrize("n, p", [(7, 0.3), (20, 0.5), (90, 0.97), (1e3, 0.8), (1e15, 0.2)])
def test_binomial(n, p):
    samples = r.stateless_binomial([COUNT], [1, 2], n, tf.constant(p, tf.float64), tf.int64)
    assert_follows(samples, lambda k: tf.math.betainc(n - k, k + 1, 1 - p))


def test_truncated_normal():
    samples = r.stateless_truncated_normal([COUNT], [1, 2])
    assert_follows(samples, lambda x: 0.5 + tf.math.erf(x / 2**0.5) / (2 * math.erf(2**0.5)))


def test_parameters_outside_the_domain_give_nan():
    bad = [-1, math.nan]
    for samples in (
        r.gamma([], bad),
        r.poisson([], bad),
        r.stateless_binomial([2], [1, 2], bad, 0.5, tf.float32),
        r.stateless_binomial([3], [1, 2], 5, [*bad, 2], tf.float32),
    ):
        assert np.isnan(samples.numpy()).all()
    assert r.poisson([], [1e12, math.inf], tf.int32).numpy().tolist() == [2**31 - 1] * 2


def test_the_derivatives_of_gamma_draws_are_unbiased():
    """The mean of the square is alpha (alpha + 1) / beta^2."""
    alpha, beta = tf.Variable([0.3, 4.0]), tf.Variable(2.0)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as tape:
            squares = tf.reduce_mean(r.gamma([COUNT], alpha, beta) ** 2, 0)
        by_alpha, by_beta = tape.gradient(squares, [alpha, beta])
    np.testing.assert_allclose(by_alpha.numpy(), [0.4, 2.25], rtol=0.08)
    np.testing.assert_allclose(by_beta.numpy(), -20.39 / 4, rtol=0.03)
    np.testing.assert_allclose(outer.gradient(by_alpha, alpha).numpy(), 0.5, rtol=0.05)


def test_a_gamma_draw_stays_the_same_quantile():
    alpha = tf.constant(np.geomspace(0.1, 1e6, 50))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(alpha)
        x = r.stateless_gamma([50], [1, 2], alpha, dtype=tf.float64)
        moved, fixed = tf.math.igamma(alpha, x), tf.math.igamma(alpha, tf.stop_gradient(x))
    ratio = tape.gradient(moved, alpha) / tape.gradient(fixed, alpha)
    np.testing.assert_allclose(ratio.numpy(), 0, atol=1e-8)


def test_two_sizes_from_one_seed_in_a_trace():
    draws = tf.function(lambda seed: [r.stateless_poisson([n], seed, 50.0) for n in (2, 3)])
    short, long = draws(tf.constant([1, 2]))
    assert short.numpy().tolist() == long.numpy().tolist()[:2] and long.shape == [3]


WITHOUT_LOOP = [
    *(
        lambda seed, n, dtype=dtype, draw=draw: draw([n, 3], seed, dtype=dtype)
        for draw in (r.stateless_uniform, r.stateless_normal)
        for dtype in (tf.float16, tf.bfloat16, tf.float32, tf.float64)
    ),
    lambda seed, n: r.stateless_uniform([n], seed, None, None, tf.uint32),
    lambda seed, n: r.stateless_uniform([n], seed, -(2**31), 2**31 - 1, tf.int32),
    lambda seed, n: r.stateless_uniform([n], seed, -(2**63), seed[1], tf.int64),
    lambda seed, n: r.stateless_uniform([n], [1, 2], seed[1], 99, tf.int64),
    lambda seed, n: r.stateless_normal([], r.fold_in(r.split(tf.cast(seed, tf.int32))[1], n)),
    lambda seed, n: r.stateless_normal([0, n], seed),
    lambda seed, n: r.stateless_categorical([[0.0, 1.0, 2.0]] * 2, n, seed),
]
BY_ROW = [
    lambda seed, n: r.stateless_truncated_normal([n], seed),
    lambda seed, n: r.stateless_gamma([n], seed, 2.0),
    lambda seed, n: r.stateless_poisson([n], [1, 2], abs(seed[1])),
    lambda seed, n: r.stateless_binomial([n], seed, 50, 0.5),
]


@pytest.mark.parametrize("draw", WITHOUT_LOOP + BY_ROW)
def test_a_map_over_seeds_gives_what_a_loop_gives(draw):
    @tf.function(input_signature=[tf.TensorSpec([None, 2], tf.int64), tf.TensorSpec([], tf.int32)])
    def mapped(seeds, n):
        return tf.vectorized_map(lambda seed: draw(seed, n), seeds, draw in BY_ROW, warn=False)

    want = tf.stack([draw(tf.constant(seed), 5) for seed in SEEDS])
    assert bool(tf.reduce_all(mapped(SEEDS, 5) == want)) and mapped(SEEDS, 5).shape == want.shape


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: r.uniform([9]),
        lambda x: r.normal([9], seed=1),
        lambda x: r.truncated_normal([9]),
        lambda x: r.uniform([9], 0, 1000, tf.int32),
        lambda x: r.uniform([9], tf.cast(x[0], tf.int32), 1000, tf.int32),
        lambda x: r.categorical(tf.zeros([2, 50]), 9),
        lambda x: r.categorical(tf.stack([x, x]), 9),
        lambda x: r.shuffle(tf.range(20)),
        lambda x: r.shuffle(x + tf.range(20.0)),
        lambda x: r.gamma([2], [1.0, 2.0]),
        lambda x: r.gamma([2, 3], x + 1),
        lambda x: r.poisson([2], x + 99),
    ],
)
def test_each_row_of_a_map_draws_for_itself(draw):
    rows = tf.vectorized_map(draw, tf.zeros([6, 20]), fallback_to_while_loop=False).numpy()
    assert rows.shape == (6, *draw(tf.zeros([20])).shape)
    assert len({row.tobytes() for row in rows}) == 6


def test_each_row_of_a_map_has_its_own_parameters():
    def draws(k):
        rate = tf.cast(k, tf.float32) * 1e6
        return (
            r.uniform([2], k, k + 1, tf.int32),
            r.categorical(tf.one_hot([k], 4, 0.0, -99.0), 2, tf.int32)[0],
            tf.sort(r.shuffle([k, k])),
            tf.round(r.gamma([2], rate) / 1e6),
            tf.round(r.poisson([2], rate) / 1e6),
        )

    for rows in tf.vectorized_map(draws, tf.constant([1, 2, 3]), fallback_to_while_loop=False):
        assert rows.numpy().tolist() == [[1, 1], [2, 2], [3, 3]]
