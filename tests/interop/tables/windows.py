"""Convolutions and pools.

TensorFlow's CPU kernels lack channels first, and the gradients of groups and dilations. nn_test.py
compares those with the forms that are compared here.
"""

from tests.interop.rows import FLOATS, Bad, Row

PADS = "[[0, 0], [1, 2], [0, 1], [0, 0]]"
VOLUME = "strides=[1, 2, 1, 2, 1], padding='SAME'"

ROWS = [
    Row("tf.nn.conv2d(x2542, w3223, [2, 1], 'SAME')", f"{FLOATS} int32 int64"),
    Row("tf.nn.conv2d(x1442, w2223, [1, 3, 2, 1], 'VALID')"),
    Row(f"tf.nn.conv2d(x1332, w2221, None, {PADS})"),
    Row("tf.nn.conv2d(x1652, w2321, 2, 'SAME', dilations=[3, 2])", "float32 int32", "gradient"),
    Row("tf.nn.conv2d(x1334, w2226, 1, 'SAME')", skip="gradient"),
    Row("tf.nn.conv2d(x23332, w2223, 1, 'VALID')", skip="nothing"),
    Row("tf.nn.conv2d(x0332, w2223, 1, 'SAME')"),
    Row("tf.nn.conv2d(y1112, w2223, 1, 'VALID')", skip="gradient"),
    Row("tf.nn.conv2d(x1331, [[[[2]]]], 1, 'SAME')"),
    Row("tf.nn.conv2d(x1332 * 123456789, w2221 * 98765431, 1, 'SAME')", "int32"),
    Bad("tf.nn.conv2d(x1333, w2221, 1, 'SAME')"),
    Bad("tf.nn.conv2d(x1332, w5521, 1, 'VALID')"),
    Bad("tf.nn.conv2d(x332, w2221, 1, 'VALID')"),
    Bad("tf.nn.conv2d(x1332, w2221, [1, 1, 1], 'SAME')"),
    Bad("tf.nn.conv2d(x1332, w2221, 0, 'SAME')"),
    Bad("tf.nn.conv2d(x1332, w2221, 1, 'same')"),
    Bad("tf.nn.conv2d(x1332, w2221, 1, 'EXPLICIT')"),
    Bad("tf.nn.conv2d(x1332, w2221, 1, [[1, 1], [1, 1]])"),
    Bad("tf.nn.conv2d(x1332, w2221, 1, 'SAME', 'HWNC')"),
    Row("tf.nn.conv1d(x252, w323, 2, 'SAME')", "float32 float16 int32"),
    Row("tf.nn.conv1d(x2252, w223, [1, 2, 1], 'VALID')", skip="nothing"),
    Row("tf.nn.conv1d(x172, w221, [1], 'VALID', dilations=3)", skip="gradient"),
    Bad("tf.nn.conv1d(x252, w323, 2, 'SAME', 'WNC')"),
    Bad("tf.nn.conv1d(x252, w323, [1, 2], 'SAME')"),
    Row("tf.nn.conv2d_transpose(x2323, w3223, [2, 5, 4, 2], 2)", f"{FLOATS} int32"),
    Row("tf.nn.conv2d_transpose(x1223, w2223, [tf.shape(x1223)[0], 6, 3, 2], [3, 1], 'VALID')"),
    Row(f"tf.nn.conv2d_transpose(x1433, w3223, np.int32([1, 3, 3, 2]), 1, {PADS})"),
    Row(
        "tf.raw_ops.Conv2DBackpropInput(input_sizes=[4, 3], filter=w2213, out_backprop=x2223,"
        " strides=[1, 2, 2, 1], padding='SAME')"
    ),
    Bad("tf.nn.conv2d_transpose(x1223, w2223, [1, 6, 6, 2], 2)"),
    Bad("tf.nn.conv2d_transpose(x1223, w2223, [-1, 4, 4, 2], 2)"),
    Row("tf.nn.depthwise_conv2d(x2542, w3223, [1, 2, 2, 1], 'SAME')", FLOATS),
    Row(f"tf.nn.depthwise_conv2d(x1332, w2221, [1, 1, 1, 1], {PADS})"),
    Row("tf.nn.depthwise_conv2d(x1542, w2322, [1, 1, 1, 1], 'SAME', dilations=[3, 2])"),
    Row("tf.nn.depthwise_conv2d(x1542, w2221, [1, 1, 1, 1], 'VALID', dilations=[2, 1])"),
    Row(f"tf.nn.depthwise_conv2d(x1442, w2221, [1, 1, 1, 1], {PADS}, dilations=[2, 2])"),
    Bad("tf.nn.depthwise_conv2d(x1333, w2221, [1, 1, 1, 1], 'SAME')"),
    Row("tf.nn.max_pool2d(x2542, [3, 2], 2, 'SAME')", f"{FLOATS} int8 uint8 int32 int64"),
    Row("tf.nn.max_pool2d(x1552 * 0, 2, [1, 1, 3, 1], 'VALID')", skip="second"),
    Row(f"tf.nn.max_pool2d(x1442, 3, 2, {PADS})", "float32 int16", "second"),
    Row("tf.nn.max_pool2d(x1226, [1, 1, 1, 3], [1, 1, 1, 3], 'VALID')", skip="gradient"),
    Row(
        "tf.nn.max_pool2d(x0332, 2, 1, 'SAME'), tf.nn.avg_pool2d(y1222, 3, 1, 'VALID')",
        skip="gradient",
    ),
    Row("tf.nn.avg_pool2d(x2542, [3, 2], 2, 'SAME')", f"{FLOATS} int32"),
    Row("tf.nn.avg_pool2d(x1332, 7, None, 'SAME')"),
    Row("tf.nn.max_pool(x252, 2, 2, 'SAME'), tf.nn.avg_pool(x252, [3], 1, 'VALID')"),
    Row("tf.nn.max_pool(x152, 3, 2, [[0, 0], [2, 1], [0, 0]], 'NWC')", skip="second"),
    Row("tf.nn.max_pool(x1442, 2, 1, 'VALID'), tf.nn.avg_pool(x1442, 3, 2, 'SAME', 'NHWC')"),
    Row("tf.nn.max_pool(x23432, [2, 3, 2], [2, 1, 2], 'SAME')", "float32 bfloat16 int32"),
    Row("tf.nn.avg_pool(x23432, [2, 3, 2], [2, 1, 2], 'SAME')", "float32 bfloat16"),
    Row("tf.nn.max_pool(x13332, 2, 1, 'VALID'), tf.nn.avg_pool(x13332, 2, 1, 'VALID', 'NDHWC')"),
    Bad("tf.nn.max_pool(x33, 2, 1, 'SAME')"),
    Bad("tf.nn.max_pool(x12221, 2, 1, [[0, 0]] * 5)"),
    Bad("tf.nn.max_pool2d(x1331, 0, 1, 'SAME')"),
    Bad("tf.nn.max_pool2d(x1331, [2, 2, 2], 1, 'SAME')"),
    Bad("tf.nn.max_pool2d(x1331, 5, 1, 'VALID')"),
    Bad(f"tf.nn.max_pool2d(x1331, 1, 1, {PADS})"),
    Bad("tf.nn.avg_pool2d(x331, 2, 1, 'SAME')"),
    Bad(f"tf.nn.avg_pool2d(x1331, 3, 1, {PADS})"),
    # Ops that only files hold.
    Row(
        "tf.raw_ops.MaxPoolV2(input=x1442, ksize=[1, 2, 3, 1], strides=[1, 2, 1, 1], padding='SAME')"
    ),
    Row(f"tf.raw_ops.Conv3D(input=x24332, filter=w32223, {VOLUME})", "float32 float64"),
    Row(
        f"tf.raw_ops.Conv3DBackpropInputV2(input_sizes=[1, 3, 2, 3, 2], filter=w22223, "
        f"out_backprop=x12223, {VOLUME})"
    ),
]
