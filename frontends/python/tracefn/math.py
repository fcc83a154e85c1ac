"""Arithmetic, comparisons and reductions."""

from tracefn._ops.generated.tf_math import *
from tracefn._ops.generated.tf_math import __all__ as __all__
