"""Ops on each element."""

from tests.interop.rows import Row

UNARY = """abs asinh atan ceil cos cosh erf erfc exp expm1 floor is_finite is_inf is_nan negative
    rint round sigmoid sign sin sinh softplus square tanh"""
OF_POSITIVES = "acos asin atanh log log1p reciprocal rsqrt sqrt tan"
BINARY = """add equal greater greater_equal less less_equal maximum minimum multiply multiply_no_nan
    not_equal squared_difference subtract"""
DIVISIONS = "atan2 divide divide_no_nan floordiv floormod truediv xlogy"

ROWS = [
    *(Row(f"tf.math.{op}(x23)") for op in UNARY.split()),
    *(Row(f"tf.math.{op}(u23)") for op in OF_POSITIVES.split()),
]
