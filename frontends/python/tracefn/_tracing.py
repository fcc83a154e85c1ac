"""Finds or makes the trace for a call."""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from tracefn import _arguments, _context, _core, _nest
from tracefn._arguments import Call, Hole, Parameters, Slot
from tracefn._concrete import ConcreteFunction
from tracefn._core import Tensor
from tracefn._shape import TensorSpec

# Encodes as any tensor does.
_ANY_TENSOR = _core.convert(0)


def _input_name(path: _nest.Path) -> str:
    return re.sub(r"[^A-Za-z0-9_.]", "_", "_".join(map(str, path)))


class Request:
    """A call, split into its tensors and all else.

    With `specs_are_tensors`, a TensorSpec stands for a tensor. `signature` has a nest of specs
    for each of the first arguments, which must fit it.
    """

    def __init__(
        self,
        parameters: Parameters,
        call: Call,
        signature: Sequence[Any] | None,
        specs_are_tensors: bool,
    ) -> None:
        declared: list[TensorSpec] = []
        if signature is not None:
            call = _fit(parameters, call, signature)
            leaves = _nest.leaves_with_paths(signature, expand=True, sort=False)
            declared = [leaf for _, leaf in leaves]
        self.slots: list[Slot] = []
        paths = (path for path, _ in parameters.leaves(call))

        def take(leaf: Any) -> Any:
            path = next(paths)
            if isinstance(leaf, TensorSpec) and specs_are_tensors:
                spec, value = leaf, None
            elif _arguments.is_tensor_argument(leaf):
                value = _core.convert(leaf)
                spec = _core.spec_of(value)
            else:
                return leaf
            if len(self.slots) < len(declared):
                spec = declared[len(self.slots)]
            elif signature is not None:
                raise TypeError(
                    f"{parameters.name}(): the input_signature has no spec for the tensor "
                    f"`{_arguments.path_name(path)}`"
                )
            self.slots.append(Slot(spec, spec.name or _input_name(path), value))
            return _ANY_TENSOR if value is None else value

        self.call: Call = _arguments.map_leaves(take, call)
        self.structure = self.call.structure()

    def tensors(self) -> list[Any]:
        """What the call passed."""
        return [slot.value for slot in self.slots]

    def filled(self, tensors: Sequence[Any], other: Callable[[Any], Any] = lambda x: x) -> Call:
        """The call with these in place of its tensors, and `other` applied to its other leaves."""
        flat = iter(tensors)
        return _arguments.map_leaves(
            lambda leaf: next(flat) if isinstance(leaf, Tensor) else other(leaf), self.call
        )


def _fit(parameters: Parameters, call: Call, signature: Sequence[Any]) -> Call:
    if len(call.args) < len(signature):
        raise TypeError(
            f"{parameters.name}(): the input_signature has {len(signature)} entries, "
            f"but there are {len(call.args)} positional arguments"
        )
    try:
        fitted = [
            _arguments.conform(specs, value, (name,))
            for specs, (name, value) in zip(signature, parameters.named(call), strict=False)
        ]
    except TypeError as error:
        raise TypeError(f"{parameters.name}() has an input_signature: {error}") from None
    return Call((*fitted, *call.args[len(fitted) :]), call.kwargs)


def _as_outputs(name: str, result: Any) -> Any:
    def convert(leaf: Any) -> Tensor | None:
        try:
            return None if leaf is None else _core.convert(leaf)
        except ValueError as error:
            raise TypeError(
                f"`{name}` returned a {type(leaf).__name__}, but a tf.function can return only "
                f"None, what converts to a tensor, and lists, tuples, dicts or dataclasses of "
                f"them: {error}"
            ) from None

    return _nest.map_leaves(convert, result, expand=True)


class Cache:
    """The concrete functions of one tf.function.

    It owns them and their callbacks, and the core refers to them weakly, so that the garbage
    collector sees every reference.
    """

    def __init__(self, native: Any) -> None:
        self.native = native
        self._owned: dict[int, ConcreteFunction] = {}

    def concrete_functions(self) -> list[ConcreteFunction]:
        """Oldest first."""
        found = self.native.concrete_functions()
        return [each for each in found if each is not None and each._trace is not None]

    def clear(self) -> None:
        """Drops every trace."""
        dropped = self.concrete_functions()
        self.native.clear()
        self._disown(dropped)

    def _disown(self, dropped: Sequence[ConcreteFunction]) -> None:
        for concrete in dropped:
            self._owned.pop(id(concrete), None)

    def _forgetter(self, structure: bytes) -> Callable[[Any], None]:
        """What to do when an argument dies, before another object can get its address."""
        owner = weakref.ref(self)

        def forget(_: Any) -> None:
            if (cache := owner()) is not None:
                cache.native.forget(structure)
                cache._disown([c for c in list(cache._owned.values()) if c._structure == structure])

        return forget

    def find_or_trace(
        self,
        parameters: Parameters,
        request: Request,
        get_function: Callable[[], Callable[..., Any]],
        hold: Callable[[ConcreteFunction, list[Any]], Callable[[], Sequence[Any]]],
        exact: bool,
    ) -> tuple[ConcreteFunction, bool]:
        """The concrete function, and whether it is new. `hold` keeps its callbacks alive."""
        made: list[ConcreteFunction] = []

        def body(symbols: list[Tensor]) -> tuple[list[Tensor], ConcreteFunction]:
            call = request.filled(symbols)
            callbacks: list[Any] = []
            with _context.keeping(callbacks):
                outputs = _as_outputs(parameters.name, get_function()(*call.args, **call.kwargs))
            holes = [
                Hole(TensorSpec.from_spec(_core.spec_of(symbol), slot.name))
                for symbol, slot in zip(symbols, request.slots, strict=True)
            ]
            forget = self._forgetter(request.structure)
            template = request.filled(holes, lambda leaf: _arguments.weaken(leaf, forget))
            concrete = ConcreteFunction(parameters, template, request.structure, outputs)
            if callbacks:
                concrete._callbacks = hold(concrete, callbacks)
            made.append(concrete)
            self._owned[id(concrete)] = concrete
            leaves = _nest.leaves_with_paths(outputs, expand=True)
            return [leaf for _, leaf in leaves if leaf is not None], concrete

        try:
            concrete, trace = self.native.find_or_trace(
                request.structure, request.slots, body, exact
            )
            if concrete is None:  # Another thread has just cleared the cache.
                self.native.forget(request.structure)
                return self.find_or_trace(parameters, request, get_function, hold, exact)
            concrete._finish(trace)
            return concrete, bool(made)
        finally:
            if made:
                cached = set(map(id, self.native.concrete_functions()))
                self._disown([each for each in made if id(each) not in cached])
