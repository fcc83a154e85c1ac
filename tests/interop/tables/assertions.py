"""Assertions about signs, dtypes and shapes, and the checks on all results."""

from tests.interop.rows import Bad, Row, calls


def checked(tf, function):
    tf.debugging.enable_check_numerics()
    try:
        return function()
    finally:
        tf.debugging.disable_check_numerics()


HOLD = """
    assert_negative(-u23), tf.debugging.assert_non_positive(0 * u23)
    assert_none_equal(u23, -u23, 2, 'same')
    assert_rank(u23, 2), tf.assert_rank(u23, i * 0 + 2)
    assert_rank_at_least(u23, 1), tf.debugging.assert_rank_in(u23, [0, 2])
    assert_integer(i), tf.debugging.assert_type(u23, tf.float32), tf.debugging.assert_scalar(1)
    assert_shapes([(u23, ('N', 3)), (x2, 'N'), (y423, (..., 'N', None)), (z, ()), (z, [1])])
"""
FAIL = """
    assert_negative(0 * u23)
    assert_non_positive(u23)
    assert_none_equal([1, 2], 2)
    assert_all_finite(tf.math.log(-u2), 'bad')
    assert_rank(x23, 1)
    assert_rank(x23, [2])
    assert_rank(x23, k)
    assert_rank_at_least(x23, 3)
    assert_rank_in(x23, [0, 1])
    assert_integer(x)
    assert_type(x, tf.float64)
    assert_scalar(x1)
    assert_same_float_dtype([x, i])
    assert_same_float_dtype([i])
    assert_shapes([(x23, ('N', 'N'))])
    assert_shapes([(x23, ('N', 3)), (y3, ('N',))])
    assert_shapes([(x23, (3,))])
    assert_shapes([(x23, (2, ...))])
    assert_shapes([(x2, 2)])
"""

ROWS = [
    *(Row(f"[tf.debugging.{call}, u23 + 1][-1]") for call in calls(HOLD)),
    *(Bad(f"tf.debugging.{call}") for call in calls(FAIL)),
    Row("[tf.debugging.assert_near(x2, x2 + 0.01j, atol=0.02), -x2][-1]", "complex64"),
    Bad("tf.debugging.assert_near(x2, x2 + 0.01j)", "complex64"),
    Row("tf.debugging.assert_all_finite(x23, 'bad')"),
    Row("tf.cast(i, tf.debugging.assert_same_float_dtype([x, None, y2]))", "float64"),
    Row("checked(tf, lambda: tf.math.log(u23) + tf.norm(u23))", checked=checked),
    Bad("checked(tf, lambda: tf.math.log(-u23))", checked=checked),
    Bad("checked(tf, lambda: u23 / 0)", checked=checked),
]
