"""Fourier and cosine transforms, frames, windows and the mel scale."""

import numpy as np

from tests.interop.rows import Bad, Row

BOTH = "float32 float64"
COMPLEX = "complex64 complex128"

ROWS = [
    Row("tf.signal.fft(x37), tf.signal.ifft(x6)", COMPLEX),
    Row("tf.signal.fft2d(x235), tf.signal.ifft2d(x43)", COMPLEX),
    Row("tf.signal.fft3d(x234), tf.signal.ifft3d(x2321)", COMPLEX),
    Row("tf.signal.fft(x20), tf.signal.ifft(x02), tf.signal.fft([1.0, 2.0])", "complex64"),
    Row("tf.signal.fft(np.array([1.0, 2.0])), tf.signal.irfft(np.float32([1, 2]))"),
    Bad("tf.signal.fft(x3)"),
    Bad("tf.signal.fft2d(x3)", "complex64"),
    Row("tf.signal.rfft(x37), tf.signal.rfft(x5, [8])", BOTH),
    Row("tf.signal.rfft2d(x234), tf.signal.rfft2d(x23, [3, 5])", BOTH),
    # TensorFlow's gradient has the wrong shape for an input that is cut, and it has none in 3-D.
    Row("tf.signal.rfft(x27, [i + 3])", skip="gradient"),
    Row("tf.signal.rfft3d(x234), tf.signal.rfft3d(x324, [2, 3, 3])", BOTH, skip="gradient"),
    Bad("tf.signal.rfft(i4)"),
    Bad("tf.signal.rfft(x)"),
    Row("tf.signal.irfft(x34), tf.signal.irfft(x3, [7])", "complex64"),
    Row("tf.signal.irfft2d(x233), tf.signal.irfft2d(x22, [3, 5])", "complex64"),
    Row("tf.signal.irfft(x25, [3]), tf.signal.irfft3d(x323)", COMPLEX, skip="gradient"),
    Bad("tf.signal.irfft(x4)"),
    Bad("tf.signal.irfft(x1)", "complex64"),
    Bad("tf.signal.irfft(x4, [2, 2])", "complex64"),
    Row("tf.signal.fftshift(x34), tf.signal.ifftshift(x35)", "float32 int32"),
    Row("tf.signal.fftshift(x35, -1), tf.signal.ifftshift(x353, [0, -1])"),
    *(
        Row(f"tf.signal.dct(x25, {n}), tf.signal.idct(x4, {n}, 6), tf.signal.dct(x5, {n}, 3)", BOTH)
        for n in (1, 2, 3, 4)
    ),
    Row("[tf.signal.idct(x25, n, norm='ortho') for n in (2, 3, 4)]"),
    Bad("tf.signal.dct(x4, 5)"),
    Bad("tf.signal.dct(x4, 1, norm='ortho')"),
    Bad("tf.signal.dct(x1, 1)"),
    Bad("tf.signal.dct(x4, n=0)"),
    Bad("tf.signal.dct(x44, axis=0)"),
    Row("tf.signal.frame(x29, 4, 2), tf.signal.frame(x3, 5, 1)", "float32 int32 string"),
    Row("tf.signal.frame(x292, 3, 4, True, 7, axis=1), tf.signal.frame(x92, 4, 2, True, axis=-2)"),
    Row("tf.signal.frame(x29, i + 2, j + 1), tf.signal.frame(x9, i + 2, 2, pad_end=True)"),
    Bad("tf.signal.frame(x, 1, 1)"),
    Bad("tf.signal.frame(x4, [2], 1)"),
    Row("[tf.signal.overlap_and_add(x234, n) for n in (1, 2, 4, 5)]", "float32 int32"),
    Row("tf.signal.overlap_and_add(x34, i + 1)"),
    Bad("tf.signal.overlap_and_add(x4, 1)"),
    Bad("tf.signal.overlap_and_add(x44, 1.0)"),
    Row("[tf.signal.hann_window(n, b) for n in (0, 1, 2, 5, 6) for b in (True, False)]"),
    Row("[tf.signal.hamming_window(n, dtype=tf.float64) for n in (i * 0 + 1, i + 4)]"),
    Row("[tf.signal.kaiser_window(n, 3.0) for n in (1, 4, i + 5)], tf.signal.kaiser_window(7, x)"),
    Row("tf.signal.kaiser_bessel_derived_window(8, 4.0), tf.signal.vorbis_window(i + 4)"),
    Bad("tf.signal.hann_window(4, dtype=tf.int32)"),
    Row("tf.signal.stft(x_2_20, 6, 4), tf.signal.stft(x9, 4, 3, 5, None, pad_end=True)", BOTH),
    Row("tf.abs(tf.signal.stft(x_20, i + 5, 3, window_fn=tf.signal.hamming_window))"),
    Bad("tf.signal.stft(x9, 0, 1)"),
    Row(
        "tf.signal.inverse_stft(x235, 6, 4), tf.signal.inverse_stft(x33, 6, 2, 4, None)",
        "complex64",
    ),
    Row(
        "tf.signal.inverse_stft(x35, 8, 3, window_fn=tf.signal.inverse_stft_window_fn(3))",
        "complex64",
    ),
    Bad("tf.signal.inverse_stft(x5, 8, 2)", "complex64"),
    Row("tf.signal.mdct(x_2_20, 8), tf.signal.mdct(x9, 4, None, True, 'ortho')", BOTH),
    Row("tf.signal.inverse_mdct(x234), tf.signal.inverse_mdct(x32, None, 'ortho')"),
    Bad("tf.signal.mdct(x9, 6)"),
    Row("tf.signal.linear_to_mel_weight_matrix()"),
    Row("tf.signal.linear_to_mel_weight_matrix(3, i + 9, a, 0, 900, tf.float64)", a=np.int32(2000)),
    Bad("tf.signal.linear_to_mel_weight_matrix(sample_rate=4000)"),
    Bad("tf.signal.linear_to_mel_weight_matrix(lower_edge_hertz=3800.0)"),
    Row("tf.signal.mfccs_from_log_mel_spectrograms(x235)", BOTH),
]
