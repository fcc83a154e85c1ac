"""The transforms of frames, which take functions for windows where the core takes tensors.

Such a function is called as `window_fn(length, dtype=dtype)`. None stands for a flat window.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops.generated import hann_window, vorbis_window
from tracefn._values import dtypes

WindowFn = Callable[..., Any]
# Two frames hold each sample of an MDCT, and each is weighted twice.
_FLAT_MDCT = math.sqrt(0.5)


def _window(window_fn: WindowFn | None, length: Any, like: Tensor, flat: float = 1.0) -> Any:
    if window_fn is None:
        return flat
    return window_fn(_core.convert(length), dtype=like.dtype.real_dtype)


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: WindowFn | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The `rfft` of each `frame` of the last axis, times a window: [..., frames, bins].

    By default `fft_length` is the least power of 2 that holds a frame.

        spectrogram = tf.abs(tf.signal.stft(audio, 400, 160))
    """
    signals = _core.convert(signals)
    window = _window(window_fn, frame_length, signals)
    return build.stft(signals, frame_length, frame_step, fft_length, window, pad_end, name)


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: WindowFn | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """The `overlap_and_add` of the `irfft` of each frame, times a window.

    It undoes `stft`, away from the ends, if `window_fn` is `inverse_stft_window_fn(frame_step)`.
    """
    stfts = _core.convert(stfts)
    window = _window(window_fn, frame_length, stfts)
    return build.inverse_stft(stfts, frame_length, frame_step, fft_length, window, name)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: WindowFn = hann_window, name: str | None = None
) -> WindowFn:
    """The `window_fn` with which `inverse_stft` undoes an `stft` that had `forward_window_fn`."""

    def inverse_window(frame_length: Any, dtype: Any) -> Tensor:
        forward = forward_window_fn(_core.convert(frame_length), dtype=dtype)
        return build.inverse_stft_window(forward, frame_step, name)

    return inverse_window


def mdct(
    signals: Any,
    frame_length: Any,
    window_fn: WindowFn | None = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The modified cosine transform of frames that overlap by half: [..., frames, length / 2].

    `frame_length` is a multiple of 4, and `norm` is as in `dct`.
    """
    signals = _core.convert(signals)
    window = _window(window_fn, frame_length, signals, _FLAT_MDCT)
    return build.mdct(signals, frame_length, window, pad_end, norm, name)


def inverse_mdct(
    mdcts: Any,
    window_fn: WindowFn | None = vorbis_window,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Undoes an `mdct` with the same window and norm, but for half a frame at each end."""
    mdcts = _core.convert(mdcts)
    if mdcts.shape.rank in (0, 1):
        raise ValueError(f"inverse_mdct needs rank 2 or more, but got shape {mdcts.shape}")
    bins = mdcts.shape[-1] or build.shape(mdcts, dtypes.int32)[-1]
    return build.inverse_mdct(mdcts, _window(window_fn, 2 * bins, mdcts, _FLAT_MDCT), norm, name)
