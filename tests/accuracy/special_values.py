"""Writes special_values.npz for special_test.py. It needs mpmath and NumPy.

For each function and dtype it has a matrix, whose rows are the arguments and then the value.
"""

import functools
import itertools
import pathlib

import mpmath as mp
import numpy as np

mp.mp.dps = 30
random = np.random.default_rng(0)


def spread(low, high, count):
    """Evenly in the logarithm."""
    return np.exp(random.uniform(np.log(low), np.log(high), count))


def signed(x):
    return x * random.choice([-1, 1], len(x))


def around(centres, kind, count):
    return random.choice(centres, count) * (1 + signed(spread(kind.eps, 0.3, count)))


def tails(log_density, start, rate, curvature, weight=lambda u: 1):
    """The weighted integrals below and above `start`, with None for the one that holds the peak."""
    direction = -1 if rate > 0 else 1

    def fall(s):
        with mp.workdps(80):
            return log_density(start + direction * s) - top

    with mp.workdps(80):
        top = log_density(start)
    width = 1 / (abs(rate) + mp.sqrt(curvature) + 1)
    ends, unit = [0, 1], abs(weight(0)) + width  # The tolerance of `quad` is absolute.
    while fall(ends[-1] * width) > -75:
        ends.append(ends[-1] * 3)
    with mp.workdps(22):
        mass = mp.quad(
            lambda t: mp.exp(fall(t * width)) * weight(direction * t * width) / unit,
            ends,
            method="gauss-legendre",
        )
    mass *= unit * width * mp.exp(top)
    return (mass, None) if rate > 0 else (None, mass)


def gamma_tails(a, x, is_derivative=False):
    """mpmath's own series do not converge for large parameters."""
    with mp.workdps(80):
        start, norm, shift = mp.log(x), mp.loggamma(a), mp.log(x) - mp.digamma(a)
    weight = (lambda step: shift + step) if is_derivative else (lambda step: 1)
    return tails(lambda u: a * u - mp.exp(u) - norm, start, a - x, x, weight)


def igamma(a, x):
    if a < 100:
        return mp.gammainc(a, 0, x, regularized=True) if x < 1e4 else 1
    lower, upper = gamma_tails(a, x)
    return lower if upper is None else 1 - upper


def igammac(a, x):
    if a < 100:
        return mp.gammainc(a, x, mp.inf, regularized=True)
    lower, upper = gamma_tails(a, x)
    return upper if lower is None else 1 - lower


def igamma_slope(a, x):
    if a < 100 and x < 1:
        return mp.diff(lambda a: igamma(a, x), a, h=a * 1e-12)
    lower, upper = gamma_tails(a, x, is_derivative=True)
    return lower if upper is None else -upper


def igamma_curvature(a, x):
    return mp.diff(lambda a: igamma(a, x), a, 2)


def betainc(a, b, x):
    if max(a, b) < 100:
        return mp.betainc(a, b, 0, x, regularized=True)
    with mp.workdps(80):
        start, norm, rate = mp.log(x / (1 - x)), mp.log(mp.beta(a, b)), a - (a + b) * x
    lower, upper = tails(
        lambda u: a * u - (a + b) * mp.log1p(mp.exp(u)) - norm, start, rate, (a + b) * x * (1 - x)
    )
    return lower if upper is None else 1 - upper


def ndtri(p):
    if 1e-3 < p:
        return mp.erfinv(2 * p - 1) * mp.sqrt(2)
    return mp.findroot(lambda y: mp.log(mp.ncdf(y) / p), -mp.sqrt(-2 * mp.log(p)))


def zeta(x, q):
    """mpmath's error is absolute, so it needs more digits for a small value."""
    with mp.workdps(40 + int(min(x * mp.log10(max(q, 1)), 700))):
        count = int(max(mp.ceil(-q), 0))
        return mp.fsum((q + k) ** -x for k in range(count)) + mp.zeta(x, q + count)


def polygamma(n, x):
    return (-1) ** (n + 1) * mp.factorial(n) * zeta(n + 1, x) if x < 0 else mp.psi(int(n), x)


def lbeta(*x):
    with mp.workdps(350):
        return mp.fsum(map(mp.loggamma, x)) - mp.loggamma(mp.fsum(x))


def bessel(order, is_scaled):
    return lambda x: mp.besseli(order, x) * (mp.exp(-abs(x)) if is_scaled else 1)


def gamma_arguments(kind):
    a = np.concatenate([spread(1e-3, 1e3, 90), spread(1e-12, 1e-3, 15), spread(1e3, 1e30, 45)])
    near = a + signed(spread(1e-2, 30, len(a))) * np.sqrt(a)
    far = np.where(random.random(len(a)) < 0.7, spread(1e-2, 300, len(a)), spread(1e-30, 1, len(a)))
    return a, np.where((near > 0) & ((a > 100) | (random.random(len(a)) < 0.5)), near, far)


def beta_arguments(kind):
    a, b = (np.concatenate([spread(1e-2, 100, 90), spread(1e-5, 1e12, 110)]) for _ in "ab")
    logit = np.log((a + 1) / (b + 1))
    logit += signed(spread(1e-2, 20, len(a))) * np.sqrt(1 / (a + 1) + 1 / (b + 1))
    return a, b, np.minimum(1 / (1 + np.exp(-logit)), 1 - kind.epsneg)


def cases(kind):
    """Each name, function and columns of arguments, for the limits of a dtype."""

    def joined(*parts):
        return np.concatenate(parts)

    def whole_range(count):
        return spread(float(kind.tiny) * 4, float(kind.max) / 1e3, count)

    positive = [
        whole_range(60),
        random.uniform(0, 12, 120),
        around([1, 2, 1.46163214496836], kind, 60),
    ]
    negative = [
        -spread(1e-30, 1e6, 40),
        random.uniform(-12, 0, 60),
        around([-1, -4, -30], kind, 20),
    ]
    gammas = joined(*positive, *negative, around([-2.4570247382208, -0.504083008264], kind, 20))
    gammas = gammas[(gammas > 0) | (gammas.astype(kind.dtype) % 1 != 0)]
    yield "lgamma", lambda x: mp.re(mp.loggamma(x)), [gammas]
    yield "digamma", mp.digamma, [gammas]

    small, rest = spread(float(kind.tiny) * 4, 1, 70), spread(kind.eps, 1, 70)
    yield "erfinv", mp.erfinv, [signed(joined(small, 1 - rest, random.random(80)))]
    chances = joined(small, rest, 1 - rest, random.random(50), around([0.5], kind, 30))
    yield "ndtri", ndtri, [chances]
    yield "erfcinv", lambda x: -ndtri(x / 2) / mp.sqrt(2), [2 * chances]

    limit = np.log(float(kind.max))
    sizes = [random.uniform(0, 16, 90), spread(1e-30, limit, 30), random.uniform(8, limit + 3, 40)]
    for order in (0, 1):
        yield f"bessel_i{order}", bessel(order, False), [signed(joined(*sizes))]
        yield f"bessel_i{order}e", bessel(order, True), [signed(joined(*sizes, whole_range(40)))]

    yield "igamma", igamma, gamma_arguments(kind)
    yield "igammac", igammac, gamma_arguments(kind)
    yield "igamma_slope", igamma_slope, gamma_arguments(kind)
    if kind.bits == 64:
        a = spread(1e-2, 90, 30)
        yield "igamma_curvature", igamma_curvature, [a, (a + 1) * spread(0.1, 3, 30)]
    yield "betainc", betainc, beta_arguments(kind)
    parts = [joined(spread(1e-2, 100, 80), spread(1e-30, 1e30, 60)) for _ in range(2)]
    yield "lbeta", lbeta, parts

    q = joined(spread(1e-2, 1e3, 80), spread(1e-9, 1e30, 40), random.uniform(-40, 0, 30))
    orders = joined(
        random.integers(1, 8, 60), random.integers(1, 300, 20), random.integers(1, 12, 70)
    )
    yield "zeta", zeta, [joined(1 + spread(1e-6, 100, 120), orders[120:] + 1), q]
    yield "polygamma", polygamma, [orders, q]


def special_cases(kind):
    """The same for `tf.math.special`."""
    limit = np.log(float(kind.max))
    wide = np.r_[random.uniform(0, 4, 80), random.uniform(0, 40, 80), spread(1, 1e8, 40)]
    wide = np.r_[wide, spread(float(kind.tiny) * 4, float(kind.max) / 1e3, 60)]
    finite = np.r_[wide[wide < limit], random.uniform(8, limit, 40)]
    for order in (0, 1):
        yield f"bessel_j{order}", functools.partial(mp.besselj, order), [signed(wide)]
        yield f"bessel_y{order}", functools.partial(mp.bessely, order), [wide]
        yield f"bessel_k{order}", functools.partial(mp.besselk, order), [finite]
        yield f"bessel_k{order}e", lambda x, n=order: mp.besselk(n, x) * mp.exp(x), [wide]
    yield "dawsn", lambda x: x * mp.hyp1f1(1, 1.5, -x * x), [signed(wide)]
    yield "expint", mp.ei, [finite]
    yield "fresnel_cos", mp.fresnelc, [signed(wide)]
    yield "fresnel_sin", mp.fresnels, [signed(wide)]
    yield "spence", lambda x: mp.re(mp.polylog(2, 1 - x)), [np.r_[wide, around([1], kind, 30)]]


def main():
    tables = {}
    for table, dtype in itertools.product((cases, special_cases), ("float32", "float64")):
        for name, function, columns in table(np.finfo(dtype)):
            columns = np.array(columns).astype(dtype).astype(float)
            values = [float(function(*map(mp.mpf, arguments))) for arguments in columns.T]
            tables[f"{name} {dtype}"] = np.array([*columns, values])
    np.savez_compressed(pathlib.Path(__file__).with_suffix(".npz"), **tables)


if __name__ == "__main__":
    main()
