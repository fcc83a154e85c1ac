"""The ops of neural networks."""

from tracefn._ops.generated import tf_nn as _generated
from tracefn._ops.generated.tf_nn import *
from tracefn.nn import experimental

__all__ = ["experimental"]
__all__ += _generated.__all__
