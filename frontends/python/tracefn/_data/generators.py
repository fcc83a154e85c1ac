"""Python's generators as the sources of datasets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tracefn import _core, errors
from tracefn._core import Tensor
from tracefn._data import elements
from tracefn._data.elements import Elements
from tracefn._values import dtypes, nests
from tracefn._values.scopes import Keeper
from tracefn._values.shape import TensorSpec


def _with_tuples(nest: Any) -> Any:
    parts = nests.children(nest)
    if parts is None:
        return nest
    parts = {key: _with_tuples(part) for key, part in parts.items()}
    return tuple(parts.values()) if isinstance(nest, list) else nests.rebuild(nest, parts)


def _declared(output_types: Any, output_shapes: Any, output_signature: Any) -> Elements:
    if (output_types is None) == (output_signature is None):
        raise TypeError("from_generator needs either `output_signature` or `output_types`")
    if output_signature is not None:
        if output_shapes is not None:
            raise TypeError("`output_shapes` goes with `output_types`, not `output_signature`")
        return Elements(_with_tuples(output_signature))
    kinds = _with_tuples(output_types)
    shapes = elements.aligned(kinds, output_shapes, "`output_shapes`", output_shapes is None)
    return Elements(elements.map_leaves(lambda dtype: TensorSpec(next(shapes), dtype), kinds))


def _converted(leaf: Any, dtype: Any) -> Tensor:
    try:
        return _core.convert(leaf, dtype)
    except (TypeError, ValueError):
        if dtype == dtypes.string:
            raise
    # Unlike a literal or a tensor, an array is cast, as 1.0 to an integer, if it keeps its values.
    return _core.convert(np.asarray(leaf), dtype)


class Source:
    """Owns the passes that are under way, each under a number. See native/data.cc."""

    def __init__(
        self,
        generator: Callable[..., Iterable[Any]],
        output_types: Any,
        output_shapes: Any,
        output_signature: Any,
    ) -> None:
        if not callable(generator):
            raise TypeError(
                f"`generator` must be a callable that gives an iterable, but is {generator!r}"
            )
        self._generator = generator
        self._casts = output_signature is None
        self._passes: dict[int, Iterator[Any]] = {}
        self._yielded: dict[int, Any] = {}  # The callbacks of the datasets that it has given.
        self.elements = _declared(output_types, output_shapes, output_signature)

    def start(self, number: int, arguments: list[Tensor]) -> None:
        self._passes[number] = iter(self._generator(*(each.numpy() for each in arguments)))

    def advance(self, number: int, _: None) -> list[Tensor] | None:
        try:
            value = next(self._passes[number])
        except StopIteration:
            return None
        declared = self.elements
        try:
            leaves = elements.aligned(declared.spec, value, "it")
            return declared.to_tensors(list(map(self._fitted, declared.leaves, leaves)))
        except (TypeError, ValueError, OverflowError) as error:
            message = f"`generator` yielded an element that does not fit {declared.spec!r}: {error}"
            raise errors.InvalidArgumentError(None, None, message) from None

    def close(self, number: int, _: None) -> None:
        # To drop a generator closes it, unless something else holds it and may go on with it.
        self._passes.pop(number, None)

    def _fitted(self, spec: Any, leaf: Any) -> Any:
        if spec.value_type is Tensor:
            if self._casts and spec.dtype != dtypes.string:
                leaf = np.asarray(leaf, spec.dtype.as_numpy_dtype)
            leaf = _converted(leaf, spec.dtype)
            if spec.shape.is_compatible_with(leaf.shape):
                return leaf
            raise ValueError(f"it has the shape {leaf.shape} in place of {spec.shape}")
        if not isinstance(leaf, spec.value_type) or not (
            leaf is None or spec.is_compatible_with(leaf)
        ):
            raise TypeError(f"it has {leaf!r} in place of {spec!r}")
        if isinstance(leaf, Keeper):
            self._yielded.update((id(each), each) for each in leaf._kept)
        return leaf
