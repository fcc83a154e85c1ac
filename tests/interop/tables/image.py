"""Resizing, cropping and box selection."""

import functools

import numpy as np

from tests.interop.rows import FLOATS, Bad, Row

METHODS = ["bilinear", "nearest", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"]
KERNELS = ["lanczos1", "box", "triangle", "keyscubic"]

# Whole, inside, flipped, partly outside, and a point.
BOXES = np.float32(
    [[0, 0, 1, 1], [0.1, 0.3, 0.8, 0.65], [1, 0.9, 0.2, 0.05], [-0.3, 0.4, 0.7, 1.3], [0.5] * 4]
)
_CORNERS = np.random.default_rng(0).uniform(0, 1, (40, 4)).astype(np.float32)
_SCORES = np.random.default_rng(1).integers(-2, 9, 40).astype(np.float32) / 8
FOUND = {"b": _CORNERS, "s": _SCORES, "skip": "gradient"}
NMS = "boxes=b, scores=s, max_output_size=30, iou_threshold=0.2"
SPOILED = np.ones((1, 30, 7, 1), np.float32)
SPOILED[0, 3, 2], SPOILED[0, 25, 6] = np.nan, np.inf

# TensorFlow has no second derivative of a resize, and takes a bilinear one's to be zero.
Resize = functools.partial(Row, skip="second")

ROWS = [
    *(Resize(f"tf.image.resize(x2572, [8, 3], '{method}')") for method in METHODS),
    *(
        Row(f"tf.image.resize(x_1_23_9_1, [2, 4], '{method}', antialias=True)")
        for method in METHODS[:4]
    ),
    # Large enough to be matrix products.
    Row("tf.image.resize(x_2_61_50_3, [13, 24], 'lanczos3', antialias=True)", skip="ranks"),
    Row("tf.image.resize(x_1_9_11_17, [40, 31], 'bicubic')", "float32 uint8", "ranks"),
    Row("tf.image.resize(x2572, [8, 3], 'area'), tf.image.resize(x2572, [1, 14], 'area')"),
    Resize("tf.image.resize(x1343, [6, 2])", "float32 float16 bfloat16 uint8 int64 bool"),
    Resize("tf.image.resize(x1343, [6, 2])", "float64", tolerance=1e3),
    Row("tf.image.resize(x1343, [6, 2], 'nearest')", f"{FLOATS} uint8 int64 bool"),
    Row(
        "[tf.image.resize(x1343, [2, 5], m) for m in ('bicubic', 'area', 'gaussian')]",
        "uint8 float16",
    ),
    Row("[tf.image.resize(x1343, [3, 4], m) for m in ('bilinear', 'bicubic', 'lanczos3')]"),
    Resize("tf.image.resize(x1111, [20, 3]), tf.image.resize(y_1_40_3_17, [3, 1])"),
    Row("tf.image.resize(x_1_31_9_3 * 25, [7, 20])", "uint8", tolerance=0),
    Row("tf.image.resize(x342, tf.shape(y53), tf.image.ResizeMethod.MITCHELLCUBIC)"),
    Row("tf.image.resize(x1342, i2 + 1, 'gaussian'), tf.image.resize(x1342, np.array([2, 2]))"),
    Resize("tf.image.resize(x1351, [9, 9], preserve_aspect_ratio=True)"),
    Row("tf.image.resize(x1521, i2 + 4, 'lanczos3', True)"),
    Row("tf.image.resize(x0342, [2, 2]), tf.image.resize(x0342, [2, 2], 'lanczos3')"),
    Row(
        "tf.image.resize(a, [60, 14], 'nearest'), tf.image.resize(a, [11, 9])",
        skip="gradient",
        a=SPOILED,
    ),
    Row("tf.image.resize(a, [3, 2], 'area')", skip="gradient", a=SPOILED),
    Bad("tf.image.resize(x33, [2, 2])"),
    Bad("tf.image.resize(x331, [2, 2, 1])"),
    Bad("tf.image.resize(x331, [2.0, 2.0])"),
    Bad("tf.image.resize(x331, k2)"),
    Bad("tf.image.resize(x331, [0, 2])"),
    Bad("tf.image.resize(x331, [-1, 2])"),
    Bad("tf.image.resize(x031, [2, 2])"),
    Bad("tf.image.resize(x331, [2, 2], 'linear')"),
    Row(
        "tf.image.crop_and_resize(x3562, b, i5, [3, 4])",
        "float32 float16 bfloat16 uint8",
        "second",
        b=BOXES,
    ),
    Row("tf.image.crop_and_resize(x3562, b, i5, [1, 5], 'nearest', -7)", skip="second", b=BOXES),
    Row("tf.image.crop_and_resize(x1111, np.float64([[0, 0, 1, 1]]), np.int64([0]), (2, 1))"),
    Row("tf.image.crop_and_resize(x1331, y04, i0, [2, 2])", skip="gradient"),
    # Rounding decides whether the last sample is inside.
    Row(
        "tf.image.crop_and_resize(x_1_38_23_1, tf.concat([u_40_2, u_40_2 * 0 + 1], 1), [0] * 40, [8, 7])",
        skip="gradient",
    ),
    Bad("tf.image.crop_and_resize(x1331, u14, [1], [2, 2])"),
    Bad("tf.image.crop_and_resize(x1331, u14, [0, 0], [2, 2])"),
    Bad("tf.image.crop_and_resize(x1331, u14, [0], [0, 2])"),
    Bad("tf.image.crop_and_resize(x1331, u14, [0], [2, 2], 'area')"),
    Row("tf.image.non_max_suppression(b, s, 100)", **FOUND),
    Row("tf.image.non_max_suppression(b, s, i + 5, u, 0.25)", **FOUND),
    Row(
        "[tf.image.non_max_suppression(b, s, n, t) for n, t in ((0, 0.5), (9, 0.0), (50, 1.0))]",
        **FOUND,
    ),
    Row("tf.image.non_max_suppression(x64, y6, 4, 0.1)", "float32 float16 float64"),
    Row("tf.image.non_max_suppression(x04, y0, 4)"),
    Row("tf.image.non_max_suppression([[0, 0, 1, 1], [0, 0, 0, 0]], np.float64([1, 2]), 2)"),
    Bad("tf.image.non_max_suppression(x64, y5, 4)"),
    Bad("tf.image.non_max_suppression(x64, y6, -1)"),
    Bad("tf.image.non_max_suppression(x64, y6, 4, 1.5)"),
    # Ops that only files hold.
    *(
        Row(f"tf.raw_ops.Resize{method}(images=x1572, size=[9, 3], align_corners={corners})")
        for method in ("Bilinear", "NearestNeighbor", "Bicubic")
        for corners in (False, True)
    ),
    Row("tf.raw_ops.ResizeArea(images=x1572, size=[9, 3], align_corners=True)"),
    *(
        Row(
            "tf.raw_ops.ScaleAndTranslate(images=x1571, size=[9, 4], scale=[1.5, 0.4], "
            f"translation=[2.0, -0.3], kernel_type='{kernel}')"
        )
        for kernel in KERNELS
    ),
    Row(f"tf.raw_ops.NonMaxSuppression({NMS}), tf.raw_ops.NonMaxSuppressionV2({NMS})", **FOUND),
    Row(
        f"tf.raw_ops.NonMaxSuppressionV4({NMS}, score_threshold=0.0, pad_to_max_output_size=True)",
        **FOUND,
    ),
    Row(f"tf.raw_ops.NonMaxSuppressionV5({NMS}, score_threshold=0.3, soft_nms_sigma=0.1)", **FOUND),
    Row(
        f"tf.raw_ops.NonMaxSuppressionV5({NMS}, score_threshold=-1.0, soft_nms_sigma=0.0)", **FOUND
    ),
]
