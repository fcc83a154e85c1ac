"""The error bounds of the special functions, against the values that special_values.py stored."""

import math
import pathlib

import numpy as np
import pytest

import tracefn as tf

pytestmark = pytest.mark.usefixtures("device")

INF, NAN = math.inf, math.nan
TABLES = np.load(pathlib.Path(__file__).with_name("special_values.npz"))


def slope(f, x):
    x = tf.convert_to_tensor(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return tape.gradient(y, x)


FUNCTIONS = {
    "igamma_slope": lambda a, x: slope(lambda a: tf.math.igamma(a, x), a),
    "lbeta": lambda *x: tf.math.lbeta(tf.stack(x, -1)),
}

# The greatest error in float32 and in float64, in units of the dtype's epsilon times `scale`.
BOUNDS = {
    "lgamma": (4, 4),
    "digamma": (4, 4),
    "erfinv": (3, 3),
    "ndtri": (3, 3),
    "erfcinv": (4, 4),
    "bessel_i0": (5, 5),
    "bessel_i0e": (5, 5),
    "bessel_i1": (5, 5),
    "bessel_i1e": (5, 5),
    "bessel_j0": (5, 5),
    "bessel_j1": (5, 5),
    "bessel_y0": (5, 5),
    "bessel_y1": (5, 5),
    "bessel_k0": (5, 5),
    "bessel_k0e": (5, 5),
    "bessel_k1": (5, 5),
    "bessel_k1e": (5, 5),
    "dawsn": (5, 5),
    "expint": (5, 5),
    "fresnel_cos": (5, 5),
    "fresnel_sin": (5, 5),
    "spence": (5, 5),
    "igamma": (1, 32),
    "igammac": (1, 32),
    "igamma_slope": (1, 32),
    "betainc": (1, 48),
    "lbeta": (1, 6),
    "zeta": (1, 6),
    "polygamma": (1, 12),
}


def scale(name, dtype, arguments, value):
    """What an error is measured against: the value, or more where terms must cancel."""
    size, first, last = np.abs(value), arguments[0], arguments[-1]
    if name in ("lgamma", "digamma"):
        reflected = np.vectorize(math.lgamma if name == "lgamma" else math.log)(1 + np.abs(first))
        return np.where(first > 0, size, size + np.abs(reflected) + 1)
    if name.startswith(("bessel_j", "bessel_y")):  # Near a zero, the height of the waves.
        return np.where(
            np.abs(first) > 0.5, np.maximum(size, np.abs(first * np.pi / 2) ** -0.5), size
        )
    if name == "expint":
        return size + 1
    if name == "lbeta":
        return size + 1 + np.abs(np.log(arguments)).max(0) * (dtype == "float64")
    if dtype == "float32" or len(arguments) == 1:
        return size
    if name in ("zeta", "polygamma"):
        # For a negative argument the terms differ in sign, and the greatest is at least this.
        factorial = np.vectorize(math.gamma)(np.where(last < 0, first + 1, 1))
        terms = np.where(last < 0, 2**first * (factorial if name == "polygamma" else 1), 0)
        return (size + terms) * first
    size = size * (1 + np.abs(np.log(np.maximum(size, 1e-320))))
    if name == "betainc":
        a, b, _ = arguments
        return size * np.sqrt(np.maximum(np.minimum(a, b), 1)) / np.minimum(b, 1)
    return size


def named(name):
    return FUNCTIONS.get(name) or getattr(tf.math, name, None) or getattr(tf.math.special, name)


def errors(name, dtype):
    *arguments, want = TABLES[f"{name} {dtype}"]
    function = named(name)
    got = function(*(tf.constant(each.astype(dtype)) for each in arguments)).numpy().astype(float)
    kind = np.finfo(dtype)
    with np.errstate(all="ignore"):
        unit = np.maximum(scale(name, dtype, arguments, want) * float(kind.eps), float(kind.tiny))
        return np.where(got == want.astype(dtype), 0, np.abs(got - want) / unit)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", BOUNDS)
def test_bound(name, dtype):
    found = errors(name, dtype)
    worst = np.argmax(found)  # Or the first NaN.
    assert found[worst] <= BOUNDS[name][dtype == "float64"], TABLES[f"{name} {dtype}"][:, worst]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "name, arguments, want",
    [
        ("lgamma", [[-INF, -3e30, -2, -0.0, 0, 1, 2, INF, NAN]], [INF] * 5 + [0, 0, INF, NAN]),
        ("digamma", [[-INF, -2, 0, INF, NAN]], [NAN, NAN, -INF, INF, NAN]),
        ("erfinv", [[-2, -1, 0, 1, INF, NAN]], [NAN, -INF, 0, INF, NAN, NAN]),
        ("ndtri", [[-1, 0, 0.5, 1, 2, NAN]], [NAN, -INF, 0, INF, NAN, NAN]),
        ("erfcinv", [[-1, 0, 1, 2, 3]], [NAN, INF, 0, -INF, NAN]),
        ("bessel_i0", [[-INF, -800, 0, 3e30, INF, NAN]], [INF, INF, 1, INF, INF, NAN]),
        ("bessel_i1", [[-INF, -800, 0, 3e30, INF, NAN]], [-INF, -INF, 0, INF, INF, NAN]),
        ("bessel_i0e", [[-INF, 0, INF, NAN]], [0, 1, 0, NAN]),
        ("bessel_i1e", [[-INF, 0, INF, NAN]], [0, 0, 0, NAN]),
        ("bessel_j0", [[-INF, 0, INF, NAN]], [0, 1, 0, NAN]),
        ("bessel_j1", [[-INF, 0, INF, NAN]], [0, 0, 0, NAN]),
        *((f"bessel_y{n}", [[-3, 0, INF, NAN]], [NAN, -INF, 0, NAN]) for n in "01"),
        *(
            (f"bessel_k{n}", [[-3, 0, INF, NAN]], [NAN, INF, 0, NAN])
            for n in ("0", "0e", "1", "1e")
        ),
        ("dawsn", [[-INF, 0, INF, NAN]], [0, 0, 0, NAN]),
        ("expint", [[-1, 0, 800, 3e30, INF, NAN]], [NAN, -INF, INF, INF, INF, NAN]),
        ("fresnel_cos", [[-INF, 0, INF, NAN]], [-0.5, 0, 0.5, NAN]),
        ("fresnel_sin", [[-INF, 0, INF, NAN]], [-0.5, 0, 0.5, NAN]),
        ("spence", [[-1, 0, 1, INF, NAN]], [NAN, math.pi**2 / 6, 0, -INF, NAN]),
        ("igamma", [[0, 2, 2, 2, INF, NAN], [1, -1, 0, INF, 1, 1]], [NAN, NAN, 0, 1, 0, NAN]),
        ("igammac", [[0, 2, 2, 2, INF, 2], [1, -1, -0.0, INF, 1, NAN]], [NAN, NAN, 1, 0, 1, NAN]),
        ("igamma", [[3e38, 3e38, 1e-30], [3e38, 1e-30, 3e38]], [0.5, 0, 1]),
        ("betainc", [[0, 0, 1, -1], [0, 1, 0, 1], [0.5] * 4], [NAN, 1, 0, NAN]),
        ("betainc", [[2] * 5, [3] * 5, [-1, 0, 1, 2, NAN]], [NAN, 0, 1, NAN, NAN]),
        ("betainc", [[1e30, 1e30], [1e30, 1e30], [0.5, 0.4]], [0.5, 0]),
        ("zeta", [[0.5, 1, 2, 3, 2.5, 2], [1, 1, -1, -1, -0.5, INF]], [NAN, INF, INF, NAN, NAN, 0]),
        ("zeta", [[3e30, 3e30, INF], [1, 2, 0.5]], [1, 0, INF]),
        ("polygamma", [[-1, 0.5, 1, 2, 1], [1, 1, 0, -1, INF]], [NAN, NAN, INF, NAN, 0]),
    ],
)
def test_poles_infinities_and_what_is_outside_the_domain(name, arguments, want, dtype):
    got = named(name)(*(np.array(each, dtype) for each in arguments))
    np.testing.assert_allclose(got.numpy(), want, rtol=8 * np.finfo(dtype).eps)


def test_slopes_at_zero():
    x = np.array([0, 1e-20, 1e-6])

    def second(x):
        return slope(lambda x: slope(tf.math.bessel_i1, x), x)

    np.testing.assert_allclose(second(x), x * 3 / 8, rtol=1e-12)
    np.testing.assert_allclose(slope(second, x), 3 / 8, rtol=1e-11)
    np.testing.assert_allclose(slope(tf.math.special.bessel_j1, x), 1 / 2, rtol=1e-12)
    curvature = slope(lambda x: slope(tf.math.special.spence, x), 1 + x)
    np.testing.assert_allclose(curvature, 1 / 2 - x * 2 / 3, rtol=1e-11)
    a = np.array([0.5, 1, 2])
    np.testing.assert_array_equal(slope(lambda x: tf.math.igamma(a, x), 0 * a), [INF, 1, 0])
    at_one = slope(lambda x: tf.math.betainc(a * 0 + 1, a, x), a * 0 + 1)
    np.testing.assert_array_equal(at_one, [INF, 1, 0])


def test_the_second_derivative_of_igamma_in_a():
    a, x, want = TABLES["igamma_curvature float64"]
    got = slope(lambda a: FUNCTIONS["igamma_slope"](a, x), a)
    first = FUNCTIONS["igamma_slope"](a, x).numpy()
    assert np.all(np.abs(got.numpy() - want) <= 1e-11 * (np.abs(want) + np.abs(first) / a))
