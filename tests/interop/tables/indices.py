"""Functions of shapes, indices and permutations."""

import numpy as np

from tests.interop.rows import Bad, Row

ORDER = np.array([3, 0, 4, 1, 2], np.int32)


def static_shapes(tf):
    """With -1 for a size that is not known."""
    pairs = [([2, 1], [3]), ([None, 1, None], [4, 1]), ([None], [3]), ([], [1])]
    shapes = [tf.broadcast_static_shape(*map(tf.TensorShape, pair)) for pair in pairs]
    return [tf.constant([-1 if n is None else n for n in s.as_list()]) for s in shapes]


ROWS = [
    Row("tf.math.invert_permutation(a), tf.math.invert_permutation([1, 2, 0])", a=ORDER),
    Row("tf.math.invert_permutation(tf.cast(tf.argsort(x_300), tf.int64))", skip="gradient"),
    Row("tf.math.invert_permutation(i0)"),
    Bad("tf.math.invert_permutation(a)", a=np.array([0, 0, 1], np.int32)),
    Bad("tf.math.invert_permutation(a)", a=np.array([0, -1, 1], np.int32)),
    Bad("tf.math.invert_permutation(a)", a=np.array([0, 3, 1], np.int32)),
    Bad("tf.math.invert_permutation(i22)"),
    Row("tf.broadcast_dynamic_shape(tf.shape(x21), tf.shape(y413))"),
    Bad("tf.broadcast_dynamic_shape([2], [3])"),
    Row("f(tf)", f=static_shapes),
    Bad("tf.broadcast_static_shape(tf.TensorShape([2]), tf.TensorShape([3]))"),
    Row("tf.shape_n([x23, y4]), tf.shape_n([x23], tf.int64)"),
    Row("tf.identity_n([x23, i4, y2])"),
    Row("tf.unravel_index(i5 * 7, [2, 3, 4]), tf.unravel_index(k, k3 + 2)"),
    Bad("tf.unravel_index(i5 + 6, [2, 3])"),
    Bad("tf.unravel_index(i5, [2, 0])"),
    Row("tf.unique_with_counts(i9), tf.unique_with_counts(k9, tf.int64).count"),
    Row("tf.space_to_batch_nd(x2332, [2, 3], [[1, 0], [2, 1]])"),
    Row("tf.required_space_to_batch_paddings(i2 + 5, [4, 3])", skip="nothing"),
    Row("tf.required_space_to_batch_paddings([5, 6], [4, 3], i22)", skip="nothing"),
    Bad("tf.required_space_to_batch_paddings([5, 6], [4])"),
]
