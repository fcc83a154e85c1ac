"""Ragged tensors: their ops, and the functions that take them."""

from tests.interop.rows import Bad, Row, calls

RAGGED = "tf.RaggedTensor"
# Words in capitals stand for these. Each has 4 rows.
NAMED = {
    "WORDS": f"{RAGGED}.from_row_splits(x6, [0, 2, 2, 3, 6])",
    "OTHERS": f"{RAGGED}.from_row_lengths(y6, [2, 0, 1, 3])",
    "FULL": f"{RAGGED}.from_row_lengths(x6, [2, 1, 1, 2])",
    "VECTORS": f"{RAGGED}.from_row_splits(x62, [0, 2, 2, 3, 6])",
    "NESTED": f"{RAGGED}.from_nested_row_splits(x7, [[0, 2, 2, 3, 5], [0, 3, 4, 4, 6, 7]])",
    "PLACES": f"{RAGGED}.from_row_splits(i5, [0, 2, 2, 3, 5])",
}


def parts(*results):
    """The tensors of each result, which are its values and its row splits if it is ragged."""
    return [
        [x.flat_values, *x.nested_row_splits] if hasattr(x, "flat_values") else x for x in results
    ]


def sparse(x):
    return x.indices, x.values, x.dense_shape


def spelled(code):
    for name, text in NAMED.items():
        code = code.replace(name, text)
    return code


def row(code, dtypes="float32", skip="", **given):
    # TensorFlow folds constant splits into static shapes. ragged_test.py checks the others.
    skip = f"nothing static {skip}"
    return Row(f"parts({spelled(code)})", dtypes, skip, parts=parts, sparse=sparse, **given)


# What depends only on the values of `x`, `y` and so on, and has a gradient for them.
ON_VALUES = """
    WORDS.to_tensor(), VECTORS.to_tensor(y2), NESTED.to_tensor(y)
    WORDS.to_tensor(shape=[5, 2]), NESTED.to_tensor(shape=[2, None, 4])
    sparse(VECTORS.to_sparse()), sparse(NESTED.to_sparse())
    tf.RaggedTensor.from_sparse(WORDS.to_sparse())
    tf.RaggedTensor.from_value_rowids(x4, [0, 0, 2, 2], 5), tf.RaggedTensor.from_row_starts(x4, [0, 3])
    tf.RaggedTensor.from_row_limits(x4, [1, 4]), tf.RaggedTensor.from_uniform_row_length(WORDS, 2)
    tf.RaggedTensor.from_tensor(x342, [4, 0, 9]), tf.RaggedTensor.from_tensor(x342, ragged_rank=2)
    tf.RaggedTensor.from_tensor(x233, ([3, 1], [3, 0, 1, 2]))
    NESTED.merge_dims(0, 1), NESTED.merge_dims(1, 2), VECTORS.merge_dims(1, -1), NESTED.merge_dims(0, 2)
    WORDS[0], WORDS[-1, 1], NESTED[3], NESTED[0, 1], VECTORS[3, :, 0]
    WORDS[1:], WORDS[::-2], WORDS[:, :2], WORDS[:, -2:], WORDS[:, ::-1]
    NESTED[:, 1:, :1], VECTORS[..., 1], WORDS[None], WORDS[:, None], WORDS[..., None]
    WORDS + OTHERS, 2 * WORDS - y, WORDS * y41, VECTORS + y2, NESTED * y411
    VECTORS * OTHERS[..., None], y211 + WORDS, -abs(WORDS) ** 2
    tf.tanh(NESTED), tf.maximum(WORDS, y), tf.nn.relu(VECTORS), tf.clip_by_value(WORDS, -1.0, 1.0)
    tf.add_n([WORDS, OTHERS]), tf.where(WORDS > 0, WORDS, OTHERS), tf.zeros_like(WORDS)
    tf.reduce_sum(WORDS), tf.reduce_sum(WORDS, 0), tf.reduce_sum(VECTORS, 1), tf.reduce_sum(VECTORS, -1)
    tf.reduce_sum(NESTED, 0), tf.reduce_sum(NESTED, 1), tf.reduce_sum(NESTED, [1, 2])
    tf.reduce_max(FULL, 1), tf.reduce_min(FULL, 0), tf.reduce_sum(WORDS, 1, keepdims=True)
    tf.reduce_mean(FULL, 1), tf.reduce_mean(WORDS, 0), tf.math.reduce_variance(WORDS)
    tf.math.unsorted_segment_sum(WORDS, [1, 0, 1, 1], 3), tf.math.unsorted_segment_mean(x5, PLACES.values, 3)
    tf.nn.softmax(WORDS), tf.cumsum(WORDS, 1), tf.cumsum(VECTORS, 1, True, True)
    tf.concat([WORDS, y23], 0), tf.concat([WORDS, y42, OTHERS], 1), tf.concat([VECTORS, VECTORS], 2)
    tf.stack([WORDS, OTHERS]), tf.stack([WORDS, OTHERS], 1), tf.ragged.stack([x3, y2])
    tf.ragged.stack([x23, y12])
    tf.gather(WORDS, [3, 0, 3]), tf.gather(NESTED, [3, 0]), tf.gather(x32, PLACES)
    tf.gather(WORDS, PLACES), tf.gather(FULL, PLACES * 0, batch_dims=1), tf.gather(VECTORS, [1], axis=2)
    tf.gather_nd(WORDS, [[3, 2], [0, 1]]), tf.gather_nd(NESTED, [[0, 1]])
    tf.nn.embedding_lookup(x32, PLACES), tf.matmul(VECTORS, y423)
    tf.ragged.boolean_mask(WORDS, OTHERS > 0), tf.ragged.boolean_mask(x34, p34)
    tf.ragged.boolean_mask(NESTED, p4)
    tf.tile(WORDS, [2, 2]), tf.reverse(NESTED, [0, 2]), tf.squeeze(tf.expand_dims(WORDS, 2), [2])
    tf.ragged.map_flat_values(tf.multiply, WORDS, OTHERS), *tf.split(WORDS, [1, 3])
    tf.ragged.stack_dynamic_partitions(x42, [2, 0, 2, 1], 4)
"""
WITHOUT_GRADIENTS = """
    WORDS.row_lengths(), NESTED.row_lengths(2), VECTORS.row_lengths(2), WORDS.nrows()
    NESTED.bounding_shape(), VECTORS.bounding_shape(1), *NESTED.nested_value_rowids()
    tf.size(VECTORS), tf.rank(NESTED), tf.shape(WORDS)[0], tf.cast(WORDS, tf.int32)
    tf.reduce_any(WORDS > 0, 1), tf.reduce_all(WORDS > 0, 0), tf.reduce_prod(WORDS, 1)
    tf.reduce_max(WORDS, 1), tf.reduce_mean(PLACES), tf.where(WORDS > 0), tf.one_hot(PLACES, 3)
    tf.math.bincount(PLACES), tf.math.bincount(PLACES, axis=-1, minlength=4)
    tf.math.bincount(PLACES, axis=-1, maxlength=2, binary_output=True)
    tf.RaggedTensor.from_tensor(i44, padding=0), tf.RaggedTensor.from_tensor(i332, padding=[0, 0])
    tf.ragged.range(i4), tf.ragged.range(k4, -1, -2), tf.ragged.range(u3, 2.0, 0.5)
    tf.ragged.row_splits_to_segment_ids([0, 0, 3, 4]), tf.ragged.segment_ids_to_row_splits(tf.sort(k5), 4)
    tf.ragged.constant([[1, 2], [], [3]]), tf.ragged.constant([[[1.0, 2]], []], ragged_rank=1)
    tf.ragged.constant([[], [[]]]), tf.ragged.constant([['a'], []], row_splits_dtype=tf.int32)
    tf.ragged.constant([1, 2]), tf.ragged.constant([[], []], tf.int64, inner_shape=(3,), ragged_rank=1)
"""
IN_FILES = """
    tf.raw_ops.RaggedGather(params_nested_splits=[tf.constant([0, 2, 2, 6])], params_dense_values=x62, indices=i23, OUTPUT_RAGGED_RANK=2)
    tf.raw_ops.RaggedBincount(splits=[0, 2, 2, 6], values=i6, size=2, weights=x6)
    tf.raw_ops.RaggedFillEmptyRows(value_rowids=[0, 0, 3], values=x3, nrows=5, default_value=y)
    tf.raw_ops.RaggedFillEmptyRowsGrad(reverse_index_map=[0, 1, 4], grad_values=x6)
    tf.raw_ops.RaggedTensorToTensor(shape=-1, values=x4, default_value=y, row_partition_tensors=[3, [0, 0, 2], [0, 1, 4, 4]], row_partition_types=['FIRST_DIM_SIZE', 'VALUE_ROWIDS', 'ROW_SPLITS'])
"""
REFUSED = """
    tf.RaggedTensor.from_row_splits(x3, i1 * 0 + tf.constant([0, 2, 1, 3]))
    tf.RaggedTensor.from_row_lengths(x3, i2 + 2)
    tf.RaggedTensor.from_value_rowids(x3, i1 + tf.constant([1, 0, 2]))
    WORDS[:, 0]
    WORDS + y43
    tf.gather(WORDS, i1 + 4)
    tf.ragged.constant([1, [2]])
    tf.ragged.range(i2, 5, 0)
"""

ROWS = [
    *map(row, calls(ON_VALUES)),
    *(row(code, skip="gradient") for code in calls(WITHOUT_GRADIENTS)),
    *(Row(code, skip="gradient nothing static") for code in calls(IN_FILES)),
    *(Bad(spelled(code)) for code in calls(REFUSED)),
    row("tf.zeros(tf.type_spec_from_value(WORDS).shape[:1])", skip="gradient"),
    row(
        "tf.map_fn(lambda row: row[::-1] * y, NESTED), tf.map_fn(tf.square, WORDS)",
        skip="gradient",
        holds="RaggedTensorToVariant RaggedTensorFromVariant",
    ),
    row("NESTED.to_tensor(), VECTORS[::-1, 1:], tf.concat([WORDS, OTHERS], 1)", "string bool int8"),
]
