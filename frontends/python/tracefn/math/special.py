"""Bessel functions, and integrals that have names."""

from tracefn._ops.generated.tf_math_special import *
from tracefn._ops.generated.tf_math_special import __all__ as __all__
