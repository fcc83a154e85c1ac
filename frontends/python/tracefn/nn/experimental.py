"""What TensorFlow has under this name. In tracefn it is as stable as the rest."""

from tracefn._ops.generated.tf_nn_experimental import *
from tracefn._ops.generated.tf_nn_experimental import __all__ as __all__
