"""What the comparison with TensorFlow cannot show: sizes, devices, batching and placement."""

import itertools

import numpy as np
import pytest

import tracefn as tf

DEVICES = ["/CPU:0", "/device:REFERENCE:0"]
L = tf.linalg


def draw(*shape, dtype="float64"):
    random = np.random.default_rng(shape)
    parts = random.normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def adjoint(x):
    return np.conj(np.swapaxes(x, -1, -2))


def assert_close(got, want):
    got = np.asarray(got)
    scale = max(np.abs(want).max(initial=0), 1)
    np.testing.assert_allclose(got, want, rtol=0, atol=2000 * np.finfo(got.dtype).eps * scale)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("n", [1, 5, 17, 300])
def test_factors_and_solutions(device, dtype, n):
    x, b = draw(2, n, n, dtype=dtype), draw(2, n, 131 if n == 17 else 3, dtype=dtype)
    positive = x @ adjoint(x) / n + np.eye(n, dtype=dtype)
    unread = np.triu(np.full((n, n), np.nan, dtype), 1)
    with tf.device(device):
        assert_close(L.cholesky(positive + unread), np.linalg.cholesky(positive))
        for lower, turned in itertools.product([True, False], repeat=2):
            a = np.tril(positive) if lower else np.triu(positive)
            solution = L.triangular_solve(a + (unread if lower else unread.T), b, lower, turned)
            assert_close((adjoint(a) if turned else a) @ solution.numpy(), b)
        factors, order = (each.numpy() for each in L.lu(x))
        product = (np.tril(factors, -1) + np.eye(n, dtype=dtype)) @ np.triu(factors)
        assert_close(product, np.take_along_axis(x, order[..., None], 1))
        shuffled = np.roll(positive, 1, 1)
        assert_close(L.solve(shuffled, b), np.linalg.solve(shuffled, b))
        for got, want in zip(L.slogdet(shuffled), np.linalg.slogdet(shuffled), strict=True):
            assert_close(got, want)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("n", [3, 40])
def test_a_bad_matrix_spoils_only_its_own_result(device, n):
    indefinite, singular = np.eye(n), np.eye(n)
    indefinite[-1, -1], singular[-1, -1] = -1, 0
    with tf.device(device):
        bad, good = L.cholesky(np.stack([indefinite, np.eye(n)])).numpy()
        np.testing.assert_array_equal(bad, np.tril(np.full((n, n), np.nan)))
        np.testing.assert_array_equal(good, np.eye(n))
        assert L.det(np.stack([singular, np.eye(n)])).numpy().tolist() == [0, 1]
        with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
            L.inv(np.stack([np.eye(n), singular]))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["svd", "pinv", "sqrtm", "expm", "qr"])
def test_a_matrix_that_is_not_finite_gives_nan(name, value):
    x = draw(40, 40)
    x[3, 2] = value
    assert np.isnan(tf.nest.flatten(getattr(L, name)(x))[0].numpy()).any()


def test_a_determinant_survives_an_overflow_on_its_way():
    x = np.diag(np.float32([1e30, 1e30, -1e-30, 1e-30]))
    assert_close(L.det(x), -1)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_singular_values_that_repeat_or_vanish(dtype):
    steps = np.sign(draw(50, 3)).astype(dtype)
    low_rank = draw(60, 5, dtype=dtype) @ draw(5, 45, dtype=dtype)
    for x in [low_rank, steps @ steps.T, np.ones((33, 70), dtype), np.kron(steps, np.eye(8))]:
        s, u, v = (each.numpy() for each in L.svd(x))
        assert_close(s, np.linalg.svd(x, compute_uv=False))
        assert_close(u * s @ adjoint(v), x)
        assert_close(adjoint(u) @ u, np.eye(len(s)))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_singular_values_of_repeated_rows(dtype):
    """Eigen's divide and conquer alone gets some of these wrong."""
    x = np.eye(48, dtype=dtype)[np.random.default_rng(0).integers(0, 48, (40, 48))]
    assert_close(L.svd(x, compute_uv=False), np.linalg.svd(x, compute_uv=False))
    s, u, v = (each.numpy() for each in L.svd(x[:, :40], full_matrices=True))
    assert_close(u * s[:, None] @ adjoint(v[..., :40]), x[:, :40])


def test_the_gradient_of_a_large_cholesky_factor():
    x, weights, step = draw(3, 259, 259)
    a, step = tf.constant(x @ x.T / 259 + np.eye(259)), (step + step.T) * 1e-7
    with tf.GradientTape() as tape:
        tape.watch(a)
        factor = L.cholesky(a)
    gradient = tape.gradient(factor, a, tf.constant(weights))
    change = (np.linalg.cholesky(a + step) - np.linalg.cholesky(a - step)) / 2
    np.testing.assert_allclose(np.vdot(gradient, step), np.vdot(weights, change), rtol=1e-6)


def test_real_eigenvalues_stay_real():
    values = L.eigvals(draw(9, 9)).numpy()
    np.testing.assert_array_equal(np.sort(values), np.sort(values.conj()))


@pytest.mark.parametrize("decompose", [L.qr, L.svd])
def test_vectors_that_are_not_unique_have_no_gradient(decompose):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = list(decompose(x, full_matrices=True))
        return tape.gradient(results, x)

    traced = tf.function(gradient, input_signature=[tf.TensorSpec(None, tf.float64)])
    for f in [gradient, traced]:
        with pytest.raises(tf.errors.OpError, match="no gradient"):
            f(tf.constant(draw(4, 2)))
    square = tf.constant(draw(2, 2))
    assert_close(traced(square), gradient(square).numpy())


def test_a_perturbed_singular_system_is_solved():
    diagonals, b = np.array([[1.0, 0], [1, 1], [0, 1]]), np.array([2.0, 2])
    assert np.isnan(L.tridiagonal_solve(diagonals, b)).all()
    assert_close(np.sum(L.tridiagonal_solve(diagonals, b, perturb_singular=True)), 2)


@pytest.mark.parametrize(
    "function",
    [
        L.slogdet,
        L.sqrtm,
        lambda a: L.lu(a).lu,
        lambda a: L.tridiagonal_solve(a, draw(3, 2, dtype="complex128")),
        lambda a: L.lstsq(a[:2], draw(2, 2, dtype="complex128"), fast=False),
    ],
)
def test_complex_gradients_agree_with_differences(function):
    def total(results):
        flat = tf.concat([tf.reshape(each, [-1]) for each in tf.nest.flatten(results)], 0)
        return tf.reduce_sum(tf.sin(tf.math.real(flat * (1 + 2j))))

    def gradient(f, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = total(f(x))
        return tape.gradient(y, x)

    x, step = draw(2, 3, 3, dtype="complex128")
    x, step = tf.constant(x + 2 * np.eye(3)), step * 1e-6
    for f in [function, lambda x: gradient(function, x)]:
        change = (total(f(x + step)) - total(f(x - step))) / 2
        np.testing.assert_allclose(np.vdot(gradient(f, x), step).real, change, rtol=1e-5)


SOLVERS = [
    L.solve,
    L.triangular_solve,
    L.lstsq,
    L.tridiagonal_solve,
    lambda a, b: tf.matmul(a, b, adjoint_a=True),
    lambda a, b: tf.matmul(b, a[0], transpose_a=True),
    lambda a, b: L.triangular_solve(a[0], b, False, True),
    lambda a, b: L.triangular_solve(a, b[0]),
]


@pytest.mark.parametrize("solver", SOLVERS)
def test_rows_may_share_either_operand(solver):
    a = draw(4, 2, 3, 3, dtype="complex128") + 4 * np.eye(3)
    b = draw(4, 2, 3, 5, dtype="complex128")
    a, b = tf.constant(a), tf.constant(b)
    for row in [
        lambda x: solver(x[0], x[1]),
        lambda x: solver(a[0], x[1]),
        lambda x: solver(x[0], b[0]),
    ]:
        got = tf.vectorized_map(row, (a, b), fallback_to_while_loop=False)
        assert_close(got, np.stack([row(each) for each in zip(a, b, strict=True)]))


def test_a_loop_of_solves_is_one_kernel():
    @tf.function
    def f(p):
        for _ in tf.range(5):
            p += L.solve(p, L.cholesky(p)) * L.logdet(p)
        return p

    with tf.device("/CPU:0"):
        p = tf.constant(2 * np.eye(12))
        f(p)
        text = f.get_concrete_function(p).explain()
    assert "cholesky" in text
    assert "reference" not in text.lower()


@pytest.mark.parametrize("rcond", [None, 0.3])
@pytest.mark.parametrize("values", [[1, 1, 1], [2, 2, 1], [2, 2, 0.5]])
@pytest.mark.parametrize("shape", [(3, 3), (5, 3), (3, 4)])
def test_the_gradient_of_pinv_where_singular_values_repeat(shape, values, rcond):
    rng = np.random.default_rng(0)
    a = np.zeros(shape)
    a[range(3), range(3)] = values
    weights, direction = rng.standard_normal(shape[::-1]), rng.standard_normal(shape)
    x = tf.Variable(a)
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(tf.linalg.pinv(x, rcond) * weights)
    ahead, behind = (np.linalg.pinv(a + h * direction, rcond or 1e-9) for h in (1e-6, -1e-6))
    want = np.sum((ahead - behind) * weights) / 2e-6
    np.testing.assert_allclose(np.sum(tape.gradient(y, x) * direction), want, rtol=1e-6)


def test_the_eigenvectors_of_all_small_matrices_of_signs():
    a = np.reshape(list(itertools.product([-1.0, 0, 1], repeat=9)), [-1, 3, 3])
    values, vectors = map(np.asarray, L.eig(a))
    np.testing.assert_allclose(a @ vectors, vectors * values[:, None], atol=1e-9)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_decompositions_at_extreme_scales(dtype, scale):
    root = draw(4, 4, dtype=dtype)
    a = root @ adjoint(root) + np.eye(4)
    assert_close(L.cholesky(a * scale).numpy() / scale**0.5, np.linalg.cholesky(a))
    assert_close(L.inv(a * scale).numpy() * scale, np.linalg.inv(a))
    assert_close(tf.matmul(*L.qr(a * scale)).numpy() / scale, a)
    assert_close(np.linalg.matrix_power(L.sqrtm(a * scale).numpy() / scale**0.5, 2), a)
    assert_close(np.sort(L.eigvals(a * scale).numpy().real / scale), np.linalg.eigvalsh(a))
    columns = np.array([scale, 1, 1, 1])
    assert_close(L.inv(a * columns).numpy() * columns[:, None], np.linalg.inv(a))


def test_an_exponential_whose_norm_overflows_is_no_number():
    assert np.isnan(L.expm([[-3e38, -3e38], [0, -3e38]])).all()
