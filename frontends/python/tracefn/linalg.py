"""Ops on matrices."""

from tracefn._ops.creation import eye
from tracefn._ops.matrices import (
    band_part,
    diag,
    diag_part,
    einsum,
    matmul,
    matrix_transpose,
    matvec,
    tensordot,
    trace,
)
from tracefn._ops.norms import global_norm, l2_normalize, norm

__all__ = [
    "band_part",
    "diag",
    "diag_part",
    "einsum",
    "eye",
    "global_norm",
    "l2_normalize",
    "matmul",
    "matrix_transpose",
    "matvec",
    "norm",
    "tensordot",
    "trace",
]
