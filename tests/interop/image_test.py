"""The limits on image files, damaged ones, and what tracefn reads better than TensorFlow does."""

import struct

import numpy as np
import pytest

import tracefn as tf
from tests.interop.tables.image_files import (
    PALETTE,
    PHOTO,
    animation,
    bmp,
    frame,
    gif,
    interlaced,
    png,
)

COLORS = np.frombuffer(PALETTE, np.uint8).reshape(-1, 3)


def jpeg(**options):
    return tf.io.encode_jpeg(PHOTO, **options).numpy()


def huge_jpeg():
    file = jpeg()
    sizes = file.index(b"\xff\xc0") + 5
    return file[:sizes] + struct.pack(">HH", 60000, 60000) + file[sizes + 4 :]


@pytest.mark.parametrize(
    "make",
    [
        huge_jpeg,
        lambda: png(0, 8, size=(2**15, 2**14 + 1)),
        lambda: png(6, 16, size=(1, 2**31 - 1)),
        lambda: bmp(24, -(2**31), width=2**31 - 1),
        lambda: gif(frame([[1]]), size=(65535, 65535)),
        lambda: gif(*[frame([[1]])] * 200, size=(1000, 1000)),
    ],
)
def test_a_small_file_cannot_unfold_past_the_limit(make):
    with pytest.raises(tf.errors.InvalidArgumentError, match="the limit is 536870912 elements"):
        tf.io.decode_image(make())


def test_the_scans_of_a_jpeg_are_limited():
    file = jpeg(progressive=True)
    last_scan = file[file.rindex(b"\xff\xda") : -2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="at most 500 scans"):
        tf.io.decode_jpeg(file[:-2] + last_scan * 500 + file[-2:])


@pytest.mark.parametrize(
    "make", [jpeg, lambda: jpeg(progressive=True), lambda: png(3, 4), lambda: bmp(8), interlaced]
)
def test_a_file_that_is_cut_short_is_an_error(make):
    file = make()
    for size in range(0, len(file) - 2, 7):
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.io.decode_image(file[:size])


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_is_recovered_as_far_as_it_goes(progressive):
    file = jpeg(progressive=progressive)
    with pytest.raises(tf.errors.InvalidArgumentError, match="try_recover_truncated"):
        tf.io.decode_jpeg(file[:-300])
    recovered = tf.io.decode_jpeg(file[:-300], try_recover_truncated=True).numpy()
    assert recovered.shape == PHOTO.shape
    assert np.abs(recovered[:8].astype(int) - PHOTO[:8]).mean() < 20


def test_an_unknown_format_is_named_by_its_first_bytes():
    with pytest.raises(tf.errors.InvalidArgumentError, match="RIFF.*WEBP"):
        tf.io.decode_image(b"RIFF\0\0\0\0WEBPVP8 ")


@pytest.mark.parametrize("disposal, left", [(1, COLORS[7]), (2, [0, 0, 0]), (3, COLORS[1])])
def test_a_frame_of_a_gif_is_disposed_of_as_it_asks(disposal, left):
    frames = frame([[1, 2]]), frame([[7]], disposal=disposal), frame([[9]], left=1)
    last = tf.io.decode_gif(gif(*frames, size=(1, 2)))[-1]
    np.testing.assert_array_equal(last, [[left, COLORS[9]]])


def test_a_bmp_takes_its_colours_from_its_palette():
    palette = np.pad(COLORS[:, ::-1], [(0, 0), (0, 1)]).tobytes()
    first_row = tf.io.decode_bmp(bmp(4, -3, palette))[0]
    np.testing.assert_array_equal(first_row, COLORS[[0, 7, 0, 8, 0]])


@pytest.mark.parametrize("make", [jpeg, lambda: png(0, 1), lambda: bmp(24), animation])
def test_each_format_gives_any_channels(make):
    grey, rgb, rgba = (
        tf.io.decode_image(make(), channels, expand_animations=False).numpy()
        for channels in (1, 3, 4)
    )
    np.testing.assert_allclose(grey[..., 0], rgb @ [0.299, 0.587, 0.114], atol=1)
    np.testing.assert_array_equal(rgba, np.dstack([rgb, np.full_like(grey, 255)]))


def test_a_crop_at_a_computed_offset_must_fit():
    crop = tf.function(lambda top: tf.image.crop_to_bounding_box(PHOTO, top, 0, 30, 4))
    np.testing.assert_array_equal(crop(tf.constant(7)), PHOTO[7:, :4])
    for top in (8, -1):
        with pytest.raises(tf.errors.InvalidArgumentError):
            crop(tf.constant(top))


def test_random_changes_vary_by_call_and_by_image():
    ramp = np.arange(4).reshape(1, 4, 1)
    crop = tf.function(lambda: tf.image.random_crop(ramp, [1, 2, 1])[0, 0, 0])
    assert {int(crop()) for _ in range(100)} == {0, 1, 2}
    flipped = tf.image.random_flip_left_right(np.stack([ramp] * 100))
    assert set(flipped.numpy()[:, 0, 0, 0]) == {0, 3}


def test_hue_and_saturation_have_gradients():
    image = tf.constant([[[0.8, 0.3, 0.1], [0.2, 0.7, 0.5]]], tf.float64)

    def loss(x):
        changed = tf.image.adjust_saturation(tf.image.adjust_hue(x, 0.1), 0.7)
        return tf.reduce_sum(changed**2)

    with tf.GradientTape() as tape:
        tape.watch(image)
        total = loss(image)
    steps = 1e-6 * np.eye(6).reshape(6, 1, 2, 3)
    slopes = [(loss(image + step) - total) / 1e-6 for step in steps]
    np.testing.assert_allclose(tape.gradient(total, image).numpy().ravel(), slopes, atol=1e-4)


def test_the_first_form_of_the_contrast_op_clips(tmp_path):
    def node(name, op, *inputs, dtype="dtype"):
        listed = "".join(f'input: "{each}" ' for each in inputs)
        attr = f'attr {{ key: "{dtype}" value {{ type: DT_FLOAT }} }}'
        return f'node {{ name: "{name}" op: "{op}" {listed}{attr} }}\n'

    names = ["x", "factor", "low", "high"]
    path = tmp_path / "graph.pbtxt"
    feeds = "".join(node(name, "Placeholder") for name in names)
    path.write_text(feeds + node("y", "AdjustContrast", *names, dtype="T"))
    adjust = tf.load_graph_def(path, [f"{name}:0" for name in names], ["y:0"])
    (result,) = adjust(*map(tf.constant, ([[[1.0], [2.0], [6.0]]], 2.0, 0.0, 8.0)))
    np.testing.assert_array_equal(result, [[[0], [1], [8]]])
