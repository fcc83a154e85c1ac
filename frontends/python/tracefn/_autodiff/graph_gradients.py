"""Gradients of the ops that a trace already holds."""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._autodiff.tape import UnconnectedGradients, _source, _wants_zeros, flatten
from tracefn._core import Tensor


class AggregationMethod:
    """TensorFlow's ways to add up the parts of a gradient. All give the same here."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def _check(function: str, aggregation_method: Any) -> None:
    if not _core.is_tracing():
        raise RuntimeError(
            f"tf.{function} is not supported when eager execution is enabled. "
            "Use tf.GradientTape, or call it inside a tf.function."
        )
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(
            f"`aggregation_method` must be of tf.AggregationMethod, but is {aggregation_method!r}"
        )


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _sources(values: Any, name: str) -> list[Tensor]:
    return [_source(each, f"each of `{name}`") for each in flatten(values)]


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str | None = "gradients",
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """Inside a tf.function: a list of the gradients of the sum of `ys`, one for each of `xs`.

    It needs no tape. `grad_ys` has a weight, or None, for each of `ys`. The tensors in
    `stop_gradients` count as constants. `gate_gradients` and `aggregation_method` tune TensorFlow's
    schedule, and change no result.
    """
    _check("gradients", aggregation_method)
    zeros = _wants_zeros(unconnected_gradients)
    targets = [_core.convert(each) for each in _listed(ys)]
    weights = [None] * len(targets) if grad_ys is None else _listed(grad_ys)
    if len(weights) != len(targets):
        raise ValueError(f"{len(weights)} `grad_ys` for {len(targets)} `ys`")
    seeds = []
    for target, weight in zip(targets, weights, strict=True):
        if weight is None and target.dtype.is_complex:
            raise TypeError(f"a target of dtype {target.dtype.name} needs a weight in `grad_ys`")
        seeds.append(None if weight is None else _core.convert(weight, target.dtype))
    sources = _sources(xs, "xs")
    stops = [] if stop_gradients is None else _sources(stop_gradients, "stop_gradients")
    tape = _core.Tape(False, False)
    _core.record_from_graph(tape, targets, sources, stops)
    return list(tape.gradient(targets, sources, seeds, zeros))


def hessians(
    ys: Any,
    xs: Any,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    name: str | None = "hessians",
) -> list[Tensor]:
    """Inside a tf.function: a list of the Hessians of the sum of `ys`, one for each of `xs`.

    Each has the shape of its tensor twice over. The other arguments are those of `gradients`.
    """
    _check("hessians", aggregation_method)
    return _core.hessians([_core.convert(each) for each in _listed(ys)], _sources(xs, "xs"))
