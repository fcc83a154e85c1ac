"""Decoding and encoding of image files. image_test.py has what TensorFlow does otherwise."""

import functools
import struct
import zlib

import numpy as np

from tests.interop.rows import Bad, Row

_RANDOM = np.random.default_rng(0)
PHOTO = (np.mgrid[:37, :45, :3].sum(0) * 2 + _RANDOM.integers(0, 60, (37, 45, 3))).astype(np.uint8)
DEEP = _RANDOM.integers(0, 65536, (2, 3, 5, 4)).astype(np.uint16)
PALETTE = bytes(_RANDOM.integers(0, 256, 48).astype(np.uint8))


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(color_type, bits, transparent=b"", size=(4, 8)):
    """Eight columns and four rows of noise, under a header that may claim another `size`."""
    row_bytes = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[color_type] * bits
    noise = np.random.default_rng(1).integers(0, 256, (4, 1 + row_bytes)).astype(np.uint8)
    noise[:, :7] = 0
    noise[:, -1] = [27, 99, 180, 255]
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", size[1], size[0], bits, color_type, 0, 0, 0))
        + (chunk(b"PLTE", PALETTE[: 3 << bits]) if color_type == 3 else b"")
        + (chunk(b"tRNS", transparent) if transparent else b"")
        + chunk(b"IDAT", zlib.compress(noise.tobytes()))
        + chunk(b"IEND", b"")
    )


def bmp(bits, height=3, palette=b"", width=5):
    pixels = bytes(range(7, 7 + (5 * bits + 31) // 32 * 4 * 3))
    start = 54 + len(palette)
    header = struct.pack("<I4xIIiiHH24x", start + len(pixels), start, 40, width, height, 1, bits)
    return b"BM" + header + palette + pixels


def frame(indices, top=0, left=0, transparent=None, disposal=0, interlaced=False):
    """Of a GIF. Its codes are bytes, since the table is cleared before they would grow."""
    indices = np.uint8(indices)
    flags = disposal << 2 | (transparent is not None)
    codes = b"".join(bytes([128, index]) for index in indices.flat) + b"\x81"
    return (
        struct.pack("<3sB2xBx", b"!\xf9\x04", flags, transparent or 0)
        + struct.pack(
            "<c4HBBB", b",", left, top, *indices.shape[::-1], interlaced << 6, 7, len(codes)
        )
        + codes
        + b"\0"
    )


def gif(*frames, size=(3, 4)):
    return b"GIF89a" + struct.pack("<HHB2x", *size[::-1], 0x83) + PALETTE + b"".join(frames) + b";"


def animation():
    whole = np.arange(12).reshape(3, 4)
    return gif(
        frame(whole, transparent=2), frame([[5, 6]], 1, 2), frame(whole[::-1], transparent=9)
    )


def interlaced():
    return gif(frame(np.arange(11)[:, None], interlaced=True), size=(11, 1))


FILES = {"png": png, "bmp": bmp, "animation": animation, "interlaced": interlaced}
Exact = functools.partial(Row, tolerance=0, a=PHOTO, b=DEEP, **FILES)
Fails = functools.partial(Bad, a=PHOTO, **FILES)
JPEG = "tf.io.encode_jpeg(a)"

ROWS = [
    Exact(f"{JPEG}, tf.io.encode_jpeg(a[..., :1], 'grayscale', 30, optimize_size=True)"),
    Exact("tf.io.encode_jpeg(a, 'rgb', 80, True, False, False, 'cm', 7, 9, '<x/>')"),
    Exact(f"[tf.io.decode_jpeg({JPEG}, c, r) for c in (0, 1, 3) for r in (1, 2, 8)]"),
    Exact(f"tf.io.decode_jpeg({JPEG}, fancy_upscaling=False, dct_method='INTEGER_ACCURATE')"),
    Exact("tf.io.decode_jpeg(tf.io.encode_jpeg(a[..., :1], progressive=True), 3)"),
    Exact(
        f"[tf.io.decode_and_crop_jpeg({JPEG}, box) "
        "for box in ([0, 0, 37, 45], [17, 19, 9, 20], [3, 0, 5, 45], [36, 44, 1, 1])]"
    ),
    Exact(f"tf.io.decode_and_crop_jpeg({JPEG}, i4 + 1, 1, 2)"),
    Exact(f"tf.io.decode_jpeg(tf.strings.substr({JPEG}, 0, 1500), acceptable_fraction=0.2)"),
    Exact(f"tf.io.extract_jpeg_shape({JPEG}), tf.io.extract_jpeg_shape({JPEG}, tf.int64)"),
    Exact(f"tf.io.is_jpeg({JPEG}), tf.io.is_jpeg(png(0, 8))"),
    Exact(
        f"[tf.io.decode_image(file, None, dtype) for file in ({JPEG}, png(2, 8), png(0, 16), "
        "bmp(24), animation()) for dtype in (tf.uint8, tf.uint16, tf.float32, tf.int32)]"
    ),
    Exact("tf.io.decode_image(animation(), 3, expand_animations=False)"),
    Exact("tf.io.decode_gif(animation()[:-1]), tf.io.decode_gif(interlaced())"),
    Exact(f"tf.io.decode_gif({JPEG}), tf.io.decode_png({JPEG}), tf.io.decode_jpeg(interlaced())"),
    Exact(
        "[tf.io.decode_png(png(kind, bits), c, dtype) for kind in (0, 2, 4, 6) for bits in (8, 16) "
        "for c in (0, 1, 3, 4) for dtype in (tf.uint8, tf.uint16)]"
    ),
    Exact(
        "[tf.io.decode_png(png(*kind), c) for kind in [(0, 1), (0, 4), (3, 2), (3, 4)] "
        "for c in (0, 1, 3)]"
    ),
    Exact(
        "[tf.io.decode_png(png(*kind), c) for kind in [(3, 4, b'ab'), (0, 8, bytes(2)), "
        "(2, 8, bytes(6))] for c in (0, 1, 3, 4)]"
    ),
    # The bytes depend on zlib's version.
    Exact(
        "tf.io.decode_png(tf.io.encode_png(a, 9)), tf.io.decode_png(tf.io.encode_png(a[..., :2]))"
    ),
    Exact("tf.io.decode_png(tf.io.encode_png(b)[1], dtype=tf.uint16)"),
    Exact(
        "[tf.io.decode_bmp(bmp(bits, height), c) for bits in (8, 24, 32) for height in (3, -3) "
        "for c in (0, 3, 4)]"
    ),
    Exact("tf.image.adjust_jpeg_quality(a, 40), tf.image.adjust_jpeg_quality(a[..., :1], i + 70)"),
    Row("tf.image.adjust_jpeg_quality(u893, 75, 'INTEGER_ACCURATE')", skip="gradient"),
    Exact("tf.image.stateless_random_jpeg_quality(a, 20, 90, i2)"),
    Row("tf.image.random_jpeg_quality(u893, 20, 90)", skip="values"),
    Fails("tf.io.decode_image('')"),
    Fails("tf.io.decode_image('<html>')"),
    Fails("tf.io.decode_png([png(0, 8)])"),
    Fails("tf.io.decode_png(png(0, 8), 2)"),
    Fails("tf.io.decode_png(png(2, 8)[:-30])"),
    Fails("tf.io.decode_png(animation())"),
    Fails("tf.io.decode_bmp(bmp(24)[:-4])"),
    Fails(f"tf.io.decode_jpeg({JPEG}, ratio=3)"),
    Fails(f"tf.io.decode_jpeg({JPEG}, dct_method='FLOAT')"),
    Fails(f"tf.io.decode_jpeg({JPEG}.numpy()[:1500])"),
    Fails(f"tf.io.decode_and_crop_jpeg({JPEG}, [30, 0, 8, 8])"),
    Fails("tf.io.decode_and_crop_jpeg(png(0, 8), [0, 0, 1, 1])"),
    Fails("tf.io.extract_jpeg_shape(png(0, 8))"),
    Fails("tf.io.encode_jpeg(a[..., :2])"),
    Fails("tf.io.encode_jpeg(a, 'grayscale')"),
    Fails("tf.io.encode_jpeg(a, quality=101)"),
    Fails("tf.io.encode_png(a[0])"),
]
