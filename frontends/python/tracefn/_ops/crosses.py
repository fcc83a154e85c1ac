"""The crosses of features in tf.sparse and tf.ragged."""

from __future__ import annotations

from typing import Any

from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._values import ragged
from tracefn._values.ragged import RaggedTensor
from tracefn._values.sparse import SparseTensor


def _parts(inputs: Any) -> tuple[list[Tensor], str]:
    """The tensors of all inputs, and a letter for the kind of each input."""
    if not isinstance(inputs, (list, tuple)):
        raise TypeError(f"`inputs` must be a list of matrices, but is {inputs!r}")
    parts, kinds = list[Tensor](), ""
    for each in inputs:
        if isinstance(each, SparseTensor):
            parts += each.indices, each.values, each.dense_shape
            kinds += "S"
        elif isinstance(each, RaggedTensor):
            each.shape.with_rank(2)
            parts += each.values, each.row_splits
            kinds += "R"
        else:
            parts.append(ragged.convert(each))
            kinds += "D"
    return parts, kinds


def _signed(key: int | None) -> int | None:
    return key - 2**64 if key is not None and key >= 2**63 else key


def sparse_cross(inputs: Any, name: str | None = None, separator: Any = None) -> SparseTensor:
    """For each row, every way to take one feature from each matrix, joined by "_X_" or `separator`.

    The features are strings or integers. Those of sparse matrices come before those of dense ones.
    """
    return SparseTensor(*build.sparse_cross(*_parts(inputs), separator, None, None, name))


def sparse_cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """As `cross`, with a hash of the features in place of their text, modulo any `num_buckets`."""
    key = _signed(hash_key or None)
    return SparseTensor(*build.sparse_cross(*_parts(inputs), None, num_buckets, key, name))


def ragged_cross(inputs: Any, name: str | None = None) -> RaggedTensor:
    """For each row, every way to take one feature from each matrix, joined by "_X_".

    The matrices may be ragged, sparse or dense, and hold strings or integers.
    """
    return ragged.partitioned(*build.ragged_cross(*_parts(inputs), None, None, name))


def ragged_cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> RaggedTensor:
    """As `cross`, with a hash of the features in place of their text, modulo any `num_buckets`."""
    key = _signed(hash_key)
    return ragged.partitioned(*build.ragged_cross(*_parts(inputs), num_buckets, key, name))
