"""Ragged tensors, whose rows differ in length. Most other functions take them too."""

from __future__ import annotations

from typing import Any

from tracefn._ops import build, crosses
from tracefn._ops import dispatch as _dispatch  # noqa: F401 - It gives RaggedTensor its operators.
from tracefn._ops.generated import tf_ragged
from tracefn._ops.generated.tf_ragged import *
from tracefn._ops.ragged.creation import constant, map_flat_values, range
from tracefn._ops.ragged.layout import stack, stack_dynamic_partitions
from tracefn._ops.ragged.rows import boolean_mask
from tracefn._values.ragged import RaggedTensor, partitioned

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


def cross(inputs: Any, name: str | None = None) -> RaggedTensor:
    """For each row, every way to take one feature from each matrix, joined by "_X_".

    The matrices may be ragged, sparse or dense, and hold strings or integers.
    """
    return partitioned(*build.ragged_cross(*crosses.parts(inputs), None, None, name))


def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> RaggedTensor:
    """As `cross`, with a hash of the features in place of their text, modulo any `num_buckets`."""
    key = crosses.signed(hash_key)
    return partitioned(*build.ragged_cross(*crosses.parts(inputs), num_buckets, key, name))
