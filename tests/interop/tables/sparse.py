"""Scatters into tensors and variables, and IndexedSlices."""

from tests.interop.rows import Bad, Row
from tests.interop.tables.state import reference, resource

SLICES = "tf.IndexedSlices(x32, tf.constant([3, 0, 1]), tf.constant([5, 2]))"
BY_ROWS = "Mul Div Max Min".split()


def parts(slices):
    return slices.values, slices.indices, slices.dense_shape


ROWS = [
    Row("tf.tensor_scatter_nd_sub(x32, i41, y42)", "float32 float16 int32"),
    Row("tf.tensor_scatter_nd_max(x32, i41, y42)", "float32 float16 int64"),
    Row("tf.tensor_scatter_nd_min(x33, k52, y5)", "float64 int32"),
    Row("tf.tensor_scatter_nd_max(x3, [[1], [1], [0]], tf.gather(x3, [1, 1, 0]))"),
    Bad("tf.tensor_scatter_nd_max(x3, [[3]], y1)"),
    Bad("tf.tensor_scatter_nd_sub(x32, [[0]], y13)"),
    Row("tf.scalar_mul(y, x23), tf.math.scalar_mul(2, x3)", "float32 int32", skip="nothing"),
    Bad("tf.scalar_mul(y3, x3)"),
    Row("tf.convert_to_tensor(tf.IndexedSlices(x42, i4, tf.constant([3, 2])))", "float32 int64"),
    Row(f"tf.add_n([{SLICES}, y52]), tf.linalg.global_norm([{SLICES}, y52])"),
    Row(f"parts(tf.scalar_mul(3, -{SLICES})), parts(tf.clip_by_norm({SLICES}, 0.5))", parts=parts),
    Row(f"parts(tf.clip_by_global_norm([{SLICES}, y3], 1.0)[0][0])", parts=parts),
    Bad("tf.convert_to_tensor(tf.IndexedSlices(x32, i3))"),
    *(
        resource(
            f"tf.raw_ops.ResourceScatter{how}(resource=b, indices=i4, updates=v42)", "float32 int64"
        )
        for how in BY_ROWS
    ),
    *(reference(f"tf.raw_ops.Scatter{how}(ref=b, indices=k4, updates=v42)") for how in BY_ROWS),
    *(
        kind(f"tf.raw_ops.{prefix}ScatterNd{how}(ref=a, indices=i41, updates=y42)")
        for how in ("Max", "Min")
        for kind, prefix in ((resource, "Resource"), (reference, ""))
    ),
]
