"""Norms, and ops that scale tensors by them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The norm of all elements, of the vectors along one axis, or of the matrices along two.

    `ord` is "euclidean" or a positive number; for matrices also "fro", and of numbers only 1 and
    infinity.
    """
    if isinstance(ord, str):
        of_matrices = isinstance(axis, (list, tuple)) and len(axis) == 2
        if ord != "euclidean" and not (ord == "fro" and of_matrices):
            kind = "matrices" if of_matrices else "vectors"
            raise ValueError(f"norm: {ord!r} is no norm of {kind}")
        ord = None
    return build.norm(tensor, ord, axis, keepdims, name)


def l2_normalize(
    x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None
) -> Tensor:
    """`x / sqrt(max(sum(x ** 2, axis), epsilon))`. `dim` is an old name for `axis`."""
    if dim is not None and axis is not None:
        raise ValueError("l2_normalize: give `axis` or `dim`, but not both")
    return build.l2_normalize(x, axis if dim is None else dim, epsilon, name)


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """`t`, scaled down where its Euclidean norm along `axes` is above `clip_norm`."""
    return build.clip_by_norm(t, clip_norm, axes, name)


def _present(t_list: Any) -> list[Any]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"`t_list` must be a sequence of tensors, but is {t_list!r}")
    return [each for each in t_list if each is not None]


def global_norm(t_list: Any, name: str | None = None) -> Tensor:
    """The Euclidean norm of all elements of a list of tensors, in which None is left out."""
    return build.global_norm(_present(t_list), name)


def clip_by_global_norm(
    t_list: Any, clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Tensor | None], Tensor]:
    """The tensors, all scaled down so that their `global_norm` is at most `clip_norm`; and that norm.

    `use_norm` gives the norm if it is known. If it is not finite, all results are NaN.
    """
    use_norm = None if use_norm is None else _core.convert(use_norm)
    *clipped, total = build.clip_by_global_norm(_present(t_list), clip_norm, use_norm, name)
    results = iter(clipped)
    return [None if each is None else next(results) for each in t_list], total
