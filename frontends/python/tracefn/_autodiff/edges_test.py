"""Gradients at zeros, infinities, ties and large values, against their closed forms."""

import functools
import itertools
import math

import numpy as np
import pytest

import tracefn as tf

INF, NAN = math.inf, math.nan
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
SIZES = [0, 1e-6, 0.5, 0.9995, 1, 1.0005, 3, 6, 9, 20, 40, 300, 6e4, 1e15, 1e25, INF]
POINTS = np.array(SIZES + [-size for size in SIZES[1:]])
# The error relative to the value, and the size below which a step may underflow.
TOLERANCES = {"float64": (1e-9, 1e-200), "float32": (1e-4, 1e-30), "float16": (1e-2, 1e-4)}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return tf.function if request.param == "traced" else lambda f: f


def slope(f, wrt=0, weight=None):
    """The gradient of the sum of `f` for one of its arguments."""

    def gradient(*arguments):
        with tf.GradientTape() as tape:
            tape.watch(arguments)
            y = f(*arguments)
        return tape.gradient(y, arguments[wrt], weight, "zero")

    return gradient


def hessian(f):
    def second(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            first = slope(f)(x)
        return tape.jacobian(first, x, "zero")

    return second


def check(got, want, rtol=1e-5, atol=0.0):
    np.testing.assert_allclose(tf.cast(got, tf.float64), want, rtol, atol)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def bell(x):
    return sigmoid(x) * sigmoid(-x)


def gauss(x):
    return np.exp(-x * x) * 2 / math.sqrt(math.pi)


def times(vanishing, x):
    return np.where(vanishing == 0, 0, vanishing * x)


def normal(x):
    return gauss(x / math.sqrt(2)) / math.sqrt(8)


def below(x):
    return np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


def approximate_gelu(order):
    def derivative(x):
        k, c = math.sqrt(8 / math.pi), 0.044715
        u, du = k * (x + c * x**3), k * (1 + 3 * c * x * x)
        if order == 1:
            return sigmoid(u) + x * bell(u) * du
        return bell(u) * (2 * du + x * (6 * k * c * x - du * du * np.tanh(u / 2)))

    return derivative


def zero(x):
    return np.zeros_like(x)


# Each function's first and second derivative.
UNARY = {
    tf.abs: (np.sign, zero),
    tf.sign: (zero, zero),
    tf.negative: (lambda x: zero(x) - 1, zero),
    tf.square: (lambda x: 2 * x, lambda x: zero(x) + 2),
    tf.math.reciprocal: (lambda x: -(x**-2.0), lambda x: 2 * x**-3.0),
    tf.sqrt: (lambda x: 0.5 * x**-0.5, lambda x: -0.25 * x**-1.5),
    tf.math.rsqrt: (lambda x: -0.5 * x**-1.5, lambda x: 0.75 * x**-2.5),
    tf.exp: (np.exp, np.exp),
    tf.math.expm1: (np.exp, np.exp),
    tf.math.log: (lambda x: 1 / x, lambda x: -(x**-2.0)),
    tf.math.log1p: (lambda x: 1 / (1 + x), lambda x: -((1 + x) ** -2.0)),
    tf.sin: (np.cos, lambda x: -np.sin(x)),
    tf.cos: (lambda x: -np.sin(x), lambda x: -np.cos(x)),
    tf.tan: (lambda x: np.cos(x) ** -2, lambda x: 2 * np.tan(x) / np.cos(x) ** 2),
    tf.asin: (lambda x: (1 - x * x) ** -0.5, lambda x: x * (1 - x * x) ** -1.5),
    tf.acos: (lambda x: -((1 - x * x) ** -0.5), lambda x: -x * (1 - x * x) ** -1.5),
    tf.atan: (lambda x: 1 / (1 + x * x), lambda x: times((1 + x * x) ** -2, -2 * x)),
    tf.sinh: (np.cosh, np.sinh),
    tf.cosh: (np.sinh, np.cosh),
    tf.tanh: (lambda x: 4 * bell(2 * x), lambda x: -8 * bell(2 * x) * np.tanh(x)),
    tf.asinh: (lambda x: (1 + x * x) ** -0.5, lambda x: times((1 + x * x) ** -1.5, -x)),
    tf.acosh: (lambda x: (x * x - 1) ** -0.5, lambda x: times((x * x - 1) ** -1.5, -x)),
    tf.atanh: (lambda x: 1 / (1 - x * x), lambda x: 2 * x / (1 - x * x) ** 2),
    tf.sigmoid: (bell, lambda x: -bell(x) * np.tanh(x / 2)),
    tf.math.log_sigmoid: (lambda x: sigmoid(-x), lambda x: -bell(x)),
    tf.math.erf: (gauss, lambda x: times(gauss(x), -2 * x)),
    tf.math.erfc: (lambda x: -gauss(x), lambda x: times(gauss(x), 2 * x)),
    tf.nn.relu: (lambda x: 1.0 * (x > 0), zero),
    tf.nn.relu6: (lambda x: 1.0 * (x > 0) * (x < 6), zero),
    tf.nn.leaky_relu: (lambda x: np.where(x > 0, 1, 0.2), zero),
    tf.nn.elu: (lambda x: np.exp(np.minimum(x, 0)), lambda x: np.where(x < 0, np.exp(x), 0)),
    tf.nn.selu: (
        lambda x: SELU_SCALE * np.where(x < 0, SELU_ALPHA * np.exp(x), 1),
        lambda x: SELU_SCALE * np.where(x < 0, SELU_ALPHA * np.exp(x), 0),
    ),
    tf.nn.softplus: (sigmoid, bell),
    tf.nn.softsign: (lambda x: (1 + abs(x)) ** -2, lambda x: -2 * np.sign(x) / (1 + abs(x)) ** 3),
    tf.nn.silu: (lambda x: sigmoid(x) + x * bell(x), lambda x: bell(x) * (2 - x * np.tanh(x / 2))),
    tf.nn.gelu: (lambda x: below(x) + x * normal(x), lambda x: normal(x) * (2 - x * x)),
    lambda x: tf.nn.gelu(x, approximate=True): (approximate_gelu(1), approximate_gelu(2)),
}

# Each function's derivatives for x and for y.
BINARY = {
    tf.add: (lambda x, y: zero(x) + 1, lambda x, y: zero(x) + 1),
    tf.subtract: (lambda x, y: zero(x) + 1, lambda x, y: zero(x) - 1),
    tf.multiply: (lambda x, y: y, lambda x, y: x),
    tf.math.multiply_no_nan: (lambda x, y: y, lambda x, y: x),
    tf.divide: (lambda x, y: 1 / y, lambda x, y: -x / y / y),
    tf.math.divide_no_nan: (
        lambda x, y: times(y != 0, 1 / y),
        lambda x, y: times(y != 0, -x / y / y),
    ),
    tf.math.floormod: (lambda x, y: zero(x) + 1, lambda x, y: -np.floor(x / y)),
    tf.math.squared_difference: (lambda x, y: 2 * (x - y), lambda x, y: 2 * (y - x)),
    tf.maximum: (lambda x, y: 1.0 * (x >= y), lambda x, y: 1.0 * (x < y)),
    tf.minimum: (lambda x, y: 1.0 * (x <= y), lambda x, y: 1.0 * (x > y)),
    tf.atan2: (
        lambda x, y: times(1 / (x * x + y * y), y),
        lambda x, y: times(1 / (x * x + y * y), -x),
    ),
    tf.pow: (
        lambda x, y: times(y, x ** (y - 1)),
        lambda x, y: np.where(x < 0, NAN, times(x**y, np.log(x))),
    ),
    tf.math.xlogy: (
        lambda x, y: np.where((x == 0) & ~np.isfinite(np.log(y)), 0, np.log(y)),
        lambda x, y: times(x, 1 / y),
    ),
}


def name_of(f):
    return f.__name__


def check_where_defined(f, derivative, form, arrays, dtype, cancels=False):
    """Compares where `f` and the closed form are numbers, the latter one that `dtype` holds."""
    tensors = [tf.constant(array.astype(dtype)) for array in arrays]
    rounded = [np.asarray(tensor, np.float64) for tensor in tensors]
    want, got = form(*rounded), np.asarray(derivative(*tensors), np.float64)
    rtol, atol = TOLERANCES[dtype]
    if cancels:  # Near 0 it is a difference of numbers of about 1.
        atol = np.where(abs(rounded[0]) < 1e-3, rtol / 10, atol)
    is_wrong = ~(abs(got - want) <= rtol * abs(want) + atol)
    is_wrong &= np.isfinite(want.astype(dtype)) & np.isfinite(f(*tensors))
    rows = np.stack([*rounded, got, want], 1)
    assert not is_wrong.any(), f"arguments, got, want:\n{rows[is_wrong]}"


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("f", UNARY, ids=name_of)
def test_unary_slopes(mode, f, dtype):
    first, second = UNARY[f]
    check_where_defined(f, mode(slope(f)), first, [POINTS], dtype)
    if dtype != "float16":
        cancels = f is tf.sigmoid
        check_where_defined(f, mode(slope(slope(f))), second, [POINTS], dtype, cancels)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("f", BINARY, ids=name_of)
def test_binary_slopes(mode, f, dtype):
    points = [0, 1, -1, 0.25, 2, -3, 512, INF, -INF]
    if dtype != "float16" and f is not tf.pow:
        points += [2.0**80, 2.0**-80]
    pairs = np.array(list(itertools.product(points, points))).T
    for wrt, form in enumerate(BINARY[f]):
        check_where_defined(f, mode(slope(f, wrt)), form, pairs, dtype)


def masked(f):
    return lambda *arguments: tf.where(False, f(*arguments), 0)


@pytest.mark.parametrize("f", [*UNARY, *BINARY], ids=name_of)
def test_a_zero_gradient_stays_zero(mode, f):
    arity = 1 if f in UNARY else 2
    points = np.float32(list(itertools.product([0, 1, -1, -2, 3e38, INF, -INF, NAN], repeat=arity)))

    def derivatives(*arguments):
        results = []
        for i, j in itertools.product(range(arity), repeat=2):
            results += [slope(masked(f), i), slope(slope(masked(f), i), j)]
            results += [slope(masked(slope(f, i)), j)]
        return [derivative(*arguments) for derivative in results]

    check(mode(derivatives)(*map(tf.constant, points.T)), 0)


@pytest.mark.parametrize("f", UNARY, ids=name_of)
def test_a_gradient_is_linear_in_a_zero_cotangent(mode, f):
    x = tf.constant([0.0, 0.5, 2.0])
    through_zero = slope(lambda v: slope(f, weight=v)(x))
    check(mode(through_zero)(tf.zeros(3)), slope(f)(x))


def test_mixed_derivatives_at_zero(mode):
    origin, five = tf.constant(0.0), tf.constant(5.0)
    for order in [(0, 1), (1, 0)]:
        for f, x, y, want in [
            (tf.math.xlogy, origin, five, 0.2),
            (tf.pow, five, origin, 0.2),
            (tf.math.multiply_no_nan, origin, tf.constant(0.0), 1),
        ]:
            check(mode(slope(slope(f, order[0]), order[1]))(x, y), want)
    powers = slope(slope(lambda x: tf.exp(tf.reduce_sum(x ** tf.range(4.0)))))
    check(mode(powers)(origin), 3 * math.e)


def test_a_mask_holds_through_calls_and_loops(mode):
    @tf.function
    def f(x):
        y = x
        for _ in tf.range(2):
            y = tf.sqrt(y) * x / x
        return y

    check(mode(slope(lambda x: tf.where(x > 0, f(x), 0)))(tf.constant([-1.0, 0, 1])), [0, 0, 0.25])


@pytest.mark.parametrize(
    "f",
    [
        *(tf.nn.softmax, tf.nn.log_softmax, tf.math.cumprod, tf.math.l2_normalize),
        *(tf.reduce_max, tf.reduce_prod, tf.reduce_logsumexp, tf.norm, tf.math.reduce_std),
        lambda z: tf.nn.softmax_cross_entropy_with_logits([0.5, 0.5], z),
        lambda z: tf.nn.sparse_softmax_cross_entropy_with_logits(0, z),
    ],
    ids=name_of,
)
def test_a_masked_row_adds_nothing(mode, f):
    for row in [[-INF, -INF], [NAN, 1], [INF, 0], [0, 0]]:
        check(mode(slope(masked(f)))(tf.constant(row, tf.float32)), 0)


@pytest.mark.parametrize(
    "f",
    [
        *(tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.abs),
        lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"),
        tf.function(tf.nn.relu),
    ],
    ids=name_of,
)
def test_the_second_derivative_of_straight_lines_is_zeros(mode, f):
    def second(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            first = slope(lambda x: f(3 * x))(x)
        return tape.gradient(first, x)

    assert mode(second)(tf.ones([1, 2, 2, 1])).numpy().ravel().tolist() == [0] * 4


def test_zeros_of_a_second_derivative_are_not_computed():
    @tf.function
    def second(x, w):
        with tf.GradientTape() as tape:
            tape.watch(x)
            first = slope(lambda x: tf.nn.relu(tf.sin(x) * w))(tf.exp(x) @ w)
        return tape.gradient(first, x)

    def products(f):
        graph = f.get_concrete_function(tf.ones([2, 2]), tf.ones([2, 2])).graph
        return [op.type for op in graph.get_operations()].count("MatMul")

    @tf.function
    def flat(x, w):
        with tf.GradientTape() as tape:
            tape.watch(x)
            first = slope(tf.nn.relu)(tf.exp(x) @ w)
        return tape.gradient(first, x)

    assert (products(second), products(flat)) == (2, 1)


def monomials_derivative(terms, x, *places):
    """Of the sum of `weight * prod(x[indices])` over `terms`, for the elements at `places`."""
    if len(set(places)) < len(places):
        return 0
    return sum(
        weight * math.prod(x[i] for i in indices if i not in places)
        for weight, indices in terms
        if set(places) <= set(indices)
    )


WITH_ZEROS = [[0, 5, 2, 3, 7], [3, 0, 0, 4, 2], [2, 0, 3, 0, 0], [1e-20, 2, 1e-20, 3, 1e20], [0]]


def with_shape(f, known):
    if known == "eager":
        return f
    return tf.function(f, input_signature=[tf.TensorSpec([None] if known == "rank" else None)])


@pytest.mark.parametrize("known", ["eager", "rank", "nothing"])
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumprod_at_zeros(known, exclusive, reverse):
    def f(x):
        weights = tf.cumsum(tf.ones_like(x))
        return tf.math.cumprod(x, 0, exclusive, reverse) * weights

    first, second = with_shape(slope(f), known), with_shape(hessian(f), known)
    for x in WITH_ZEROS:
        places = range(len(x))
        terms = [
            (j + 1, range(j + exclusive, len(x)) if reverse else range(j + 1 - exclusive))
            for j in places
        ]
        at = tf.constant(x, tf.float32)
        check(first(at), [monomials_derivative(terms, x, i) for i in places], atol=1e-15)
        want = [[monomials_derivative(terms, x, i, j) for j in places] for i in places]
        check(second(at), want, atol=1e-15)


@pytest.mark.parametrize("known", ["eager", "rank", "nothing"])
def test_reduce_prod_at_zeros(known):
    second = with_shape(hessian(tf.reduce_prod), known)
    for x in WITH_ZEROS:
        places = range(len(x))
        want = [[monomials_derivative([(1, places)], x, i, j) for j in places] for i in places]
        check(second(tf.constant(x, tf.float32)), want, atol=1e-15)


def test_a_zero_factor_wins_over_an_overflow(mode):
    x = tf.constant([1, 0, 1e30, 1e30])
    check(mode(slope(tf.math.cumprod))(x), [1, INF, 0, 0])
    check(mode(slope(tf.reduce_prod))(x), [0, INF, 0, 0])


def test_extremes(mode):
    for f, sign in [(tf.reduce_max, 1), (tf.reduce_min, -1)]:
        check(mode(slope(f))(sign * tf.constant([INF, 1, INF])), [0.5, 0, 0.5])
        check(mode(slope(f, weight=INF))(sign * tf.constant([2.0, 1])), [INF, 0])
        check(mode(slope(f))(tf.constant([NAN, 1])), [NAN, NAN])


@pytest.mark.parametrize(
    "f",
    [
        *(tf.norm, tf.math.reduce_std, lambda x: tf.linalg.global_norm([x, x])),
        *(lambda x, p=p: tf.norm(x, p) for p in (0.5, 1, 1.5, 3, INF)),
    ],
)
def test_a_norm_is_flat_at_zero(mode, f):
    check(mode(slope(f))(tf.zeros(2)), 0)
    check(mode(slope(lambda x: f(x) ** 2))(tf.zeros(2)), 0)


@pytest.mark.parametrize("order", [2, 3, 20])
def test_a_norm_of_huge_or_tiny_numbers(mode, order):
    x = np.array([3.0, -4.0])
    norm = np.linalg.norm(x, order)
    scales = np.array([1, 1e30, 1e-30, 1e5])
    rows = tf.constant(scales[:, None] * x, tf.float32)
    f = functools.partial(tf.norm, ord=order, axis=1)
    check(mode(f)(rows), scales * norm)
    check(mode(slope(f))(rows), [np.sign(x) * (abs(x) / norm) ** (order - 1)] * 4)


@pytest.mark.parametrize(
    ("dtype", "size"), [("float32", 1e25), ("float32", 8e37), ("float64", 1e300)]
)
def test_huge_numbers_normalize(mode, dtype, size):
    x = tf.constant([[3 * size, -4 * size], [3, -4]], dtype)
    for f in [lambda x: tf.math.l2_normalize(x, 1), lambda x: tf.clip_by_norm(x, 1, [1])]:
        check(mode(f)(x), [[0.6, -0.8]] * 2)
        rows = mode(slope(f))(x)
        check(rows[1], [0.224, 0.168])
        check(rows[0], [0.224 / size, 0.168 / size], atol=1e-37)


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_a_global_norm_of_huge_or_tiny_numbers(mode, size):
    def norm(x):
        return tf.linalg.global_norm([x[0], x[:0], x[1:]])

    x = tf.constant([3 * size, -4 * size])
    check(mode(norm)(x), 5 * size)
    check(mode(slope(norm))(x), [0.6, -0.8])
    check(mode(tf.clip_by_global_norm)([x], size)[0][0], [0.6 * size, -0.8 * size])


def test_the_ends_of_a_clip_norms_range(mode):
    check(mode(tf.clip_by_norm)(tf.constant([3.0, 4.0]), INF), [3, 4])
    check(mode(tf.clip_by_norm)(tf.zeros(2), 0), 0)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    "f", [tf.nn.gelu, lambda x: tf.nn.gelu(x, True), tf.nn.silu, lambda x: tf.nn.silu(x, 2.0)]
)
def test_gated_activations_of_infinities(mode, f, dtype):
    x = tf.constant([-INF, -2e4, 2e4, INF, NAN], dtype)
    check(mode(f)(x), [0, 0, 2e4, INF, NAN])
    check(mode(slope(f))(x), [0, 0, 1, 1, NAN])
    check(mode(slope(slope(f)))(x), [0, 0, 0, 0, NAN])


def test_zeros_of_float16_normalize_to_zeros():
    check(tf.math.l2_normalize(tf.zeros(2, tf.float16)), 0)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
@pytest.mark.parametrize(
    "f",
    [
        *(tf.reduce_mean, tf.reduce_max, tf.math.reduce_variance, tf.math.reduce_std),
        *(tf.norm, tf.reduce_logsumexp, lambda x: tf.nn.moments(x, [0])[1]),
        *(lambda x: tf.math.l2_normalize(x)[::2], lambda x: tf.clip_by_norm(x, 1)[::2]),
    ],
)
def test_figures_of_many_numbers_in_16_bits(mode, f, dtype):
    x = tf.tile([1.0, 3.0], [70000])
    narrow = tf.cast(x, dtype)
    check(mode(f)(narrow), f(x), 1e-2)
    check(mode(slope(f, weight=1024))(narrow), slope(f, weight=1024)(x), 1e-2)


def test_logsumexp_of_infinities(mode):
    x = tf.constant([[-INF, 0, 0], [-INF, -INF, -INF], [INF, 1, 2], [1e30, 1e30, 0]])
    rows = mode(slope(lambda x: tf.reduce_logsumexp(x, 1)))(x)
    check(rows, [[0, 0.5, 0.5], [1 / 3] * 3, [1, 0, 0], [0.5, 0.5, 0]])
    nested = slope(lambda x: tf.reduce_logsumexp(tf.reduce_logsumexp(x, 1)))
    check(mode(nested)(x[:2]), [[0, 0.5, 0.5], [0, 0, 0]])


def test_softmax_cross_entropy_with_masks_and_any_labels(mode):
    f = tf.nn.softmax_cross_entropy_with_logits
    labels = tf.constant([[0.0, 1, 0], [0, 0, 0], [0, 2, 1], [0, 0, 0]])
    logits = tf.constant([[-INF, 1, 1], [1, 2, 3], [-INF, 5, 5], [-INF, -INF, -INF]])
    check(mode(f)(labels, logits), np.array([1, 0, 3, 0]) * math.log(2))
    want = [[0, -0.5, 0.5], [0, 0, 0], [0, -0.5, 0.5], [0, 0, 0]]
    check(mode(slope(f, 1))(labels, logits), want)
    check(mode(slope(f, 0))(labels, logits)[0], [0, math.log(2), math.log(2)])
    second = mode(hessian(lambda z: f(labels[2], z)))(logits[2])
    check(second, [[0, 0, 0], [0, 0.75, -0.75], [0, -0.75, 0.75]])


def test_other_losses_with_a_masked_class(mode):
    logits = tf.constant([-INF, 1, 1])
    sparse = slope(lambda z: tf.nn.sparse_softmax_cross_entropy_with_logits(1, z))
    check(mode(sparse)(logits), [0, -0.5, 0.5])
    check(mode(slope(lambda z: -tf.nn.log_softmax(z)[1]))(logits), [0, -0.5, 0.5])
    f = tf.nn.sigmoid_cross_entropy_with_logits
    labels, logits = tf.constant([0.0, 1, 1, 0, 0.5]), tf.constant([-INF, INF, 40, -40, 0])
    tiny = math.exp(-40)
    check(mode(f)(labels, logits), [0, 0, tiny, tiny, math.log(2)])
    check(mode(slope(f, 1))(labels, logits), [0, 0, -tiny, tiny, 0])
    check(mode(slope(slope(f, 1), 1))(labels, logits), [0, 0, tiny, tiny, 0.25])
