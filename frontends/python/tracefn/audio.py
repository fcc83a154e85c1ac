"""WAV files."""

from tracefn._ops.generated import tf_audio as _generated
from tracefn._ops.generated.tf_audio import *

__all__ = [*_generated.__all__]
