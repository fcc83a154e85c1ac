"""Random numbers. A traced function draws new ones on each call."""

from tracefn._ops.generated.tf_random import *
from tracefn._ops.generated.tf_random import __all__ as __all__
