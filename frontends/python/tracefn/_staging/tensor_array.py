"""tf.TensorArray."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tracefn import _core, _pickling, errors
from tracefn._core import Tensor
from tracefn._staging.context import changing, thread
from tracefn._values import nests
from tracefn._values.dtypes import DType
from tracefn._values.shape import TensorShape


class _Outline(NamedTuple):
    """Stands for the native array in a function's signature, where the flow is a spec."""

    flow: Any
    dtype: DType
    dynamic_size: bool
    infer_shape: bool
    element_shape: TensorShape


def _over(flow: Any, *facts: Any) -> Any:
    is_real = isinstance(flow, Tensor) and flow.dtype == "variant"
    return (_core.TensorArray.over if is_real else _Outline)(flow, *facts)


class _IndexError(errors._Blend, errors.OutOfRangeError, errors.InvalidArgumentError):
    """TensorFlow raises the first class in eager code, and the second in a graph."""


class TensorArray(nests.Composite):
    """A list of tensors that a graph can fill one at a time, each in amortised constant time.

    With `dynamic_size`, a write beyond the end grows it. With `infer_shape`, all elements have
    the shape of the first. One that was never written is zeros. Reading never clears an element.

    A write changes the array and returns it, also while tracing. Only an array that the traced
    function has captured is left as it is: the write then returns a new one.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None:
            raise ValueError("a TensorArray has no `handle`. Pass its `flow` instead.")
        if (size is None) == (flow is None):
            raise ValueError("a TensorArray needs either a `size` or a `flow`")
        options = bool(dynamic_size), bool(infer_shape), element_shape
        if flow is None:
            self._hold(_core.TensorArray(dtype, size, *options))
        else:
            self._hold(_core.TensorArray.over(flow, dtype, *options))

    @property
    def dtype(self) -> DType:
        """The dtype of every element."""
        return self._array.dtype

    @property
    def dynamic_size(self) -> bool:
        """Whether a write beyond the end grows it."""
        return self._array.dynamic_size

    @property
    def element_shape(self) -> TensorShape:
        """What is known so far about the shape of every element."""
        return self._array.element_shape

    @property
    def flow(self) -> Tensor:
        """The variant tensor that holds its present contents."""
        return self._array.flow

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements, as an int32."""
        return self._array.size()

    def read(self, index: Any, name: str | None = None) -> Tensor:
        """The element at `index`."""
        try:
            return self._array.read(index)
        except errors.InvalidArgumentError as error:
            self._check_index(index, error)
            raise

    def stack(self, name: str | None = None) -> Tensor:
        """All elements, along a new first axis."""
        return self._array.stack()

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """The elements at `indices`, along a new first axis."""
        return self._array.gather(indices)

    def concat(self, name: str | None = None) -> Tensor:
        """All elements, joined along their first axis."""
        return self._array.concat()

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        """Sets the element at `index`."""
        try:
            return self._update(lambda array: array.write(index, value))
        except errors.InvalidArgumentError as error:
            self._check_index(index, error)
            raise

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """Sets the elements to the rows of `value`."""
        return self._update(lambda array: array.unstack(value))

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """Sets the elements at `indices` to the rows of `value`."""
        return self._update(lambda array: array.scatter(indices, value))

    def identity(self) -> TensorArray:
        """The array itself, as effects keep their order anyway."""
        return self

    def mark_used(self) -> None:
        """TensorFlow's way to silence its warning about a dropped write. None is lost here."""

    def close(self, name: str | None = None) -> None:
        """Its memory is freed when it is no longer used, so there is nothing to do."""

    def __repr__(self) -> str:
        return f"<tf.TensorArray dtype={self.dtype.name} element_shape={self.element_shape}>"

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced("tensor array", self._array.flow, *self._facts())

    def _check_index(self, index: Any, error: errors.OpError) -> None:
        if _core.is_tracing() or isinstance(error, (TypeError, ValueError)):
            return
        if not 0 <= index < int(self.size()):
            raise _IndexError(None, None, error.message) from None

    def _hold(self, array: Any) -> None:
        self._array = array
        if thread.context is not None:
            thread.context.made(self)

    def _holding(self, array: Any) -> TensorArray:
        result = object.__new__(type(self))
        result._hold(array)
        return result

    def _changes_in_place(self) -> bool:
        """While tracing, whether it is an array of the function that is being traced."""
        levels = len(thread.context.journals) if thread.context is not None else 0
        return _core.is_within(self._array.flow, levels)

    def _update(self, change: Callable[[Any], Any]) -> TensorArray:
        if not _core.is_tracing():
            self._array = change(self._array)
            return self
        # A branch may have to be undone, so the native array must stay as it is.
        array = change(self._array.with_flow(self._array.flow))
        if not self._changes_in_place():
            return self._holding(array)
        changing(self)._array = array
        return self

    def _components(self) -> Sequence[Any]:
        return [self._array.flow]

    def _with_components(self, components: Sequence[Any]) -> TensorArray:
        (flow,) = components
        return self._holding(_over(flow, *self._facts()))

    def _facts(self) -> tuple[Any, ...]:
        array = self._array
        return array.dtype, array.dynamic_size, array.infer_shape, array.element_shape


@_pickling.restores("tensor array")
def _restore(flow: Any, *facts: Any) -> TensorArray:
    return object.__new__(TensorArray)._holding(_over(flow, *facts))
