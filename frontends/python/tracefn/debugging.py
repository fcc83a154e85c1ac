"""Checks that run on each call, in program order. One that fails raises InvalidArgumentError.

A check of a dtype, or of a shape that is known while tracing, raises TypeError or ValueError then.
"""

from tracefn._ops.assertions import assert_same_float_dtype, assert_shapes
from tracefn._ops.generated import tf_debugging as _ops
from tracefn._ops.generated.tf_debugging import *

__all__ = ["assert_same_float_dtype", "assert_shapes"]
__all__ += _ops.__all__
