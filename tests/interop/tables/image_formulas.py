"""Colours, geometry, measures, random changes and boxes of tf.image."""

import functools

import numpy as np

from tests.interop.rows import FLOATS, Bad, Row, calls

_RANDOM = np.random.default_rng(0)
BYTES = _RANDOM.integers(0, 256, (2, 4, 5, 3)).astype(np.uint8)
# Grey, black, ties between channels, and levels outside [0, 1].
ODD = np.float32(
    [[[0.5] * 3, [0] * 3, [1, 1, 0], [0, 1, 1], [1, 0, 1], [-0.5, 0.2, 0.1], [2, 0.2, 1]]]
)
FOUND = {
    "b": _RANDOM.uniform(-0.1, 1.1, (2, 30, 3, 4)).astype(np.float32),
    "c": np.sort(_RANDOM.uniform(0, 1, (2, 30, 2, 2)), 2).reshape(2, 30, 4).astype(np.float32),
    "s": _RANDOM.uniform(0, 1, (2, 30, 3)).astype(np.float32),
}
# A turn, and a perspective that reaches far outside.
WARPS = np.float32(
    [[0.8, -0.6, 1.7, 0.6, 0.8, -1.2, 0, 0], [2.9, 0.3, -9.1, 0.2, 3.1, -6.3, 0.03, -0.02]]
)

# TensorFlow has no gradient for these, or one that is not the derivative.
Plain = functools.partial(Row, skip="gradient")
# TensorFlow takes an unknown rank to be that of one image.
Ranked = functools.partial(Row, skip="nothing")
Boxes = functools.partial(Row, skip="gradient", **FOUND)

COLORS = [
    *(
        Plain(f"[tf.image.convert_image_dtype(a, to, True) for to in {dtypes}]", a=BYTES)
        for dtypes in [("float32", "float64", "float16"), ("uint16", "int8", "int32", "int64")]
    ),
    Plain("[tf.image.convert_image_dtype(x34, to, True) for to in ('uint8', 'int16', 'float64')]"),
    Row("tf.image.convert_image_dtype(x34 * 999, tf.uint8)", "int16"),
    Row("tf.image.rgb_to_hsv(u2343)", "float32 float64", "nothing second"),
    Plain("tf.image.hsv_to_rgb(u2343)", FLOATS),
    Plain("tf.image.rgb_to_hsv(a), tf.image.hsv_to_rgb(a)", a=ODD),
    *(
        Row(f"tf.image.{name}(u243)", "float32 float64")
        for name in ("rgb_to_yuv", "yuv_to_rgb", "rgb_to_yiq", "yiq_to_rgb")
    ),
    Row("tf.image.rgb_to_grayscale(u2343), tf.image.grayscale_to_rgb(x341)"),
    Row("tf.image.rgb_to_grayscale(a), tf.image.grayscale_to_rgb(a[..., :1])", a=BYTES),
    Row(
        "tf.image.adjust_brightness(u343, x), tf.image.adjust_brightness(u343, 1)",
        "float32 float16",
    ),
    Row("tf.image.adjust_contrast(u2343, 1.7)"),
    Row("tf.image.adjust_gamma(u343, 0.6, 1.5), tf.image.adjust_gamma(u343, v)"),
    Plain("tf.image.adjust_hue(u2343, 0.3), tf.image.adjust_hue(a, -u)", a=ODD),
    Plain("tf.image.adjust_saturation(u2343, 1.6), tf.image.adjust_saturation(a, u)", a=ODD),
    Row(
        "[f(a, 0.37) for f in (tf.image.adjust_brightness, tf.image.adjust_contrast, "
        "tf.image.adjust_gamma, tf.image.adjust_hue, tf.image.adjust_saturation)]",
        a=BYTES,
    ),
    Row("tf.image.per_image_standardization(x2343)", "float32 uint8"),
    Plain("tf.image.per_image_standardization(x343 * 1e-3)"),
    Row("tf.raw_ops.RGBToHSV(images=u43), tf.raw_ops.HSVToRGB(images=u43)", skip="gradient"),
    Plain("tf.raw_ops.AdjustHue(images=u243, delta=u)"),
    Plain("tf.raw_ops.AdjustSaturation(images=u243, scale=u)"),
    Plain("tf.raw_ops.AdjustContrastv2(images=u243, contrast_factor=u)"),
    Bad("tf.image.adjust_saturation(u234, 2)"),
    Bad("tf.image.grayscale_to_rgb(u343)"),
    Bad("tf.image.adjust_gamma(u343, -1)"),
    Bad("tf.image.adjust_hue(u343, 1.5)"),
    Bad("tf.image.adjust_contrast(u343, u2)"),
    Bad("tf.image.per_image_standardization(x34)"),
]

GEOMETRY = [
    *(
        Row(f"tf.image.{name}(x342), tf.image.{name}(x2341)", "float32 uint8")
        for name in ("flip_left_right", "flip_up_down", "transpose")
    ),
    Row("[tf.image.rot90(x342, k) for k in (-1, 0, 1, 2)], tf.image.rot90(x2341)"),
    Row("tf.image.rot90(x342, i + 1), tf.image.rot90(x2331, i - 1)"),
    Row("tf.image.crop_to_bounding_box(x562, 1, 2, 3, 4)", "float32 uint8"),
    Ranked("tf.image.crop_to_bounding_box(x2562, i, j, 3, j + 1)"),
    Row("tf.image.pad_to_bounding_box(x342, 1, 0, 6, 5)", "float32 uint8"),
    Ranked("tf.image.pad_to_bounding_box(x2342, i, j, 6, j + 5)"),
    Row("[tf.image.central_crop(x_10_7_2, share) for share in (0.7, 0.3, 1)]"),
    Row("tf.image.central_crop(x2671, u)", skip="gradient"),
    Row("[tf.image.resize_with_crop_or_pad(x562, *size) for size in [(2, 9), (8, 3), (5, 6)]]"),
    Ranked("tf.image.resize_with_crop_or_pad(x2561, i + 3, j + 6)"),
    Row(
        "tf.image.resize_with_pad(x371, 9, 9), tf.image.resize_with_pad(x731, 5, 8)", skip="second"
    ),
    Ranked("tf.image.resize_with_pad(x2561, 4, i + 7, 'nearest')", "float32 uint8"),
    Row(
        "tf.image.extract_patches(x2562, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1], 'SAME')",
        skip="ranks",
    ),
    Plain(
        "[tf.image.extract_glimpse(x2672, [3, 4], y22, centered, normalized, 'zero') "
        "for centered in (False, True) for normalized in (False, True)]"
    ),
    Row(
        "[tf.image.extract_glimpse(x2672, [3, 9], y22, noise=n) for n in ('uniform', 'gaussian')]",
        skip="values",
    ),
    Plain(
        "[op(input=x2672, size=[3, 2], offsets=u22, centered=c, normalized=n, uniform_noise=False, "
        "noise='zero') for op in (tf.raw_ops.ExtractGlimpse, tf.raw_ops.ExtractGlimpseV2) "
        "for c in (False, True) for n in (False, True)]"
    ),
    *(
        Plain(
            "[tf.raw_ops.ImageProjectiveTransformV3(images=x2562, transforms=t, output_shape=[7, 9], "
            f"fill_value=2.0, interpolation='{interpolation}', fill_mode=mode) "
            "for mode in ('CONSTANT', 'REFLECT', 'WRAP', 'NEAREST')]",
            dtypes,
            t=WARPS + np.float32([0.0013] * 6 + [0, 0]),
        )
        for interpolation, dtypes in [("NEAREST", "float32 uint8"), ("BILINEAR", "float32 float16")]
    ),
    Plain(
        "tf.raw_ops.ImageProjectiveTransformV2(images=x2562, transforms=t, output_shape=i2 + 3, "
        "interpolation='BILINEAR')",
        t=WARPS[:1],
    ),
    *(
        Row(
            f"tf.nn.{name}(x2672, y232, [1, 2, 1, 1], '{padding}', 'NHWC', [1, 1, 2, 1])",
            "float32 int32",
            "ranks second",
        )
        for name, padding in [
            ("dilation2d", "SAME"),
            ("dilation2d", "VALID"),
            ("erosion2d", "SAME"),
        ]
    ),
    Plain(
        "tf.raw_ops.Dilation2D(input=x1452, filter=[[[1.0, 2]], [[0, -1]]], strides=[1] * 4, "
        "rates=[1] * 4, padding='SAME')"
    ),
    Plain(
        "[op(input=x2452, filter=[[[1.0, 2]], [[0, -1]]], out_backprop=y2232, strides=[1, 2, 2, 1], "
        "rates=[1] * 4, padding='SAME') "
        "for op in (tf.raw_ops.Dilation2DBackpropInput, tf.raw_ops.Dilation2DBackpropFilter)]"
    ),
    *map(
        Bad,
        calls("""
        tf.image.flip_left_right(x34)
        tf.image.rot90(x341, [1])
        tf.image.crop_to_bounding_box(x341, 1, 0, 3, 4)
        tf.image.crop_to_bounding_box(x341, -1, 0, 2, 2)
        tf.image.crop_to_bounding_box(x341, 0, 0, 0, 2)
        tf.image.pad_to_bounding_box(x341, 1, 0, 3, 4)
        tf.image.central_crop(x341, 1.5)
        tf.image.resize_with_crop_or_pad(x34, 2, 2)
        tf.image.resize_with_pad(x341, 0, 2)
        """),
    ),
]

MEASURES = [
    Row("tf.image.image_gradients(x2342)", "float32 int32"),
    Row("tf.image.sobel_edges(x2342)", "float32 float64"),
    Row("tf.image.total_variation(x2342), tf.image.total_variation(x342)"),
    Row("tf.image.psnr(u2342, v2342, 1.0), tf.image.psnr(u342, v2342, 2)"),
    Row("tf.image.psnr(a, a // 2, 255), tf.image.ssim(a, a // 2, 255, 3)", a=BYTES),
    Row("tf.image.ssim(u_2_12_13_2, v_2_12_13_2, 1.0)", tolerance=5),
    Row("tf.image.ssim(u562, v562, 2.0, 4, 0.8, 0.02, 0.05, True)", tolerance=5),
    Row(
        "tf.image.ssim_multiscale(u_2_13_14_2, u_2_13_14_2 + v_2_13_14_2 / 4, 1.0, (0.2, 0.5, 0.3), 3)",
        tolerance=5,
    ),
    Bad("tf.image.image_gradients(x342)"),
    Bad("tf.image.psnr(u342, v341, 1.0)"),
    Bad("tf.image.ssim(u_10_12_1, v_10_12_1, 1.0)"),
]

CHANGES = {
    "flip_left_right": "x6231",
    "flip_up_down": "x6321",
    "crop": "x673, [2, 3, 3]",
    "brightness": "u343, 0.4",
    "contrast": "u2343, 0.5, 2",
    "hue": "u343, 0.4",
    "saturation": "u343, 0.5, 2",
}
SAMPLE = "image_size=[40, 60, 3], bounding_boxes=c[:1, :2]"

RANDOM = [
    *(Row(f"tf.image.random_{name}({given})", skip="values") for name, given in CHANGES.items()),
    *(
        Plain(f"[tf.image.stateless_random_{name}({given}, i2 + n) for n in range(3)]")
        for name, given in CHANGES.items()
    ),
    Row("[tf.image.stateless_random_flip_left_right(x231, [n, 7]) for n in range(6)]"),
    Row("tf.image.stateless_random_crop(x67, j2 + 2, [3, 4])"),
    Boxes(
        f"[tf.image.stateless_sample_distorted_bounding_box({SAMPLE}, seed=i2 + n, "
        "min_object_covered=n / 8) for n in range(9)]"
    ),
    Row(
        "tf.image.stateless_sample_distorted_bounding_box(k3 + 50, tf.zeros([0, 0, 4]), [1, 2], 0.1, "
        "[0.4, 3], [0.1, 0.3], 5, True)"
    ),
    Boxes(f"tf.image.sample_distorted_bounding_box({SAMPLE}, seed=3)", skip="values"),
    Boxes(
        f"tf.raw_ops.SampleDistortedBoundingBox({SAMPLE}), "
        f"tf.raw_ops.SampleDistortedBoundingBoxV2({SAMPLE}, min_object_covered=0.5)",
        skip="values",
    ),
    Bad("tf.image.random_crop(x341, [4, 4, 1])"),
    Bad("tf.image.random_brightness(u343, -1)"),
    Bad("tf.image.random_hue(u343, 0.6)"),
    Bad("tf.image.random_contrast(u343, 2, 1)"),
    Bad("tf.image.sample_distorted_bounding_box([5, 5, 3], tf.zeros([1, 0, 4]))"),
]

BOXES = [
    Boxes("tf.image.combined_non_max_suppression(b, s, 4, 10, 0.2, 0.3)"),
    Boxes("tf.image.combined_non_max_suppression(b[:, :, :1], s, 3, 20, 0.1, 0.8, True, False)"),
    Boxes("tf.image.combined_non_max_suppression(b, s, i + 1, j + 40)"),
    Boxes("tf.image.non_max_suppression_with_scores(c[0], s[0, :, 0], 9, 0.3)"),
    Boxes("tf.image.non_max_suppression_with_scores(c[0], s[0, :, 0], 9, 1.0, 0.1, 0.5)"),
    Boxes("tf.image.non_max_suppression_overlaps(u99, v9, 5, 0.7, 0.2)"),
    Boxes("tf.image.non_max_suppression_padded(c[0], s[0, :, 0], 20, 0.2, 0.3, tile_size=8)"),
    Boxes("tf.image.non_max_suppression_padded(c, s[..., 0], 20, 0.2, 0.3, True, tile_size=8)"),
    Boxes(
        "tf.image.non_max_suppression_padded(tf.pad(c[0, :5], [[2, 0], [0, 0]]), s[0, :7, 0], 9, "
        "pad_to_max_output_size=True, sorted_input=True, tile_size=8)"
    ),
    Boxes("tf.image.draw_bounding_boxes(u2893, b[:, :12, 0] * 1.6 - 0.3, [[1, 0, 2], [0, 3, 1]])"),
    Boxes("tf.image.draw_bounding_boxes(u2894, c[:, :12], None)", "float32 float16"),
    Boxes("tf.raw_ops.DrawBoundingBoxes(images=u2891, boxes=c[:, :3])"),
    Bad("tf.image.combined_non_max_suppression(b[:, :, :2], s, 4, 10)", **FOUND),
    Bad("tf.image.combined_non_max_suppression(b, s, 4, 0)", **FOUND),
    Bad("tf.image.non_max_suppression_padded(tf.constant(c), s[..., 0], 4)", **FOUND),
    Bad("tf.image.non_max_suppression_overlaps(u34, v3, 2)"),
    Bad("tf.image.draw_bounding_boxes(u2892, c, None)", **FOUND),
]

ROWS = [*COLORS, *GEOMETRY, *MEASURES, *RANDOM, *BOXES]
