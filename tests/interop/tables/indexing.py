"""Ops that read and write at indices that are data."""

import numpy as np

from tests.interop.rows import SOME, Bad, Row

SHORT = np.int16([[2], [0]])

ROWS = [
    Row("tf.gather(x34, s), tf.gather_nd(x34, s)", skip="gradient", s=SHORT),
    Row("tf.math.unsorted_segment_sum(x21, s, 3)", skip="gradient", s=SHORT),
    Row("tf.gather(x34, i22), tf.gather(x34, k5, axis=-1)", SOME),
    Row(
        "tf.gather(x34, 1), tf.gather(x34, i0), tf.gather([4, 5, 6], [2, 0]), tf.gather(y333, i2, axis=j)"
    ),
    Row("tf.gather(x234, i25, batch_dims=1), tf.gather(x234, i25, axis=2, batch_dims=1)"),
    Row("tf.gather(x234, k232, batch_dims=2), tf.gather(x234, i2, axis=1, batch_dims=1)"),
    Row("tf.gather(x234, i232, axis=-1, batch_dims=-1), tf.gather(x234, i232, batch_dims=-1)"),
    Row("tf.gather(x5, u3), tf.gather_nd(x5, u31)", "int16 int8", skip="import"),
    Bad("tf.gather(x3, [3])"),
    Bad("tf.gather(x3, [-1])"),
    Bad("tf.gather(x3, [0.0])"),
    Bad("tf.gather(x23, [0], axis=2)"),
    Bad("tf.gather(x23, i31, batch_dims=1)"),
    Row("tf.gather_nd(x334, i52), tf.gather_nd(x334, k223)", SOME),
    Row("tf.gather_nd(x34, [1]), tf.gather_nd(x34, i02), tf.gather_nd(x34, i20)", skip="gradient"),
    Row("tf.gather_nd(x234, i21, 1), tf.gather_nd(x234, k252, 1), tf.gather_nd(x234, i2351, 2)"),
    Bad("tf.gather_nd(x34, [[3, 0]])"),
    Bad("tf.gather_nd(x3, [[0, 0]])"),
    Bad("tf.gather_nd(x23, i31, 1)"),
    Bad("tf.gather_nd(x23, i21, 2)"),
    Row("tf.scatter_nd(i51, x52, [3, 2])", "float32 float16 int64 uint8 bool"),
    Row(
        "tf.scatter_nd(k232, x23, [3, 4]), tf.scatter_nd([[1]], [2], [3]), tf.scatter_nd(i01, y0, [2])"
    ),
    Bad("tf.scatter_nd([[3]], x1, [3])"),
    Bad("tf.scatter_nd([[0]], x2, [3])"),
    Row("tf.tensor_scatter_nd_update(x32, [[2], [0]], y22)", SOME),
    Row(
        "tf.tensor_scatter_nd_update(x32, [[2, 1]], [5]), tf.tensor_scatter_nd_update(x32, i01, y02)"
    ),
    Row("tf.tensor_scatter_nd_add(x33, k52, y5)", "float32 float16 int32 bool"),
    Row("tf.tensor_scatter_nd_add(x32, i221, y222), tf.tensor_scatter_nd_add([1, 2], [[0]], [5])"),
    Bad("tf.tensor_scatter_nd_update(x3, [[3]], y1)"),
    Bad("tf.tensor_scatter_nd_add(x32, [[0]], y13)"),
    Row("tf.boolean_mask(x52, a)", SOME, a=np.array([True, False, True, True, False])),
    Row(
        "tf.boolean_mask(x234, p23), tf.boolean_mask(x234, q4, 2), tf.boolean_mask([1, 2], [False] * 2)"
    ),
    Bad("tf.boolean_mask(x3, p2)"),
    Bad("tf.boolean_mask(x3, True)"),
    Row("tf.dynamic_partition(x52, i5, 4)", SOME),
    Row(
        "tf.dynamic_partition(x232, i23, 3), tf.dynamic_partition(y2, 1, 2), tf.dynamic_partition(z02, i0, 1)"
    ),
    Bad("tf.dynamic_partition(x3, [0, 1, 2], 2)"),
    Bad("tf.dynamic_partition(x3, [0, -1, 1], 2)"),
    Bad("tf.dynamic_partition(x3, [0, 1], 2)"),
    Row("tf.dynamic_stitch([a, 1], [x222, y2])", SOME, a=np.int32([[4, 0], [2, 3]])),
    Row("tf.dynamic_stitch([[0, 2], [1]], [x2, y1]), tf.dynamic_stitch([i0], [z02])"),
    Row("tf.dynamic_stitch([[0, 1], [1]], [x2, y1])", skip="gradient"),
    Row(
        "tf.dynamic_stitch(tf.dynamic_partition(tf.range(5), i5, 3), tf.dynamic_partition(x52, i5, 3))"
    ),
    Bad("tf.dynamic_stitch([[0, -1]], [x2])"),
    Bad("tf.dynamic_stitch([[0, 1]], [x3])"),
    Bad("tf.dynamic_stitch([[0], [1]], [x12, y13])"),
]
