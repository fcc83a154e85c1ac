"""Ops on each element."""

import numpy as np

from tests.interop.rows import ALL, FLOATS, INTEGERS, NUMBERS, Bad, Row

KINDS = f"{FLOATS} int32 int8 uint8 uint64 bool"
UNARY = """abs asinh atan ceil cos cosh erf erfc exp expm1 floor is_finite is_inf is_nan log_sigmoid
    negative rint round sigmoid sign sin sinh softplus square tanh"""
OF_POSITIVES = "acos asin atanh log log1p reciprocal rsqrt sqrt tan"
BINARY = """add equal greater greater_equal less less_equal maximum minimum multiply multiply_no_nan
    not_equal squared_difference subtract"""
DIVISIONS = "atan2 divide divide_no_nan floordiv floormod truediv xlogy"
BITWISE = "bitwise_and bitwise_or bitwise_xor"
EDGES = np.float32([0, -0.0, 0.5, -1.5, 2.5, 1, -1, 90, -90, np.inf, -np.inf, np.nan])
PAIRS = np.float32([0, 1.5, -2, np.inf, np.nan])


def _each(names: str, call: str) -> str:
    return "[" + ", ".join(f"tf.math.{name}({call})" for name in names.split()) + "]"


ROWS = [
    *(Row(f"tf.math.{op}(x23)", KINDS) for op in UNARY.split()),
    *(Row(f"tf.math.{op}(u23)", KINDS) for op in OF_POSITIVES.split()),
    *(Row(f"tf.math.{op}(x21, y3)", KINDS) for op in BINARY.split()),
    *(Row(f"tf.math.{op}(x21, u3)", KINDS) for op in DIVISIONS.split()),
    *(Row(f"tf.bitwise.{op}(x21, y3)", f"{INTEGERS} float32") for op in BITWISE.split()),
    Row("tf.bitwise.invert(x3)", f"{INTEGERS} bool"),
    Row("tf.bitwise.left_shift(x21, u3), tf.bitwise.right_shift(x21, u3)", INTEGERS),
    Row("tf.math.acosh(u3 + 1)", FLOATS),
    Row("tf.pow(u21, v3)", KINDS),
    Row("tf.pow(x3, 2), x3**3, 2**x3, x3**0"),
    Row("tf.logical_and(p21, q3), tf.logical_or(p21, q3), tf.math.logical_xor(p21, q3), ~q3"),
    Row("tf.add(x3, y3), x3 == y3, x3 != '1'", "string"),
    Row("tf.add_n([x23, y23, x23]), tf.add_n([y23]), tf.add_n((x23, y23))", NUMBERS),
    Row("x23 // 3, x23 % -3, x23 / 2, 7 // u3, 7 % u3, -x23, abs(x23)", "int32 int64 float32"),
    Row("tf.math.mod(x23, -u3), tf.math.floordiv(x23, -u3)", "float32 int32"),
    Row("tf.sin(x03), tf.add(x03, y3), tf.maximum(x, y)"),
    Row(
        "tf.maximum(a, 1.0), tf.minimum(a, 1.0), tf.abs(a), tf.clip_by_value(a, 0, 1)", a=[0, 1, 2]
    ),
    Row(_each(f"{UNARY} {OF_POSITIVES} acosh", "a"), skip="gradient", a=EDGES[np.abs(EDGES) != 90]),
    Row(_each("log_sigmoid sigmoid softplus tanh erf erfc", "a"), a=[90, -90, 20, -20]),
    Row(_each(f"{BINARY} {DIVISIONS} pow", "a[:, None], a"), skip="gradient", a=PAIRS),
    Row("tf.math.divide_no_nan(a, b), tf.math.xlogy(b, a)", skip="second", a=[1, 2], b=[0, 3]),
    # Python's values.
    Row("tf.add(1, 2), tf.subtract(1.0, 2), tf.divide(1, 2), tf.truediv(1, 2), tf.sqrt(4.0)"),
    Row("tf.abs([-1, 2]), tf.square([[1.5]]), tf.equal('a', 'a'), tf.logical_not(True)"),
    Row("2 * x3, [1, 2, 3] - x3, tf.divide(2, u3)", "float32 float64 int64"),
    Row("tf.exp(np.float64(1)), tf.add(np.int64([1]), 2), tf.multiply(np.ones(3), 0.1)"),
    Row("tf.math.divide_no_nan(3, 2), tf.math.divide_no_nan(3.0, 0), tf.round(2.5), tf.round(3)"),
    Bad("tf.add(x3, y2)"),
    Bad("tf.add(x3, i3)"),
    Bad("tf.add(i3, 0.5)"),
    Bad("tf.truediv(x3, i3)"),
    Bad("tf.sqrt(4)"),
    Bad("tf.logical_and(i3, i3)"),
    Bad("tf.math.floordiv(i3, 0)"),
    Bad("tf.math.floormod(i3, 0)"),
    Bad("tf.pow(i3, -1)"),
    Bad("tf.add_n([])"),
    Bad("tf.add_n([x3, y1])"),
    # Casts.
    Row("[tf.cast(u4 * 9, t) for t in ('int8', 'uint64', tf.half, tf.double, tf.bool)]", NUMBERS),
    Row("tf.cast(x23, tf.int32), tf.cast(p3, tf.float32), tf.cast(1.5, tf.int32)"),
    Row("tf.cast([1, 2], np.float64), tf.cast(k3 - 1, tf.uint8), tf.cast(x3, x3.dtype)"),
    Bad("tf.cast(x3, tf.float32)", "string"),
    Row("tf.bitcast(x23, tf.uint8)", f"{NUMBERS} bool", skip="gradient"),
    Row(
        "tf.bitcast(x23, tf.int32), tf.bitcast(x32, tf.int64), tf.bitcast(x, tf.int16)",
        skip="gradient",
    ),
    Row("tf.bitcast(x04, tf.float32), tf.bitcast(x4, tf.int32)", "uint8"),
    Bad("tf.bitcast(x23, tf.int64)"),
    Bad("tf.bitcast(x, tf.int64)"),
    # Choices.
    Row("tf.where(p21, x3, y23)", ALL),
    Row("tf.where(p3, 1, 2), tf.where(p3, x3, 0), tf.where(p3, 0.5, x), tf.where(True, x3, y3)"),
    Row("tf.where(x23)", "bool float32 int64"),
    Row("tf.where(p0), tf.where(p232)"),
    Bad("tf.where(p3, x3)"),
    Bad("tf.where(i3, x3, y3)"),
    Row("tf.clip_by_value(x23, -u3, v21)", "float32 float16 int32"),
    Row("tf.clip_by_value(x23, 0, 1), tf.clip_by_value([1, 5], 2, 3)", "float32 uint8"),
    Bad("tf.clip_by_value(x3, y23, 9.0)"),
]
