"""Activations, losses, normalization and the other ops of tf.nn that have no window."""

import numpy as np

from tests.interop.rows import FLOATS, SOME, Bad, Row

EDGES = [-np.inf, -100, -6, -0.0, 0, 6, 100, np.inf, np.nan]
NORM = "x={x}, scale=y3, offset=z3, mean=w3, variance=u3"

ROWS = [
    Row("tf.nn.relu(x23), tf.nn.relu6(x23 * 4)", f"{FLOATS} int32 int8 uint8 int64"),
    Row("tf.nn.leaky_relu(x23, 0.25), tf.nn.leaky_relu(x23, 3)", f"{FLOATS} int32"),
    Row("tf.nn.elu(x23), tf.nn.selu(x23), tf.nn.softplus(x23)", f"{FLOATS} int32"),
    Row("tf.nn.softsign(x23), tf.nn.sigmoid(x23), tf.nn.tanh(x23)", "float32 float16"),
    Row("tf.nn.gelu(x23), tf.nn.gelu(x23, True)", "float32 float16 bfloat16 int32"),
    Row("tf.nn.gelu(a) * 1e9", a=[-6, -7], tolerance=5),
    Row("tf.nn.silu(x23), tf.nn.silu(x23, 2), tf.nn.silu(x23, y)", FLOATS),
    Row(
        "[f(a) for f in (tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu, tf.nn.selu, "
        "tf.nn.softplus, tf.nn.softsign)]",
        skip="gradient",
        a=EDGES,
    ),
    # TensorFlow gives NaN for -inf.
    Row("[f(tf.maximum(a, -1e30)) for f in (tf.nn.gelu, tf.nn.silu)]", skip="gradient", a=EDGES),
    Row(
        "[f(a) for f in (tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu, tf.nn.selu)]",
        skip="second",
        a=[0, 6],
    ),
    Row("tf.nn.relu([-1, 2]), tf.nn.relu6(7.5), tf.nn.leaky_relu([-1, 2]), tf.nn.silu([1.0])"),
    Row("tf.nn.softmax(x23), tf.nn.log_softmax(x3)", f"{FLOATS} int32"),
    Row("tf.nn.softmax(x234, 0), tf.nn.log_softmax(x234, axis=-2)"),
    Row("tf.nn.softmax(x03), tf.nn.log_softmax(x30)"),
    Row("tf.nn.softmax(a), tf.nn.log_softmax(a)", skip="gradient", a=[[-np.inf, 1], [1e30, 0]]),
    Bad("tf.nn.softmax(x)"),
    Bad("tf.nn.softmax(x23, 2)"),
    Row("tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(y23), x23)", FLOATS, "second"),
    Row("tf.nn.softmax_cross_entropy_with_logits(tf.one_hot(i24, 3, axis=1), x234, 1)"),
    Row("tf.nn.softmax_cross_entropy_with_logits([[0, 1, 0]], x23)", skip="ranks"),
    Row("tf.nn.softmax_cross_entropy_with_logits(tf.one_hot(i, 3), x3)"),
    Row("tf.nn.softmax_cross_entropy_with_logits(y03, x03)"),
    Bad("tf.nn.softmax_cross_entropy_with_logits(y24, x23)"),
    Row("tf.nn.sparse_softmax_cross_entropy_with_logits(i2, x23)", FLOATS),
    Row("tf.nn.sparse_softmax_cross_entropy_with_logits(k24, x243)"),
    Row("tf.nn.sparse_softmax_cross_entropy_with_logits(1, x3)"),
    Row("tf.nn.sparse_softmax_cross_entropy_with_logits(i0, x03)"),
    Bad("tf.nn.sparse_softmax_cross_entropy_with_logits([0, 3], x23)"),
    Bad("tf.nn.sparse_softmax_cross_entropy_with_logits(i3, x23)"),
    Bad("tf.nn.sparse_softmax_cross_entropy_with_logits(y2, x23)"),
    Row("tf.nn.sigmoid_cross_entropy_with_logits(u23, x23)", FLOATS),
    Row("tf.nn.sigmoid_cross_entropy_with_logits(labels=u3, logits=a)", a=[0, -20, 20]),
    Bad("tf.nn.sigmoid_cross_entropy_with_logits(u3, x23)"),
    Bad("tf.nn.sigmoid_cross_entropy_with_logits(logits=x23)"),
    Row("tf.nn.l2_loss(x23), tf.nn.l2_loss(x0), tf.nn.l2_loss(x)", f"{FLOATS} int32"),
    Row("tf.nn.bias_add(x23, y3), tf.nn.bias_add(x23, [1, 2, 3])", "float32 float16 int32 uint8"),
    Row("tf.nn.bias_add(x234, y3, 'NCW'), tf.nn.bias_add(x23222, y3, 'NCDHW')"),
    Row("tf.nn.bias_add(x03, y3, 'NWC')"),
    Bad("tf.nn.bias_add(x3, y3)"),
    Bad("tf.nn.bias_add(x23, y2)"),
    Bad("tf.nn.bias_add(x23, y3, 'CN')"),
    Row("tf.nn.batch_normalization(x23, y3, u3, z3, w3, 1e-3)", FLOATS),
    Row("tf.nn.batch_normalization(x23, y21, u, None, None, v)"),
    Row(
        "tf.nn.batch_normalization(tf.cast(x3, 'float16'), x3, u3 * 0, None, None, 1e-8)",
        "float32",
        "gradient",
    ),
    # TensorFlow's second derivative of a variance leaves out how the mean moves.
    Row("tf.nn.moments(x234, [0, -1])", f"{FLOATS} int32", "second"),
    Row("tf.nn.moments(x23, 1, keepdims=True), tf.nn.moments(x23, None)", skip="second"),
    Row("tf.nn.moments(x03, [0], shift=1.0)", skip="gradient"),
    Bad("tf.nn.moments(x23, [2])"),
    Row("tf.nn.dropout(x23, 0.5), tf.nn.dropout(x23, u, [2, 1], 3)", FLOATS, "values"),
    Row(
        "tf.nn.dropout(x23, 0), tf.nn.dropout(x23, u * 0), tf.nn.dropout(x0, 0.5)", skip="gradient"
    ),
    Row("tf.nn.dropout(x23, 1e-9, [None, 1])", skip="ranks"),
    Bad("tf.nn.dropout(x23, 1.0)"),
    Bad("tf.nn.dropout(x23, u2)"),
    Bad("tf.nn.dropout(i23, 0.5)"),
    Row("tf.nn.embedding_lookup(x34, i22), tf.nn.embedding_lookup(x3, k)", SOME),
    Row("tf.nn.embedding_lookup(x342, i2, 3), tf.nn.embedding_lookup(x3, [1], u)", FLOATS),
    Row("tf.nn.embedding_lookup(x32 * 0, i2, 0.1)"),
    Row("tf.nn.embedding_lookup([x22, y12], i5, max_norm=1.0)"),
    Bad("tf.nn.embedding_lookup(x34, [3])"),
    Bad("tf.nn.embedding_lookup([], [0])"),
    Row("tf.nn.depth_to_space(x2238, 2), tf.nn.space_to_depth(y2632, 3)", SOME),
    Row("tf.nn.depth_to_space(x0114, 2), tf.nn.space_to_depth(y1021, 2)"),
    Bad("tf.nn.depth_to_space(x1114, 3)"),
    Bad("tf.nn.depth_to_space(x1114, 1)"),
    Bad("tf.nn.space_to_depth(x1231, 2)"),
    Bad("tf.nn.space_to_depth(x221, 2)"),
    # Ops that only files hold.
    Row("tf.raw_ops.BiasAddV1(value=x23, bias=y3)"),
    Row("tf.raw_ops.BiasAddGrad(out_backprop=x234, data_format='NCHW')"),
    Row("tf.raw_ops.LRN(input=x1237)", "float32 float16"),
    Row("tf.raw_ops.LRN(input=x1237, depth_radius=2, bias=2, alpha=0.3, beta=0.75)"),
    Row("tf.raw_ops.LRN(input=x1223, depth_radius=0, beta=1.3)"),
    Row(f"tf.raw_ops.FusedBatchNorm({NORM.format(x='x2223')})[:5]"),
    Row(f"tf.raw_ops.FusedBatchNorm({NORM.format(x='x2223')}, is_training=False)[:3]"),
    Row(f"tf.raw_ops.FusedBatchNormV2({NORM.format(x='x2322')}, data_format='NCHW')[:5]"),
    Row(f"tf.raw_ops.FusedBatchNormV3({NORM.format(x='x2223')}, exponential_avg_factor=0.25)"),
    Row(f"tf.raw_ops.FusedBatchNormV3({NORM.format(x='x23212')}, data_format='NCDHW')"),
    Row(f"tf.raw_ops.FusedBatchNormV3({NORM.format(x='x1113')}, epsilon=0.01)"),
    Row(f"tf.raw_ops.FusedBatchNormV3({NORM.format(x='tf.cast(x2223, tf.half)')})", tolerance=100),
    Row(
        f"tf.raw_ops.FusedBatchNormV3({NORM.format(x='x2322')}, data_format='NCHW', "
        "is_training=False)[:3]"
    ),
    Row("tf.compat.v1.nn.fused_batch_norm(x2223, y3, z3)"),
]
