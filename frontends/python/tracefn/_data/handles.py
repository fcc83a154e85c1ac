"""What datasets and iterators share: a handle, and the callbacks that its graphs hold weakly."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tracefn import _core
from tracefn._autograph.api import convert_for_tracing
from tracefn._core import Tensor
from tracefn._data import elements
from tracefn._data.elements import Elements
from tracefn._values import dtypes
from tracefn._values.origins import name_of
from tracefn._values.scopes import keep, keeping
from tracefn._values.shape import TensorSpec

DATASET, ITERATOR = _core.data_handle_specs()

Kept = tuple[Any, ...]

# The callbacks of the datasets that a graph or an element has been given.
_lent: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def lend(kept: Kept) -> None:
    """Call this before the handle that needs them goes where Python cannot follow it."""
    if kept:
        keep(kept)
        _lent.update((id(each), each) for each in kept)


def all_lent() -> Kept:
    """What a handle of unknown origin may need, as it may be built on any of those.

    Whoever knows the origin must narrow this with `hand_down`. Otherwise each dataset that a loop
    makes would keep the callbacks of the one before it.
    """
    return tuple(each for reference in _lent.valuerefs() if (each := reference()) is not None)


def union(groups: Iterable[Sequence[Any]]) -> Kept:
    return tuple({id(each): each for group in groups for each in group}.values())


def count(value: Any, default: int | None = None) -> Any:
    """An integer argument as a tensor."""
    value = default if value is None else value
    if value is None or isinstance(value, (Tensor, _core.VariableBase)):
        return value
    return _core.convert(value, dtypes.int64)


def paths(value: Any) -> Tensor:
    """A path, or a list of them, as a string tensor."""

    def plain(path: Any) -> Any:
        return os.fsencode(path) if isinstance(path, (str, os.PathLike)) else path

    is_list = isinstance(value, (list, tuple))
    return _core.convert(list(map(plain, value)) if is_list else plain(value), dtypes.string)


def call_with(function: Callable[..., Any], element: Any) -> Any:
    """A tuple is passed as several arguments, but a named tuple as one."""
    return function(*element) if type(element) is tuple else function(element)


class Traced:
    """A function of the user's, traced for one element. A list that it returns is a tuple."""

    def __init__(
        self,
        function: Callable[..., Any],
        inputs: Elements,
        flatten: Callable[[Elements, Any], list[Tensor]] | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"expected a function of the dataset's elements, but got {function!r}")

        def body(tensors: list[Tensor]) -> list[Tensor]:
            result = call_with(convert_for_tracing(function, None), inputs.from_tensors(tensors))
            result = elements.normalized(tuple(result) if isinstance(result, list) else result)
            self.outputs = Elements.of(result)
            return (flatten or Elements.to_tensors)(self.outputs, elements.leaves_of(result))

        callbacks: list[Any] = []
        with keeping(callbacks):
            self.native = _core.trace_body(name_of(function), inputs.tensor_specs, body)
        self._kept = tuple(callbacks)

    def giving_scalar(self, dtype: dtypes.DType, what: str) -> Traced:
        """Itself, if it returns one."""
        spec = self.outputs.spec
        if not (isinstance(spec, TensorSpec) and spec.is_compatible_with(TensorSpec([], dtype))):
            raise ValueError(f"`{what}` must return a {dtype.name} scalar, but returns {spec!r}")
        return self
