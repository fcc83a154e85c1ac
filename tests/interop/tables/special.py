"""Special functions. tests/accuracy has their error bounds."""

import numpy as np

from tests.interop.rows import FLOATS, Bad, Row

WIDE = "float32 float64"
EDGES = [-np.inf, -2, -1.5, -1, 0, 0.5, 1, 2, np.inf, np.nan]

ROWS = [
    Row("tf.math.lgamma(u23 * 12), tf.math.digamma(u23 * 12)", FLOATS),
    Row("tf.math.lgamma(u3 - 2), tf.math.digamma(u3 - 2)", "float64"),
    Row("tf.math.erfinv(u23 * 2 - 1), tf.math.ndtri(u23), tf.math.erfcinv(u23 * 2)", WIDE),
    Row("tf.math.bessel_i0e(x23 * 6), tf.math.bessel_i1e(x23 * 6)", WIDE),
    Row("tf.math.bessel_i0(x23), tf.math.bessel_i1(x23)", FLOATS),
    *(
        Row(f"tf.math.{name}(a)", "float64", "gradient", a=EDGES)
        for name in "lgamma digamma erfinv erfcinv ndtri bessel_i0e bessel_i1e".split()
    ),
    *(
        Row(f"tf.math.special.{name}(x29 * 4)", WIDE)
        for name in "bessel_j0 bessel_j1 dawsn fresnel_cos fresnel_sin".split()
    ),
    *(
        Row(f"tf.math.special.{name}(u29 * u29 * 12)", WIDE)
        for name in "bessel_k0 bessel_k0e bessel_k1 bessel_k1e bessel_y0 bessel_y1 spence".split()
    ),
    Row("tf.math.special.expint(u29 * 3), tf.math.log(tf.math.special.expint(u9 * 12 + 1))", WIDE),
    Row(
        "tf.math.special.expint(a), tf.math.special.spence(a)",
        "float64",
        "gradient",
        a=[-1, 0, 1, np.nan],
    ),
    # TensorFlow has no second derivative in `a`.
    Row("tf.math.igamma(u21 * 6, v3 * 6), tf.math.igammac(u21, v3 * 3)", WIDE, "second"),
    Row("tf.math.igamma(2.5, v3 * 6)"),
    Row(
        "tf.math.zeta(u21 * 4 + 1, v3 * 3), tf.math.polygamma(a, v3 * 3)",
        WIDE,
        "second",
        a=[[0], [2]],
    ),
    # TensorFlow's sum may stop too early for a negative argument.
    Row(
        "tf.math.zeta(np.float64(3), v3 - 2), tf.math.polygamma(np.float64(1), v3 - 2)",
        "float64",
        tolerance=20,
    ),
    *(
        Row(
            f"tf.math.{name}(a, b)",
            "float64",
            "gradient",
            a=[[-1], [0], [0.5], [1], [2], [3]],
            b=EDGES,
        )
        for name in "igamma igammac zeta polygamma".split()
    ),
    Row(
        "tf.math.betainc(u23 * 9, v23 * 3, u23[::-1]), tf.math.betainc(2.0, v, u23)", WIDE, "second"
    ),
    Row("tf.math.betainc(0.5, 3.0, u3)", WIDE),
    Row("tf.math.lbeta(u23 * 9), tf.math.lbeta(u3), tf.math.lbeta(u3 - 1)", "float64 float32"),
    Row("tf.math.lbeta(x20), tf.math.lbeta(x02)", skip="gradient"),
    Row("tf.raw_ops.IgammaGradA(a=u21 * 5, x=v3 * 5)", WIDE, "gradient"),
    Row("tf.raw_ops.RandomGammaGrad(alpha=u21 * 5, sample=v3 * 5)", WIDE, "gradient"),
    Bad("tf.math.lgamma(i)"),
    Bad("tf.math.igamma(u2, v3)"),
    Bad("tf.math.betainc(u2, v21, 0.5)"),
    Bad("tf.math.lbeta(u)"),
]
