"""Maps, scans and folds: loops over the first axis of tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging.control_flow import (
    as_tensors,
    body_function,
    conform,
    while_loop,
    without_gradients,
)
from tracefn._staging.tensor_array import TensorArray
from tracefn._values import nests
from tracefn._values.shape import TensorSpec
from tracefn.nest import flatten, is_nested, map_structure


class _Elements:
    """A nest of tensors, gone over along their first axis."""

    def __init__(self, elems: Any, reverse: bool = False) -> None:
        self.nest = as_tensors(elems)
        tensors = flatten(self.nest)
        if not tensors or any(each.shape.rank == 0 for each in tensors):
            raise ValueError("`elems` must be a tensor, or a nest of them, of rank 1 or more")
        lengths = {each.shape[0] for each in tensors if each.shape.rank is not None} - {None}
        if len(lengths) > 1:
            raise ValueError(f"the tensors of `elems` differ in length: {sorted(lengths)}")
        self.known_length = lengths.pop() if lengths else None
        is_known = self.known_length is not None
        self.length = _core.convert(self.known_length) if is_known else ops.shape(tensors[0])[0]
        self._reverse = reverse

    def index(self, step: Any) -> Any:
        return self.length - 1 - step if self._reverse else step

    def at(self, index: Any) -> Any:
        return nests.map_leaves(lambda each: each[index], self.nest)

    def loop(self, first: int, body: Callable[[Any, Any], Any], state: Any) -> Any:
        """The last `state = body(index, state)`."""
        return while_loop(
            lambda step, _: step < self.length,
            lambda step, state: (step + 1, body(self.index(step), state)),
            (first, state),
        )[1]

    def arrays(self, specs: Any, infer_shape: bool) -> Any:
        """A TensorArray for each dtype, spec or tensor in a nest."""

        def array(spec: Any) -> Any:
            is_shaped = isinstance(spec, (TensorSpec, Tensor))
            shape = spec.shape if is_shaped and infer_shape else None
            dtype = spec.dtype if is_shaped else spec
            return TensorArray(dtype, self.length, infer_shape=infer_shape, element_shape=shape)

        return nests.map_leaves(array, specs)

    def stacked(self, arrays: Any) -> Any:
        def stack(array: Any) -> Tensor:
            rows = array.stack()
            if not rows.shape.rank or rows.shape[0] is not None or self.known_length is None:
                return rows
            return ops.ensure_shape(rows, [self.known_length, *rows.shape[1:]])

        return nests.map_leaves(stack, arrays)


def _write(arrays: Any, index: Any, values: Any) -> Any:
    if not is_nested(arrays):
        return arrays.write(index, values)
    return map_structure(lambda a, v: a.write(index, v), arrays, values, check_types=False)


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
    function, elements = body_function("fn", fn), _Elements(elems)
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        signature = nests.map_leaves(operator.attrgetter("dtype"), elements.nest)
    arrays = elements.loop(
        0,
        lambda index, arrays: _write(arrays, index, function(elements.at(index))),
        elements.arrays(signature, infer_shape),
    )
    return elements.stacked(arrays) if back_prop else without_gradients(elements.stacked(arrays))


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
    function, elements = body_function("fn", fn), _Elements(elems, reverse)
    start = elements.index(0)
    first = elements.at(start) if initializer is None else as_tensors(initializer)
    arrays = elements.arrays(first, infer_shape)
    if initializer is None:
        arrays = _write(arrays, start, first)

    def body(index: Any, state: Any) -> Any:
        accumulator = conform(function(state[0], elements.at(index)), state[0])
        return accumulator, _write(state[1], index, accumulator)

    result = elements.stacked(elements.loop(int(initializer is None), body, (first, arrays))[1])
    return result if back_prop else without_gradients(result)


def _fold(fn: Any, elements: _Elements, initializer: Any, back_prop: bool) -> Any:
    function = body_function("fn", fn)
    result = elements.loop(
        int(initializer is None),
        lambda index, accumulator: function(accumulator, elements.at(index)),
        elements.at(elements.index(0)) if initializer is None else initializer,
    )
    return result if back_prop else without_gradients(result)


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
    return _fold(fn, _Elements(elems), initializer, back_prop)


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
    return _fold(fn, _Elements(elems, reverse=True), initializer, back_prop)
