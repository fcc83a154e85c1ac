"""Reads the arguments of the crosses in tf.sparse and tf.ragged."""

from __future__ import annotations

from typing import Any

from tracefn._core import Tensor
from tracefn._values import ragged
from tracefn._values.ragged import RaggedTensor
from tracefn._values.sparse import SparseTensor


def parts(inputs: Any) -> tuple[list[Tensor], str]:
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


def signed(key: int | None) -> int | None:
    """A hash key of 64 bits, as an attribute holds it."""
    return key - 2**64 if key is not None and key >= 2**63 else key
