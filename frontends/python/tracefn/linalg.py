"""Ops on matrices."""

from tracefn._ops.generated.tf_linalg import *
from tracefn._ops.generated.tf_linalg import __all__ as __all__
