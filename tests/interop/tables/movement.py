"""Ops that reshape tensors and move their elements about."""

import numpy as np

from tests.interop.rows import SOME, Bad, Row

EDGES = np.int32([[1, 0], [2, 1]])

ROWS = [
    Row("tf.shape(x23), tf.size(x23, tf.int64), tf.rank(x23), tf.identity(x23)", SOME),
    Row("tf.shape(x), tf.size(x03), tf.shape([[1]], tf.int64), tf.size(1), tf.rank([[1, 2]])"),
    Row("tf.stop_gradient(x3) * x3, tf.ensure_shape(y23, [None, 3]), tf.ensure_shape(x3, None)"),
    Bad("tf.ensure_shape(x23, [3, None])"),
    Row("tf.reshape(x23, [3, -1]), tf.transpose(y234, [1, 2, 0])", SOME),
    Row(
        "tf.reshape(x23, [-1]), tf.reshape(y1, []), tf.reshape(z03, (-1, 3)), tf.reshape(x23, [tf.shape(y1)[0], 6])",
        "int32",
    ),
    Row(
        "tf.reshape(x23, a), tf.reshape(x23, tf.shape(y32)), tf.reshape([1, 2], [2, 1])",
        a=np.int64([6, 1]),
    ),
    Bad("tf.reshape(x23, [4, -1])"),
    Bad("tf.reshape(x23, [-1, -1])"),
    Bad("tf.reshape(x23, [None, 3])"),
    Row("tf.transpose(x234), tf.transpose(y), tf.transpose(z23, a, True)", a=np.int64([1, 0])),
    Bad("tf.transpose(x23, [0, 0])"),
    Bad("tf.transpose(x23, [0])"),
    Row(
        "tf.expand_dims(x23, -1), tf.expand_dims(x23, i), tf.expand_dims(1, 0), tf.expand_dims(x23, [1])"
    ),
    Bad("tf.expand_dims(x23, 3)"),
    Bad("tf.expand_dims(x23, None)"),
    Row("tf.squeeze(x121), tf.squeeze(x121, -1), tf.squeeze(x121, [0, 2]), tf.squeeze(x121, [])"),
    Bad("tf.squeeze(x121, 1)"),
    Row("tf.concat([x21, y23, x21], -1), tf.stack([x21, z21], 1)", SOME),
    Row(
        "tf.concat([x03, y23], 0), tf.concat([y23], 0), tf.concat(y23, 0), tf.concat([[1], z2], 0)"
    ),
    Row("tf.concat([x222, y222], i), tf.concat(([1], [2, 3]), 0)"),
    Row("tf.stack([x, 1]), tf.stack([[1, 2], [3, 4]], -1), tf.stack([y23], -3), tf.stack([])"),
    Bad("tf.concat([x23, y32], 0)"),
    Bad("tf.concat([x, y], 0)"),
    Bad("tf.concat([x2, i2], 0)"),
    Bad("tf.concat([x2, y2], 1)"),
    Bad("tf.stack([x2, y3])"),
    Bad("tf.stack([x2, y2], 2)"),
    Row("tf.unstack(x23, 3, -1), tf.split(y24, 2, 1), tf.split(y24, [1, -1, 0], -1)", SOME),
    Row(
        "tf.unstack(x23), tf.unstack(y03), tf.split(x23, a, 1), tf.split(z222, 2, i)",
        a=np.int64([2, 1]),
    ),
    Bad("tf.unstack(x23, 3)"),
    Bad("tf.unstack(x23, axis=2)"),
    Bad("tf.split(x23, 2, 1)"),
    Bad("tf.split(x23, [1, 1], 1)"),
    Bad("tf.split(x23, tf.constant(2))"),
    Row("tf.slice(x34, [1, 0], [2, -1]), tf.strided_slice(x34, [0, 3], [3, 0], [2, -1])", SOME),
    Row("tf.slice(x34, i2, [1, 2]), tf.slice(x34, k2, k2 // 2), tf.slice(x34, [3, 0], [0, 4])"),
    Row("tf.strided_slice(x234, [1, 0, 0], [2, 0, 2], None, 4, 0, 2, 0, 1)"),
    Row(
        "x34[i, ::-2], x34[..., None, 1:], x34[-1], x34[k:9], x34[2:1], x34[:, i:i + 2], x34[x34 > 0]"
    ),
    Bad("tf.slice(x34, [2, 0], [2, 1])"),
    Bad("tf.strided_slice(x3, [0], [3], [0])"),
    Bad("x3[3]"),
    Bad("x3[0, 0]"),
    Bad("x3[1.0]"),
    Row("tf.tile(x23, [2, 1]), tf.broadcast_to(y31, [2, 3, 2]), tf.reverse(x23, [-1])", SOME),
    Row(
        "tf.tile(x23, k2), tf.tile(y, []), tf.broadcast_to(y, i2), tf.reverse(x23, []), tf.reverse(x23, (0, 1))"
    ),
    Bad("tf.tile(x23, [2])"),
    Bad("tf.tile(x3, [-1])"),
    Bad("tf.broadcast_to(x23, [3])"),
    Bad("tf.reverse(x23, [0, -2])"),
    Bad("tf.reverse(x23, 0)"),
    Row("tf.repeat(x23, 2, 1), tf.repeat(x23, [0, 3], 0)", SOME),
    Row(
        "tf.repeat(x23, 2), tf.repeat(y, 3), tf.repeat(x23, [2], -1), tf.repeat(x23, i, 0), tf.repeat([1, 2], 0)"
    ),
    Row("tf.repeat(x232, i3, 1), tf.repeat(y22, k4), tf.repeat(x232, j1, -1)"),
    Row("tf.repeat(z0, i0)", skip="static"),
    Bad("tf.repeat(x23, [1, 2], 1)"),
    Bad("tf.repeat(x23, 2, 2)"),
    Bad("tf.repeat(x3, -1)"),
    Bad("tf.repeat(x3, [[1]])"),
    Row(
        "tf.pad(x23, [[1, 0], [0, 2]]), tf.pad(x23, a, constant_values=x23[0, 0] * 0)",
        "float32 int8",
        skip="gradient",
        a=EDGES,
    ),
    Row("tf.pad(x23, [[1, 0], [0, 2]]), tf.pad(x23, [[0, 0], [i, 1]], 'constant')", SOME),
    Row(
        "tf.pad(x3, [[1, 2]], constant_values=7), tf.pad([1], [[1, 1]]), tf.pad(y0, [[1, 0]])",
        skip="second",
    ),
    Row(
        "tf.pad(x23, [[1, 1], [2, 0]], 'REFLECT'), tf.pad(x23, [[2, 1], [3, 3]], 'SYMMETRIC')", SOME
    ),
    Row("tf.pad(x23, a, 'reflect')", a=EDGES),
    Row("tf.pad(y03, [[0, 0], [1, 1]], 'SYMMETRIC')", skip="gradient"),
    Bad("tf.pad(x3, [[3, 0]], 'REFLECT')"),
    Bad("tf.pad(x3, [[0, 4]], 'SYMMETRIC')"),
    Bad("tf.pad(x3, [[1, 1]], 'WRAP')"),
    Bad("tf.pad(x3, [[-1, 1]])"),
    Bad("tf.pad(x23, [[1, 1]])"),
    Row("tf.reverse_sequence(x342, [4, 0, 3], 1, 0)", SOME),
    Row("tf.reverse_sequence(x324, k4, 0, 2), tf.reverse_sequence(x324, i3, seq_axis=2)"),
    Bad("tf.reverse_sequence(x23, [4, 1], 1, 0)"),
    Bad("tf.reverse_sequence(x23, [-1, 1], 1, 0)"),
    Bad("tf.reverse_sequence(x23, [1], 1, 0)"),
    Bad("tf.reverse_sequence(x23, [1, 1], 0, 0)"),
    Row("tf.roll(x34, 1, -1), tf.roll(x34, [-4, 2, 7], [0, 1, 1])", SOME),
    Row(
        "tf.roll(x34, i - 5, 1), tf.roll(x34, k2, [1, 0]), tf.roll(y03, 1, 0), tf.roll([1, 2], 0, 0)"
    ),
    Bad("tf.roll(x3, 1, 1)"),
    Bad("tf.roll(x23, [1, 1], [0])"),
    Bad("tf.roll(x, 1, 0)"),
    Row("tf.space_to_batch(x2332, [2, 3], [[1, 0], [2, 1]])", "float32 int64"),
    Row(
        "tf.space_to_batch(x143, [2], [[0, 0]]), tf.space_to_batch(y133, b, a)",
        skip="export-ranks",
        a=EDGES,
        b=np.int64([2, 2]),
    ),
    Row("tf.batch_to_space(x6221, [2, 3], [[1, 0], [2, 1]])", "float32 int64"),
    Row("tf.batch_to_space(x4221, 2, a), tf.batch_to_space(y23, [2], [[0, 0]])", a=EDGES),
    Bad("tf.space_to_batch(x133, [2], [[0, 0]])"),
    Bad("tf.space_to_batch(x14, [0], [[0, 0]])"),
    Bad("tf.batch_to_space(x33, [2], [[0, 0]])"),
    Bad("tf.batch_to_space(x21, [2], [[2, 1]])"),
]
