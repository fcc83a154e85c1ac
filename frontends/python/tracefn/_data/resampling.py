"""Drops elements until their classes have a chosen distribution."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._data import handles
from tracefn._ops import generated as ops
from tracefn._staging.context import traceable
from tracefn._values import dtypes

_PRIOR_COUNT = 10  # Of each class, so that the first few elements do not decide the estimate.


def _distribution(value: Any, what: str, size: int | None = None) -> Tensor:
    shares = ops.cast(_core.convert(value), dtypes.float32)
    if not shares.shape.is_compatible_with([size]):
        raise ValueError(
            f"`{what}` must have a number for each class, but has the shape {shares.shape}"
        )
    return shares


def resampled(
    data: Any, class_func: Callable[..., Any], target_dist: Any, initial_dist: Any, seed: Any
) -> Any:
    """See `Dataset.rejection_resample`."""
    target = _distribution(target_dist, "target_dist")
    size = ops.size(target)

    def labelled(element: Any) -> tuple[Any, Any]:
        return handles.call_with(traceable(class_func), element), element

    def counted(counts: Tensor, pair: Any) -> tuple[Any, Any]:
        counts += ops.one_hot(pair[0], size, dtype=dtypes.int64)
        return counts, (ops.cast(counts, dtypes.float32), pair)

    def is_kept(draw: Tensor, weighed: Any) -> Tensor:
        shares, (label, _) = weighed
        ratios = ops.divide_no_nan(target, shares)
        # A shuffle with the same seed draws the same numbers, so they only serve as keys.
        chance = ops.stateless_uniform([], [draw, draw])
        return chance * ops.reduce_max(ratios) < ops.gather(ratios, label)

    pairs = data._mapped_whole(labelled)
    if initial_dist is None:
        prior = ops.ones_like(target, dtypes.int64) * _PRIOR_COUNT
        weighed = pairs.scan(prior, counted)
    else:
        classes = target.shape.with_rank(1)[0]
        initial = _distribution(initial_dist, "initial_dist", classes)
        weighed = pairs.map(lambda *pair: (initial, pair))
    draws = data.random(seed, rerandomize_each_iteration=True)
    return data.zip(draws, weighed).filter(is_kept).map(lambda _, weighed: weighed[1])
