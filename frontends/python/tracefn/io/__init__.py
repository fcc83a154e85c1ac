"""Files, records, and the decoding of bytes."""

from tracefn._ops.generated import tf_io as _generated
from tracefn._ops.generated.tf_io import *

__all__ = [*_generated.__all__]
