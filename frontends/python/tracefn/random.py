"""Random numbers. A traced function draws new ones on each call.

A draw with a `seed` takes from a sequence that is that seed's own. Eager draws take turns in it.
In a trace each op starts at its beginning, so ops with one seed draw alike, call after call.

The stateless functions give the numbers that TensorFlow gives for their `seed` of two integers.
"""

from __future__ import annotations

import operator
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._values import dtypes

__all__ = [
    "categorical",
    "normal",
    "set_seed",
    "shuffle",
    "stateless_normal",
    "stateless_uniform",
    "truncated_normal",
    "uniform",
]


def _wrapped(seed: Any) -> int | None:
    if seed is None:
        return None
    if isinstance(seed, Tensor) and (known := _core.static_value(seed)) is not None:
        seed = known
    return (operator.index(seed) + 2**63) % 2**64 - 2**63


def _draw(
    op: Any, shape: Any, first: Any, second: Any, dtype: Any, seed: int | None, name: str | None
) -> Tensor:
    return op(
        shape, _core.convert(first, dtype), _core.convert(second, dtype), _wrapped(seed), name
    )


def set_seed(seed: int | None) -> None:
    """After this, the same draws in the same order give the same numbers. None makes them vary.

    Inside a traced function it acts on each call, as a host callback would.
    """
    build.set_random_seed(_wrapped(seed))


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers from `minval` up to but without `maxval`, which for floats is 1 by default."""
    if maxval is None and not dtypes.as_dtype(dtype).is_floating:
        raise ValueError(f"uniform: `maxval` must be given for the dtype {dtype!r}")
    return _draw(
        build.random_uniform, shape, minval, 1 if maxval is None else maxval, dtype, seed, name
    )


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers from a normal distribution."""
    return _draw(build.random_normal, shape, mean, stddev, dtype, seed, name)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """As `normal`, without the numbers that are more than two deviations from the mean."""
    return _draw(build.random_truncated_normal, shape, mean, stddev, dtype, seed, name)


def categorical(
    logits: Any,
    num_samples: Any,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each row of `logits`, classes drawn with the chances `softmax(row)`; int64 by default."""
    dtype = dtypes.int64 if dtype is None else dtype
    return build.random_categorical(logits, num_samples, dtype, _wrapped(seed), name)


def shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """The slices along the first axis, in a random order."""
    return build.random_shuffle(value, _wrapped(seed), name)


def _check_algorithm(alg: Any) -> None:
    word = alg.lower().replace("_", "").replace("-", "") if isinstance(alg, str) else alg
    if word in ("threefry", 2):
        raise NotImplementedError('the algorithm ThreeFry is not supported. Use "philox".')
    if word not in (None, "autoselect", "philox", 1, 3):
        raise ValueError(f'`alg` must be "auto_select" or "philox", but is {alg!r}')


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """As `uniform`, from `seed` alone. Integers with both bounds None take any value."""
    _check_algorithm(alg)
    bounds = (None if each is None else _core.convert(each, dtype) for each in (minval, maxval))
    return build.stateless_uniform(shape, seed, *bounds, dtype, name)


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """As `normal`, from `seed` alone."""
    _check_algorithm(alg)
    moments = _core.convert(mean, dtype), _core.convert(stddev, dtype)
    return build.stateless_normal(shape, seed, *moments, name)
