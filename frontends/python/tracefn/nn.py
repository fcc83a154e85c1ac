"""The ops of neural networks."""

from tracefn._ops.generated.tf_nn import *
from tracefn._ops.generated.tf_nn import __all__ as __all__
