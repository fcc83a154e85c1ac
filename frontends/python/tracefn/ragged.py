"""Ragged tensors, whose rows differ in length. Most other functions take them too."""

from tracefn._ops import dispatch as _dispatch  # noqa: F401 - It gives RaggedTensor its operators.
from tracefn._ops.crosses import ragged_cross as cross
from tracefn._ops.crosses import ragged_cross_hashed as cross_hashed
from tracefn._ops.generated import tf_ragged
from tracefn._ops.generated.tf_ragged import *
from tracefn._ops.ragged.creation import constant, map_flat_values, range
from tracefn._ops.ragged.layout import stack, stack_dynamic_partitions
from tracefn._ops.ragged.rows import boolean_mask

__all__ = [
    "boolean_mask",
    "constant",
    "cross",
    "cross_hashed",
    "map_flat_values",
    "range",
    "stack",
    "stack_dynamic_partitions",
]
__all__ += tf_ragged.__all__
