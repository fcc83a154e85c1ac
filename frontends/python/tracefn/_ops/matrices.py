"""Products of matrices and tensors, and diagonals."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from tracefn._core import Tensor
from tracefn._ops import build, for_cast
from tracefn._values.tensor import get_static_value


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product over the last two axes, in `output_type` if that is given.

    The other axes are broadcast. For real numbers, an adjoint is a transpose. The hints about
    sparsity and gradients change no result.
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("matmul: an operand may be transposed or adjoint, but not both")
    if output_type is not None:
        a, b = (build.cast(for_cast(each, output_type), output_type) for each in (a, b))
    return build.matmul(a, b, transpose_a or adjoint_a, transpose_b or adjoint_b, name)


def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of the matrices `a` and the vectors `b`. See `matmul`."""
    if transpose_a and adjoint_a:
        raise ValueError("matvec: `a` may be transposed or adjoint, but not both")
    return build.matvec(a, b, transpose_a or adjoint_a, name)


def einsum(
    equation: str, *inputs: Any, optimize: str = "greedy", name: str | None = None
) -> Tensor:
    """A sum of products in Einstein's notation, such as "bij,bjk->bik" or "...ii->...i".

    Of three or more inputs, the two with the smallest product are multiplied first. `optimize`
    names one of TensorFlow's ways to choose that order, which changes only the rounding.
    """
    return build.einsum(equation, inputs, name)


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """The sum of products over the axes `axes[0]` of `a` and `axes[1]` of `b`.

    One number `n` stands for the last `n` axes of `a` and the first `n` of `b`.
    """
    if isinstance(axes, Tensor):
        axes = get_static_value(axes)
        if axes is None:
            raise NotImplementedError("tensordot: `axes` must be known while tracing")
    if isinstance(axes, numbers.Integral) and 0 <= int(axes) <= 64:
        axes = range(-int(axes), 0), range(int(axes))
    if not isinstance(axes, (list, tuple, np.ndarray)) or len(axes) != 2:
        raise ValueError(f"tensordot: `axes` must be a count of axes or a pair, but is {axes!r}")
    return build.tensordot(a, b, *axes, name)


def matrix_transpose(a: Any, name: str = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """Swaps the last two axes. A real number is its own conjugate."""
    return build.matrix_transpose(a, name)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Zeros all but the main diagonal and as many below and above it; all, for a negative count."""
    return build.band_part(input, num_lower, num_upper, name)


def _padding(value: Any) -> Any:
    """None stands for the zero of any dtype."""
    return None if type(value) is int and value == 0 else value


def diag(
    diagonal: Any,
    name: str = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices with `diagonal` as their diagonal `k`, and `padding_value` elsewhere.

    It is the inverse of `diag_part`. A size of -1 is the least that fits, and if both are, the
    matrices are square.
    """
    return build.diag(
        diagonal, k, num_rows, num_cols, _padding(padding_value), align or "RIGHT_LEFT", name
    )


def diag_part(
    input: Any,
    name: str = "diag_part",
    k: Any = 0,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """The diagonal `k` of each matrix: 0 is the main one, and 1 the next above.

    A pair gives those from `k[1]` down to `k[0]` as rows. Short ones are padded, and `align` says
    to which side go the upper and then the lower ones.
    """
    return build.diag_part(input, k, _padding(padding_value), align or "RIGHT_LEFT", name)


def trace(x: Any, name: str | None = None) -> Tensor:
    """The sum of the main diagonal of each matrix."""
    return build.trace(x, name)
