"""Complex numbers, and the rarer functions of arithmetic."""

import numpy as np

from tests.interop.rows import COMPLEX, FLOATS, NUMBERS, Bad, Row

EDGES = [0, -0.0, 1, -1, 3e38, np.inf, -np.inf, np.nan]
WIDE = [-np.inf, -1e30, -300.5, -0.5, 0, 200, 7e4, 2.0**31, 2.0**63, 1e30, np.inf]
# TensorFlow's bounds overflow to or from integers of 64 bits.
TARGETS = "('int8', 'uint8', 'int32', 'uint32', 'half', 'float32', 'complex64')"


def _each(names: str, call: str) -> str:
    return "[" + ", ".join(f"tf.math.{name}({call})" for name in names.split()) + "]"


ROWS = [
    Row("tf.complex(x21, y3), tf.complex(x, 2.0 * y)", "float32 float64"),
    Row("tf.complex(1.0, 2.0), tf.constant([1j, 2]), tf.cast(0.5, tf.complex128), tf.abs(3 + 4j)"),
    Bad("tf.complex(i3, i3)"),
    Bad("tf.complex(x3, tf.cast(x3, tf.float64))"),
    Row(_each("real imag conj angle", "x23"), f"{COMPLEX} float32 int32"),
    Bad("tf.math.conj(p3)"),
    Bad("tf.math.real(p3)"),
    Row(_each("abs sign negative square reciprocal reciprocal_no_nan", "x23"), COMPLEX),
    Row(_each("exp expm1 log log1p sqrt rsqrt sigmoid", "x23"), COMPLEX),
    Row(_each("sin cos tan sinh cosh tanh", "u23"), COMPLEX),
    Row(_each("asin acos atan asinh atanh", "x23"), COMPLEX),
    Row("tf.acosh(x23)", COMPLEX),
    Row(_each("add subtract multiply divide divide_no_nan pow", "x21, u3"), COMPLEX),
    Row("2j * x3 + 1, 0.5 - x3, 1j / u3, x3**2, u3**-3, 2**x3, x3 == x3[0], x3 != 1j", COMPLEX),
    # TensorFlow's gradients of these lack a conjugate. gradient_cases_complex.cc checks ours.
    Row(_each("multiply_no_nan xdivy xlogy xlog1py", "x21, u3"), COMPLEX, skip="gradient"),
    Row("tf.math.cumprod(x23, 1), tf.math.cumprod(x5, 0, True, True)", COMPLEX, skip="gradient"),
    Row("tf.reduce_prod(x232, [0, 2]), tf.reduce_prod(x03, 0)", COMPLEX, skip="second"),
    Row("tf.math.real(tf.math.squared_difference(x21, y3))", COMPLEX),
    Row(_each("reduce_sum reduce_mean cumsum", "x23, 1"), COMPLEX),
    Row("tf.add_n([x3, y3])", COMPLEX),
    Row("[tf.cast(x3, t) for t in ('complex64', 'complex128', 'double', 'int32')]", "complex64"),
    Row("tf.cast(x3, tf.complex64), tf.cast(x3, tf.float32)", "complex128", skip="gradient"),
    Row("tf.cast(x3, tf.complex64), tf.cast(x3, tf.complex128)", "float32 float64 int32 bool"),
    Row("tf.bitcast(x3, tf.float32), tf.bitcast(x32, tf.complex128)", "complex64", skip="gradient"),
    Bad("tf.maximum(x3, y3)", "complex64"),
    Bad("x3 < y3", "complex64"),
    Bad("tf.argmax(x3)", "complex64"),
    Bad("tf.round(x3)", "complex64"),
    Bad("x3 * 1j"),
    # Real numbers.
    Row(f"[tf.saturate_cast(a, t) for t in {TARGETS}]", "float32 float64", "gradient", 0, a=WIDE),
    Row(f"[tf.saturate_cast(x3 * 25, t) for t in {TARGETS}]", "int32 uint8 float16"),
    Row(
        "tf.saturate_cast(a, tf.complex64)", "complex128", skip="gradient", a=[1e300 + 2j, -1e300j]
    ),
    Row("tf.realdiv(x21, u3)", f"{FLOATS} complex64"),
    Row("tf.truncatediv(x21, u3), tf.truncatemod(x21, -u3)", "int32 int64 float32", "gradient"),
    Row("tf.math.xdivy(x21, u3), tf.math.xlog1py(x21, u3)", FLOATS),
    Row("tf.math.xdivy(a, a), tf.math.xlog1py(a, a - 1)", skip="gradient", a=[0, 1]),
    Row("tf.math.reciprocal_no_nan(a)", FLOATS, a=[0, 2, -0.5]),
    Row("tf.math.nextafter(x21, y3)", "float32 float64 float16", tolerance=0, skip="gradient"),
    Row("tf.math.nextafter(x21, y3)"),
    Row("tf.math.nextafter(a[:, None], a)", "float32", "gradient", 0, a=EDGES),
    Row("tf.math.accumulate_n([x3, y3, x3]), tf.math.accumulate_n([x3], [3], x3.dtype)", NUMBERS),
    Bad("tf.math.accumulate_n([])"),
    Bad("tf.math.accumulate_n([x3, y3], [2])"),
    Bad("tf.math.accumulate_n([x3, i3])"),
    Bad("tf.math.accumulate_n([x3], tensor_dtype=tf.int32)"),
    Row("[tf.math.polyval(c, x23) for c in ([y3, z, w21], [y3], [])]", "float32 int32 complex64"),
    Row("tf.math.zero_fraction(i23), tf.nn.zero_fraction(p3), tf.math.zero_fraction(x03)"),
    Row("tf.math.zero_fraction(a)", "complex64", a=[0, 1j, 1, 0]),
    Row(
        "tf.math.reduce_euclidean_norm(x23), tf.math.reduce_euclidean_norm(x232, [0, -1], True)",
        f"{FLOATS} int32",
    ),
    Row("tf.math.real(tf.math.reduce_euclidean_norm(x23, 1))", COMPLEX, skip="second"),
    Row("tf.math.reduce_euclidean_norm(a, 1)", skip="second", a=[[0, 0], [3, 4]]),
    Row(
        "tf.math.cumulative_logsumexp(x25, 1), tf.math.cumulative_logsumexp(x32, 0, False, True)",
        FLOATS,
        skip="second",
    ),
    Row("tf.math.cumulative_logsumexp(x7, 0, True)[1:]", skip="second"),
    Row(
        "[tf.math.cumulative_logsumexp(a, 0, e) for e in (False, True)]",
        skip="gradient",
        a=[-np.inf, -np.inf, -1000, 0, 1000, 1000, 1],
    ),
    Bad("tf.math.cumulative_logsumexp(x3, 1)"),
]
