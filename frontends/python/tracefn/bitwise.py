"""Ops on the bits of integers."""

from tracefn._ops.generated.tf_bitwise import *
from tracefn._ops.generated.tf_bitwise import __all__ as __all__
