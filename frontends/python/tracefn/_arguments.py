"""What a trace depends on in the arguments of a call.

The extension encodes tensors, scalars, strings, variables and the built-in containers by itself,
and asks `describe` about all else.
"""

from __future__ import annotations

import enum
import inspect
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tracefn import _containers, _core, _nest, _pickling
from tracefn._core import Tensor
from tracefn._dtypes import DType
from tracefn._shape import TensorShape, TensorSpec

_Parameter = inspect.Parameter
_PLAIN = (type(None), bool, int, float, str, bytes)

# Objects that count by value, each with the plain data that stands for it.
_BY_VALUE: tuple[tuple[Any, Callable[[Any], Any]], ...] = (
    (DType, repr),
    (TensorShape, repr),
    (TensorSpec, repr),
    (np.dtype, repr),
    (range, repr),
    (complex, complex.__repr__),
    (int, hex),
    (float, float.hex),
    (str, str.__str__),
    ((bytes, bytearray), bytes),
    (slice, lambda part: (part.start, part.stop, part.step)),
    ((set, frozenset), tuple),
)


def _counts_by_value(value: Any) -> bool:
    return not isinstance(value, enum.Enum) and any(isinstance(value, k) for k, _ in _BY_VALUE)


def describe(value: Any) -> tuple[Any, tuple[Any, ...]]:
    """Plain data that tells `value` from others, and the parts of it that may hold tensors."""
    kind = id(type(value))
    parts = _nest.children(value, expand=True, sort=False)
    if parts is not None:
        return (kind, _nest.facts(value), tuple(parts)), tuple(parts.values())
    if isinstance(value, types.MethodType):
        return (kind, id(value.__self__), id(value.__func__)), ()
    if isinstance(value, _core.Bound):
        return (kind, id(value._function)), ()
    if not isinstance(value, enum.Enum):
        for kinds, summarize in _BY_VALUE:
            if isinstance(value, kinds):
                return (kind, summarize(value)), ()
    return id(value), ()


class Weak:
    """Stands in a trace's signature for an object that the trace must not keep alive."""

    def __init__(self, value: Any, on_death: Callable[[Any], None]) -> None:
        if isinstance(value, types.MethodType):
            self.get: Callable[[], Any] = weakref.WeakMethod(value, on_death)
        elif isinstance(value, _core.Bound):
            function = weakref.ref(value._function, on_death)
            self.get = lambda: (found := function()) and found._bound()
        else:
            self.get = weakref.ref(value, on_death)


def weaken(leaf: Any, on_death: Callable[[Any], None]) -> Any:
    """A Weak for an object that counts by identity, if it allows that; else `leaf`."""
    if isinstance(leaf, (set, bytearray)):
        return leaf.copy()
    if type(leaf) in _PLAIN or _counts_by_value(leaf):
        return leaf
    try:
        return Weak(leaf, on_death)
    except TypeError:
        return leaf


def strengthen(leaf: Any) -> Any:
    """The inverse of `weaken`."""
    return leaf.get() if isinstance(leaf, Weak) else leaf


class Slot(NamedTuple):
    """One tensor of a call."""

    spec: TensorSpec
    name: str
    value: Tensor | None


@_pickling.restores("hole")
class Hole:
    """Stands in a trace's signature for a tensor."""

    def __init__(self, spec: TensorSpec) -> None:
        self.spec = spec

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced("hole", self.spec)


def is_tensor_argument(leaf: Any) -> bool:
    """Whether a function sees `leaf` as a symbolic tensor."""
    if isinstance(leaf, (Tensor, np.ndarray, np.generic)):
        return True
    if type(leaf) in _PLAIN or isinstance(leaf, (_core.VariableBase, TensorShape)):
        return False
    return _containers.is_array_class(type(leaf))


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    """As `_nest.map_leaves`, in the order in which the extension meets tensors."""
    return _nest.map_leaves(function, nest, expand=True, sort=False)


class Call(NamedTuple):
    """Arguments, bound: each is positional if its parameter allows that, and none is left out."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def structure(self) -> bytes:
        """Equal for calls that differ only in their tensors."""
        return _core.encode(self.args, self.kwargs)


def structure_of(template: Call) -> bytes:
    """That of the calls that have a tensor for each Hole."""
    any_tensor = _core.tensor_from_bytes("bool", (), b"\0")
    return map_leaves(lambda x: any_tensor if isinstance(x, Hole) else x, template).structure()


class Parameters:
    """The signature of a Python callable."""

    def __init__(self, name: str, signature: inspect.Signature) -> None:
        self.name = name
        self.signature = signature
        self.positional = self._names(_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
        self.more_positional = self._names(_Parameter.VAR_POSITIONAL)

    @classmethod
    def of(cls, name: str, function: Callable[..., Any]) -> Parameters:
        """Those of `function`. One that does not tell takes anything."""
        try:
            own = inspect.signature(function, follow_wrapped=False)
            # Only a wrapper that takes `*args` can be assumed to pass its arguments on.
            forwards = any(p.kind is p.VAR_POSITIONAL for p in own.parameters.values())
            return cls(name, inspect.signature(function) if forwards else own)
        except ValueError:
            return cls(name, inspect.signature(lambda *args, **kwargs: None))

    def __reduce__(self) -> _pickling.Reduced:
        rows = [
            (name, p.kind.name, *([] if p.default is p.empty else [p.default]))
            for name, p in self.signature.parameters.items()
        ]
        return _pickling.reduced("parameters", self.name, rows)

    def _names(self, *kinds: Any) -> tuple[str, ...]:
        return tuple(name for name, p in self.signature.parameters.items() if p.kind in kinds)

    def install(self, dispatcher: Any) -> None:
        """Lets the extension bind the arguments of calls of `dispatcher`."""
        parameters = self.signature.parameters
        _core.set_parameters(
            dispatcher,
            self.positional + self._names(_Parameter.KEYWORD_ONLY),
            {name: p.default for name, p in parameters.items() if p.default is not p.empty},
            len(self._names(_Parameter.POSITIONAL_ONLY)),
            len(self.positional),
            bool(self.more_positional),
            bool(self._names(_Parameter.VAR_KEYWORD)),
        )

    def bind(
        self,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        fallbacks: Mapping[str, Any] | None = None,
    ) -> Call:
        """Binds as Python does. `fallbacks` come before the defaults."""
        try:
            bound = self.signature.bind_partial(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        for name, value in (fallbacks or {}).items():
            if name in self.signature.parameters:
                bound.arguments.setdefault(name, value)
        bound.apply_defaults()
        for name in self.signature.parameters:
            if name not in bound.arguments:
                raise TypeError(f"{self.name}(): missing a required argument: {name!r}")
        return Call(bound.args, bound.kwargs)

    def named(self, call: Call) -> Iterator[tuple[str, Any]]:
        """Each argument, after its name. Those for `*args` are `args_0` and so on."""
        for i, value in enumerate(call.args):
            extra = i - len(self.positional)
            yield self.positional[i] if extra < 0 else f"{self.more_positional[0]}_{extra}", value
        yield from call.kwargs.items()

    def leaves(self, call: Call) -> Iterator[tuple[_nest.Path, Any]]:
        """Each leaf, after a path that starts with its argument's name."""
        for name, value in self.named(call):
            yield from _nest.leaves_with_paths(value, expand=True, sort=False, path=(name,))


@_pickling.restores("parameters")
def _restore_parameters(function: str, rows: list[tuple[Any, ...]]) -> Parameters:
    parameters = [
        _Parameter(name, getattr(_Parameter, kind), default=rest[0] if rest else _Parameter.empty)
        for name, kind, *rest in rows
    ]
    return Parameters(function, inspect.Signature(parameters))


def path_name(path: _nest.Path) -> str:
    """`batch['size']`."""
    return f"{path[0]}{_nest.path_text(path[1:])}"


def conform(template: Any, value: Any, path: _nest.Path) -> Any:
    """`value`, with the containers of `template` and with tensors that fit its specs.

    Raises TypeError if it cannot be.
    """
    if isinstance(template, Hole):
        template = template.spec
    if isinstance(template, TensorSpec):
        return _conform_tensor(template, value, path)
    wanted = _nest.children(template, expand=True, sort=False)
    if wanted is None:
        template = strengthen(template)
        if _core.encode((template,), {}) != _core.encode((value,), {}):
            raise TypeError(f"`{path_name(path)}` must be {template!r}, but is {value!r}")
        return value
    given = _nest.children(value, expand=True, sort=False)
    if given is not None and isinstance(template, tuple) and type(value) in (list, tuple):
        given = dict(zip(wanted, value, strict=True)) if len(value) == len(wanted) else None
    if given is None or given.keys() != wanted.keys():
        kind = f"a {type(template).__name__} with the parts {list(wanted)}"
        raise TypeError(f"`{path_name(path)}` must be {kind}, but is {value!r}")
    if isinstance(template, _nest.Composite) and describe(template)[0] != describe(value)[0]:
        raise TypeError(f"`{path_name(path)}` is not the kind of value that was traced")
    parts = {key: conform(part, given[key], (*path, key)) for key, part in wanted.items()}
    return _nest.rebuild(template, parts)


def _conform_tensor(spec: TensorSpec, value: Any, path: _nest.Path) -> Any:
    if isinstance(value, TensorSpec):
        given = value
    else:
        try:
            value = _core.convert(value, None, spec.dtype)
        except (TypeError, ValueError) as error:
            raise TypeError(f"`{path_name(path)}` must fit {spec!r}: {error}") from None
        given = _core.spec_of(value)
    if not spec.is_compatible_with(given):
        raise TypeError(
            f"`{path_name(path)}` must fit {spec!r}, but has the shape {given.shape} "
            f"and the dtype {given.dtype.name}"
        )
    return value
