"""Fourier and cosine transforms, frames, windows and the mel scale."""

from tracefn._ops.generated import tf_signal as _ops
from tracefn._ops.generated.tf_signal import *
from tracefn._ops.spectra import inverse_mdct, inverse_stft, inverse_stft_window_fn, mdct, stft

__all__ = ["inverse_mdct", "inverse_stft", "inverse_stft_window_fn", "mdct", "stft"]
__all__ += _ops.__all__
