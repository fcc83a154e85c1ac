"""Bags of embeddings."""

from __future__ import annotations

from typing import Any

from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._values import dtypes
from tracefn._values.ragged import RaggedTensor
from tracefn._values.sparse import SparseTensor


def _sparse(name: str, value: Any) -> SparseTensor:
    if isinstance(value, RaggedTensor):
        return value.to_sparse()
    if not isinstance(value, SparseTensor):
        raise TypeError(f"`{name}` must be a SparseTensor or a RaggedTensor, but is {value!r}")
    return value


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """For each row of `sp_ids` up to the last that has any, its embeddings combined.

    They are multiplied by `sp_weights`, unless that is None, and summed. "mean", the default,
    divides that by the sum of the weights, "sqrtn" by their length, and "sum" by nothing.
    """
    ids = _sparse("sp_ids", sp_ids)
    weights = None if sp_weights is None else _sparse("sp_weights", sp_weights).values
    rows = ops.embedding_lookup(params, ids.values, max_norm)
    return build.sparse_combine(rows, ids.indices[:, 0], None, weights, combiner or "mean", name)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str | None = "mean",
    default_id: Any = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """As `embedding_lookup_sparse`, along the last axis of ids of any rank.

    Negative ids are left out, and so are weights that are not positive, unless the combiner is
    "sum". A row with no id gives zeros, or the embedding of `default_id`.
    """
    ids = _sparse("sparse_ids", sparse_ids)
    weights = None if sparse_weights is None else _sparse("sparse_weights", sparse_weights).values
    counts = ids.values >= 0
    if weights is not None:
        counts &= True if combiner == "sum" else weights > 0
        weights = ops.boolean_mask(weights, counts)
    outer = ids.dense_shape[:-1]
    count = ops.reduce_prod(outer)
    strides = ops.cumprod(outer, exclusive=True, reverse=True)
    bags = ops.boolean_mask(ops.reduce_sum(ids.indices[:, :-1] * strides, 1), counts)
    rows = ops.embedding_lookup(embedding_weights, ops.boolean_mask(ids.values, counts), max_norm)
    result = build.sparse_combine(rows, bags, count, weights, combiner or "mean")
    if default_id is not None:
        is_empty = ops.unsorted_segment_sum(ops.ones_like(bags), bags, count) == 0
        choices = ops.where(is_empty, count, ops.range(count))
        default = ops.embedding_lookup(embedding_weights, [default_id], max_norm)
        result = ops.gather(ops.concat([result, default], 0), choices)
    sizes = ops.concat([outer, ops.shape(result, dtypes.int64)[1:]], 0)
    shape = ids.shape[:-1].concatenate(rows.shape[1:])
    return ops.ensure_shape(ops.reshape(result, sizes), shape, name)
