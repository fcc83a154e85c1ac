"""Maps, scans and folds: the core's RowLoop, over nests."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._staging import composite_rows
from tracefn._staging.control_flow import (
    as_tensors,
    body_function,
    conform,
    while_loop,
    without_gradients,
)
from tracefn._values import nests
from tracefn._values.composites import CompositeSpec, CompositeTensor
from tracefn._values.indexed_slices import densified
from tracefn._values.shape import TensorSpec
from tracefn.nest import flatten, is_nested


def _pack(nest: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    return nests.map_leaves(lambda _: next(remaining), nest)


def _row_loop(elems: Any, reverse: bool) -> _core.RowLoop:
    """For a sparse or ragged tensor, it goes over the numbers of the rows."""
    return _core.RowLoop(list(map(composite_rows.numbered, flatten(elems))), reverse)


def _rows(elems: Any, taken: Iterable[Tensor]) -> Any:
    return _pack(elems, map(composite_rows.row, flatten(elems), taken))


def _run(
    loop: _core.RowLoop, elems: Any, step: Callable[[Any, Any], tuple[Any, list[Any]]], first: Any
) -> tuple[Any, list[Any]]:
    """Repeats `accumulator, results = step(accumulator, rows)`. Returns the last accumulator, and
    the results stacked.
    """

    def body(state: list[Any], accumulator: Any) -> tuple[list[Any], Any]:
        accumulator, results = step(accumulator, _rows(elems, loop.rows(state)))
        return loop.next_state(state, results), accumulator

    state, last = while_loop(
        lambda state, _: loop.has_next(state), body, (loop.initial_state(), first)
    )
    return last, loop.stack_results(state)


def _spec_of_row(value: Any) -> Any:
    if not isinstance(value, CompositeTensor):
        return value.dtype
    return value._type_spec._unbatch()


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
    needed if that differs from `elems` in structure or dtype. With a RaggedTensorSpec or a
    SparseTensorSpec, the results may differ in shape.
    """
    function, elems = body_function("fn", fn), as_tensors(densified(elems))
    loop = _row_loop(elems, False)
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        signature = nests.map_leaves(_spec_of_row, elems)
    declared = flatten(signature)
    specs = [
        each if isinstance(each, (TensorSpec, Tensor)) else TensorSpec(None, each)
        for each in declared
        if not isinstance(each, CompositeSpec)
    ]
    loop.declare_results(specs, bool(infer_shape))
    piles = {
        place: composite_rows.pile_for(spec)
        for place, spec in enumerate(declared)
        if isinstance(spec, CompositeSpec)
    }

    def step(arrays: Any, rows: Any) -> tuple[Any, list[Any]]:
        result = function(rows)
        results = [result]  # A list becomes one tensor.
        if is_nested(signature):
            nests.check_same(signature, result, check_types=False)
            results = flatten(result)
        arrays = {place: pile.add(arrays[place], results[place]) for place, pile in piles.items()}
        return arrays, [each for place, each in enumerate(results) if place not in piles]

    arrays, results = _run(
        loop, elems, step, {place: pile.start() for place, pile in piles.items()}
    )
    for place, pile in piles.items():
        results.insert(place, pile.finish(arrays[place]))
    stacked = _pack(signature, results)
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
    loop = _row_loop(elems, bool(reverse))
    initializer = as_tensors(densified(initializer))
    first = _rows(elems, loop.take_first_rows()) if initializer is None else initializer
    loop.declare_results(flatten(first), bool(infer_shape))

    def step(accumulator: Any, rows: Any) -> tuple[Any, list[Any]]:
        accumulator = conform(function(accumulator, rows), accumulator)
        return accumulator, flatten(accumulator)

    stacked = _pack(first, _run(loop, elems, step, first)[1])
    return stacked if back_prop else without_gradients(stacked)


def _fold(fn: Any, elems: Any, initializer: Any, back_prop: bool, reverse: bool) -> Any:
    function, elems = body_function("fn", fn), as_tensors(densified(elems))
    loop = _row_loop(elems, reverse)
    first = _rows(elems, loop.take_first_rows()) if initializer is None else initializer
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
