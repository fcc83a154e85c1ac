"""Forward-mode derivatives."""

from __future__ import annotations

from typing import Any

from tracefn import _core, nest
from tracefn._autodiff.tape import UnconnectedGradients, _source, _wants_zeros, flatten, pack
from tracefn._core import Tensor
from tracefn._values.indexed_slices import IndexedSlices


class ForwardAccumulator:
    """Computes, along with the ops inside its `with` block, their derivatives in one direction.

    `primals` is a tensor or a variable, or a nest of them, and `tangents` has the direction for
    each. Unlike a tape, it keeps nothing of the values that are gone. Only the accumulators and
    tapes that were entered before it can differentiate its results.
    """

    def __init__(self, primals: Any, tangents: Any) -> None:
        self._accumulator = _core.Accumulator()
        sources = flatten(primals)
        directions = flatten(tangents)
        if len(directions) != 1 and not nest.is_nested(primals):  # A list of numbers.
            directions = [tangents]
        if len(directions) != len(sources):
            raise ValueError(f"{len(directions)} `tangents` for {len(sources)} `primals`")
        for primal, tangent in zip(sources, directions, strict=True):
            if isinstance(primal, IndexedSlices):
                primal._watch()
            self._accumulator.watch(
                _source(primal, "a primal"), _core.convert(tangent, primal.dtype)
            )

    def __enter__(self) -> ForwardAccumulator:
        self._accumulator.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._accumulator.recording():
            self._accumulator.stop()

    def jvp(self, primals: Any, unconnected_gradients: Any = UnconnectedGradients.NONE) -> Any:
        """The derivative of a tensor, or of each in a nest: its Jacobian times the tangents."""
        zeros = _wants_zeros(unconnected_gradients)
        return pack(primals, [self._jvp(each, zeros) for each in flatten(primals)])

    def _jvp(self, value: Any, zeros: bool) -> Tensor | IndexedSlices | None:
        if not isinstance(value, IndexedSlices) or value._watched is not None:
            return self._accumulator.jvp(_source(value, "what a jvp is asked for"), zeros)
        rows = self._accumulator.jvp(value.values, zeros)
        return None if rows is None else IndexedSlices(rows, value.indices, value.dense_shape)
