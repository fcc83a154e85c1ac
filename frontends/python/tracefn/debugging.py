"""Checks that run on each call, in program order. One that fails raises InvalidArgumentError."""

from tracefn._ops.generated.tf_debugging import *
from tracefn._ops.generated.tf_debugging import __all__ as __all__
