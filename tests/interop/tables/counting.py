"""Segments, histograms and other ops that count or rank."""

import numpy as np

from tests.interop.rows import Bad, Row

IDS = np.array([0, 0, 2, 2, 2], np.int32)
SCORES = [[1, 3, 3, 2], [np.nan, 1, 0, 0], [0, 1, 2, np.inf], [4, 3, 2, 1], [4, 3, 2, 1]]
EDGES = [-9, -1, -0.5, 0, 0.25, 1.5, 2, np.inf]

ROWS = [
    Row("tf.math.segment_max(x52, a), tf.math.segment_min(x52, a)", "float32 int32", a=IDS),
    Row("tf.math.segment_mean(x52, a)", "float32 int32", a=IDS),
    Row("tf.math.segment_prod(x52, a)", "float32 int32", a=IDS),
    Row("tf.math.segment_mean(x52, a), tf.math.unsorted_segment_sum(x5, a, 4)", "complex64", a=IDS),
    # TensorFlow's gradient does not conjugate.
    Row("tf.math.segment_prod(x52, a)", "complex64", skip="gradient", a=IDS),
    Bad("tf.math.segment_mean(x3, [1, 0, 2])"),
    Row("tf.math.unsorted_segment_min(x52, a - 1, 3)", "float32 int32", a=IDS),
    Row("tf.math.unsorted_segment_prod(x52, a - 1, 3)", "float32 int32", a=IDS),
    Row("tf.math.unsorted_segment_mean(x232, i23 - 1, 3)", "float32 float16 int32 uint8"),
    Row("tf.math.unsorted_segment_sqrt_n(x52, a, 4)", "float32 float64", a=IDS),
    Bad("tf.math.unsorted_segment_mean(x3, [0, 1, 2], 2)"),
    Row("tf.math.confusion_matrix(i9, j9), tf.math.confusion_matrix(i41, k4, 4)"),
    Row("tf.math.confusion_matrix(i9, j9, 3, x9, tf.float32)"),
    Bad("tf.math.confusion_matrix([0, 3], [0, 1], 3)"),
    Bad("tf.math.confusion_matrix([0, 1], [0, -1])"),
    Bad("tf.math.confusion_matrix(i3, j3, weights=x2)"),
    Row("tf.math.in_top_k([2, 1, 3, 4, 1], a, 1), tf.nn.in_top_k(k5, a, k + 1)", a=SCORES),
    Row("tf.raw_ops.InTopK(predictions=x43, targets=i4, k=2)"),
    Row("tf.raw_ops.InTopKV2(predictions=x43, targets=i4, k=i)"),
    Bad("tf.math.in_top_k(i1, x43, 1)"),
    Bad("tf.math.in_top_k(i3, x3, 1)"),
    Row(
        "[(tf.math.is_non_decreasing(t), tf.math.is_strictly_increasing(t))"
        " for t in (a, a[0], x23, x0, x)]",
        "float32 int32",
        a=[[1, 2], [2, 3]],
    ),
    Bad("tf.math.is_non_decreasing(p3)"),
    Row("tf.histogram_fixed_width(a, [-1.0, 2.0], 6)", "float32 float64", a=EDGES),
    Row("tf.histogram_fixed_width(x55, [-2, 7], i + 2, tf.int64)", "int32 int64"),
    Row("tf.histogram_fixed_width_bins(a, [-1.0, 2.0], 6)", a=EDGES),
    Row("tf.histogram_fixed_width_bins(x23, b)", "float32 float64", b=[-1, 1]),
    Bad("tf.histogram_fixed_width(x3, [1.0, 1.0])"),
    Bad("tf.histogram_fixed_width(x3, [0.0, 1.0, 2.0])"),
    Bad("tf.histogram_fixed_width([np.nan], [0.0, 1.0])"),
    Bad("tf.histogram_fixed_width_bins(x3, [0.0, 1.0], 0)"),
]
