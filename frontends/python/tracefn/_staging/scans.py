"""Maps, scans and folds: the core's RowLoop, over nests."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._staging.control_flow import (
    as_tensors,
    body_function,
    conform,
    while_loop,
    without_gradients,
)
from tracefn._values import nests
from tracefn._values.indexed_slices import densified
from tracefn._values.shape import TensorSpec
from tracefn.nest import flatten, is_nested


def _pack(nest: Any, leaves: Iterable[Tensor]) -> Any:
    remaining = iter(leaves)
    return nests.map_leaves(lambda _: next(remaining), nest)


def _run(
    loop: _core.RowLoop, elems: Any, step: Callable[[Any, Any], tuple[Any, list[Any]]], first: Any
) -> tuple[Any, list[Tensor]]:
    """Repeats `accumulator, results = step(accumulator, rows)`. Returns the last accumulator, and
    the results stacked.
    """

    def body(state: list[Any], accumulator: Any) -> tuple[list[Any], Any]:
        accumulator, results = step(accumulator, _pack(elems, loop.rows(state)))
        return loop.next_state(state, results), accumulator

    state, last = while_loop(
        lambda state, _: loop.has_next(state), body, (loop.initial_state(), first)
    )
    return last, loop.stack_results(state)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks what `fn` gives for each slice of `elems` along the first axis.

    `fn_output_signature` (or `dtype`) is a nest of dtypes or specs for the result of `fn`. It is
    needed if that differs from `elems` in structure or dtype.
    """
    function, elems = body_function("fn", fn), as_tensors(densified(elems))
    loop = _core.RowLoop(flatten(elems), False)
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        signature = nests.map_leaves(lambda tensor: tensor.dtype, elems)
    specs = [
        each if isinstance(each, (TensorSpec, Tensor)) else TensorSpec(None, each)
        for each in flatten(signature)
    ]
    loop.declare_results(specs, bool(infer_shape))

    def step(_: None, rows: Any) -> tuple[None, list[Any]]:
        result = function(rows)
        if not is_nested(signature):
            return None, [result]  # A list becomes one tensor.
        nests.check_same(signature, result, check_types=False)
        return None, flatten(result)

    stacked = _pack(signature, _run(loop, elems, step, None)[1])
    return stacked if back_prop else without_gradients(stacked)


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks every accumulator of `foldl`, or with `reverse` of `foldr`."""
    function, elems = body_function("fn", fn), as_tensors(densified(elems))
    loop = _core.RowLoop(flatten(elems), bool(reverse))
    initializer = as_tensors(densified(initializer))
    first = _pack(elems, loop.take_first_rows()) if initializer is None else initializer
    loop.declare_results(flatten(first), bool(infer_shape))

    def step(accumulator: Any, rows: Any) -> tuple[Any, list[Any]]:
        accumulator = conform(function(accumulator, rows), accumulator)
        return accumulator, flatten(accumulator)

    stacked = _pack(first, _run(loop, elems, step, first)[1])
    return stacked if back_prop else without_gradients(stacked)


def _fold(fn: Any, elems: Any, initializer: Any, back_prop: bool, reverse: bool) -> Any:
    function, elems = body_function("fn", fn), as_tensors(densified(elems))
    loop = _core.RowLoop(flatten(elems), reverse)
    first = _pack(elems, loop.take_first_rows()) if initializer is None else initializer
    last = _run(loop, elems, lambda accumulator, rows: (function(accumulator, rows), []), first)[0]
    return last if back_prop else without_gradients(last)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Repeats `accumulator = fn(accumulator, slice)` over the first axis of `elems`.

    Without `initializer`, the first slice is the first accumulator.
    """
    return _fold(fn, elems, initializer, back_prop, reverse=False)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """As `foldl`, from the last slice to the first."""
    return _fold(fn, elems, initializer, back_prop, reverse=True)
