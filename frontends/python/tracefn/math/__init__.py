"""Arithmetic, comparisons and reductions."""

from tracefn._ops.generated import tf_math as _generated
from tracefn._ops.generated.tf_math import *
from tracefn.math import special

__all__ = ["special"]
__all__ += _generated.__all__
