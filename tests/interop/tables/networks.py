"""The N-dimensional convolutions and pools of tf.nn, patches, and the rarer losses."""

import numpy as np

from tests.interop.rows import FLOATS, Bad, Row

ONES = "[1, 1, 1, 1, 1]"
WINDOW = "ksize=[1, 2, 2, 1], strides=[1, 1, 2, 1], padding='SAME'"
CTC = {
    "labels": np.int32([[1, 1, 2], [3, 2, 0], [0, 0, 0]]),
    "spelled": np.int32([3, 2, 0]),
    "frames": np.int32([5, 3, 2]),
}
ARGMAX = np.int64([0, 3, 2, 3, 1, 1, 6, 7]).reshape(2, 2, 1, 2)
SPARSE = {"at": np.int64([[0, 1], [2, 0], [2, 3]]), "whole": np.int64([3, 4])}


def per_example(tf, images, filters):
    def gradient(image):
        with tf.GradientTape() as tape:
            tape.watch(filters)
            loss = tf.nn.l2_loss(tf.nn.conv2d(image[None], filters, [2, 1], "SAME"))
        return tape.gradient(loss, filters)

    return tf.vectorized_map(gradient, images)


ROWS = [
    # With the sizes, its export has no groups, whose gradients TensorFlow's CPU kernels lack.
    Row("each(tf, x3432, w2223)", skip="ranks gradient import", each=per_example),
    Row("tf.nn.conv3d(x24332, w32223, [1, 2, 1, 2, 1], 'SAME')", "float32 float64 bfloat16"),
    Row(f"tf.nn.conv3d(x213222, w21221, {ONES}, 'VALID')", skip="nothing"),
    Bad(f"tf.nn.conv3d(x13333, w22221, {ONES}, 'SAME')"),
    Bad(f"tf.nn.conv3d(x13332, w22221, {ONES}, 'same')"),
    Row("tf.nn.convolution(x252, w323, 2, 'SAME')", skip="nothing"),
    Row("tf.nn.convolution(x1542, w2223, [2, 1], 'SAME', 'NHWC')", skip="nothing"),
    Row("tf.nn.convolution(x172, w321, padding='SAME', dilations=2)", skip="nothing"),
    Row("tf.nn.convolution(x15342, w22221, dilations=[3, 1, 2])", skip="nothing"),
    Bad("tf.nn.convolution(x33, w33)"),
    Bad("tf.nn.convolution(x1551, w2211, 2, dilations=2)"),
    Bad("tf.nn.convolution(x1551, w2211, dilations=0)"),
    Row("tf.nn.atrous_conv2d(x2542, w2323, 2, 'SAME')", skip="nothing"),
    Bad("tf.nn.atrous_conv2d(x152, w221, 2, 'SAME')"),
    Row("tf.nn.separable_conv2d(x1542, w2223, y1162, [1, 2, 2, 1], 'SAME')"),
    Row("tf.nn.separable_conv2d(x1542, w2221, y1123, [1, 1, 1, 1], 'VALID', dilations=[2, 2])"),
    Bad("tf.nn.separable_conv2d(x1542, w2221, y2123, [1, 1, 1, 1], 'SAME')"),
    Row("tf.nn.conv1d_transpose(x233, w323, [2, 5, 2], 2)"),
    Row("tf.nn.conv3d_transpose(x12223, w23223, [1, 4, 4, 3, 2], [2, 1, 1], 'VALID')"),
    Row("tf.nn.conv_transpose(x123, w223, [1, 4, 2], 2)"),
    Row("tf.nn.conv_transpose(x12122, w22232, [1, 3, 2, 4, 3], 2)"),
    Bad("tf.nn.conv_transpose(x123, w223, [4, 2], 2)"),
    Bad("tf.nn.conv3d_transpose(x12223, w22223, [1, 9, 9, 9, 2], 2)"),
    Row("tf.nn.max_pool1d(x252, 3, 2, 'SAME'), tf.nn.avg_pool1d(x252, [2], 1, 'VALID')"),
    Row("tf.nn.max_pool3d(x23432, 2, [2, 1, 2], 'SAME'), tf.nn.avg_pool3d(x23432, 2, 1, 'VALID')"),
    Bad("tf.nn.max_pool3d(x1332, 2, 1, 'SAME')"),
    Row("tf.nn.pool(x252, [3], 'MAX', [2], 'SAME'), tf.nn.pool(x1442, [2, 3], 'AVG')"),
    Row("tf.nn.pool(x272, [2], 'AVG', dilations=[3])"),
    Row("tf.nn.pool(x15342, [2, 2, 2], 'MAX', dilations=[3, 1, 2])"),
    Bad("tf.nn.pool(x252, [2], 'SUM')"),
    Bad("tf.nn.pool(x252, [2], 'MAX', [3])"),
    Bad("tf.nn.pool(x252, [2, 2], 'MAX')"),
    Bad("tf.nn.pool(x252, [2], 'MAX', padding='SAME', dilations=[2])"),
    Row("tf.nn.max_pool_with_argmax(x2542, [3, 2], 2, 'SAME')", f"{FLOATS} int8 uint8"),
    Row("tf.nn.max_pool_with_argmax(x2332 * 0, 2, 1, 'VALID', include_batch_in_index=True)"),
    Row("tf.nn.max_pool_with_argmax(x2332, 2, 1, 'SAME', output_dtype=tf.int32)", skip="gradient"),
    Bad("tf.nn.max_pool_with_argmax(x1332, 2, 1, 'SAME', 'NCHW')"),
    Row(
        f"tf.raw_ops.MaxPoolGradWithArgmax(input=x2222, grad=y2212, argmax=at, {WINDOW})",
        at=ARGMAX,
        skip="gradient",
    ),
    Row(
        "tf.extract_volume_patches(x23432, [1, 2, 3, 2, 1], [1, 2, 1, 2, 1], 'SAME')",
        "float32 float64 int32 uint8",
        "ranks",
    ),
    Row(
        f"tf.extract_volume_patches(x13332, [1, 2, 1, 3, 1], {ONES}, 'VALID')",
        skip="gradient static",
    ),
    Bad(f"tf.extract_volume_patches(x1332, {ONES}, {ONES}, 'SAME')"),
    Row(
        "tf.raw_ops.ExtractImagePatches(images=x2542, ksizes=[1, 2, 2, 1], strides=[1, 2, 1, 1],"
        " rates=[1, 1, 2, 1], padding='SAME')"
    ),
    Row(
        "tf.raw_ops.SparseSlice(indices=at, values=x3, shape=whole, start=[1, 0], size=[5, 2])",
        skip="gradient",
        **SPARSE,
    ),
    Row(
        "tf.raw_ops.SparseTensorDenseMatMul(a_indices=at, a_values=x3, a_shape=whole, b=y23,"
        " adjoint_a=True, adjoint_b=True)",
        **SPARSE,
    ),
    Row("tf.nn.local_response_normalization(x2236), tf.nn.lrn(x2236, 1, 2.0, 0.3, 0.6)"),
    Bad("tf.nn.lrn(x236)"),
    Row("tf.nn.bias_add(x23, y3)", "complex64"),
    # TensorFlow's own gradient of silu does not conjugate the slope.
    Row("tf.nn.silu(x23)", "complex64", "gradient"),
    Row("tf.nn.crelu(x23), tf.nn.crelu(x23, 0)", "float32 int32"),
    Row("tf.nn.weighted_moments(x234, [0, 2], u31)", "float32 float64 float16"),
    Row("tf.nn.weighted_moments(x23, [1], [[0], [2]], True)"),
    Row("tf.nn.weighted_cross_entropy_with_logits(u23, x23 * 30, v3)", "float32 float64"),
    Bad("tf.nn.weighted_cross_entropy_with_logits(u3, x23, 2.0)"),
    Row("tf.nn.log_poisson_loss(u23 * 4, x23), tf.nn.log_poisson_loss(u23 * 4, x23, True)"),
    Bad("tf.nn.log_poisson_loss(u3, x23)"),
    Row("tf.nn.compute_average_loss(x32), tf.nn.compute_average_loss(x0)", "float32 float64"),
    Row("tf.nn.compute_average_loss(x32, u3, i + 4), tf.nn.compute_average_loss(x3, u31, 0)"),
    Bad("tf.nn.compute_average_loss(x)"),
    Bad("tf.nn.compute_average_loss(x3, None, 2.0)"),
    Bad("tf.nn.compute_average_loss(x3, None, [2])"),
    Bad("tf.nn.compute_average_loss(x3, None, -1)"),
    Row("tf.nn.scale_regularization_loss([x, y]), tf.nn.scale_regularization_loss(x23)"),
    # TensorFlow's gradient of the loss has no gradient that is right.
    Row("tf.nn.ctc_loss(labels, x534, spelled, frames)", "float32 float16", "second", **CTC),
    Row("tf.nn.ctc_loss(labels, x355, spelled, frames, False, None, -1)", skip="second", **CTC),
    Bad("tf.nn.ctc_loss(labels, x53, spelled, frames)", **CTC),
    Bad("tf.nn.ctc_loss(labels, x534, spelled, frames, blank_index=4)", **CTC),
    Row("tf.nn.experimental.stateless_dropout(x45, 0.3, [1, 2])", FLOATS),
    Row("tf.nn.experimental.stateless_dropout(x45, u, k2, 'philox', [4, 1])"),
    Row("tf.nn.experimental.stateless_dropout(x45, 0.5, i2, noise_shape=[1, None])", skip="ranks"),
    Bad("tf.nn.experimental.stateless_dropout(x3, 1.0, [1, 2])"),
    Bad("tf.nn.experimental.stateless_dropout(i3, 0.5, [1, 2])"),
]
