"""Python code that a graph calls while it runs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tracefn import _core, errors, nest
from tracefn._core import Tensor
from tracefn._values import dtypes, nests
from tracefn._values.indexed_slices import densified
from tracefn._values.origins import name_of
from tracefn._values.scopes import keep
from tracefn._values.shape import TensorSpec

_NOT_GIVEN: Any = object()


def _as_input(value: Any) -> Any:
    """A tensor or a nest of them. As in TensorFlow, a list that can be one tensor is one."""
    if type(value) in (list, tuple):
        try:
            return _core.convert(value)
        except (TypeError, ValueError):
            pass
    return nests.map_leaves(_core.convert, value, expand=True)


def _as_spec(entry: Any) -> TensorSpec:
    return entry if isinstance(entry, TensorSpec) else TensorSpec(None, dtypes.as_dtype(entry))


def _writable_array(tensor: Tensor) -> Any:
    value = tensor.numpy()
    return value if isinstance(value, bytes) else np.asarray(value)


class _Callback:
    """Adapts a user's function to flat lists of tensors."""

    def __init__(
        self, func: Callable[..., Any], name: str, inputs: Any, specs: Any, on_arrays: bool
    ) -> None:
        self._func = func
        self._name = name
        self._source = _core.source_line()
        self._specs = specs
        self._on_arrays = on_arrays
        args, kwargs = inputs
        is_flat = not kwargs and all(isinstance(each, Tensor) for each in args)
        # Only the structure: an eager tensor must not live as long as the callback does.
        self._inputs = None if is_flat else nests.map_leaves(lambda _: None, inputs, expand=True)

    def __call__(self, tensors: list[Any]) -> list[Tensor]:
        if self._on_arrays:
            tensors = [_writable_array(tensor) for tensor in tensors]
        if self._inputs is None:
            returned = self._func(*tensors)
        else:
            args, kwargs = nest.pack_sequence_as(self._inputs, tensors, expand_composites=True)
            returned = self._func(*args, **kwargs)
        specs = self._specs
        if type(returned) is Tensor and type(specs) is TensorSpec:
            return [returned]
        if type(specs) is list and not specs and returned is None:
            return []
        if type(specs) is list and len(specs) == 1:
            if not isinstance(returned, (list, tuple)):
                returned = [returned]
        elif type(specs) is TensorSpec and type(returned) in (list, tuple) and len(returned) == 1:
            # It is a list of the one result, unless the spec shows that it is the result.
            rank = specs.shape.rank
            if not rank or self._convert(returned[0], specs.dtype, "its result").shape.rank == rank:
                returned = returned[0]
        return list(self._flatten(specs, returned, ()))

    def _flatten(self, specs: Any, returned: Any, path: nests.Path) -> Any:
        where = f"its result{nests.path_text(path)}"
        wanted = nests.children(specs, expand=True)
        if wanted is None:
            yield self._convert(returned, specs.dtype, where)
            return
        given = nests.children(returned, expand=True)
        if (
            given is not None
            and isinstance(specs, (list, tuple))
            and isinstance(returned, (list, tuple))
        ):
            given = dict(zip(wanted, returned, strict=True)) if len(given) == len(wanted) else given
        if given is None or given.keys() != wanted.keys():
            outlines = nests.outline(returned, given), nests.outline(specs, wanted)
            raise self._error(f"{where} is {outlines[0]}, but `Tout` asks for {outlines[1]}")
        for key, part in wanted.items():
            yield from self._flatten(part, given[key], (*path, key))

    def _convert(self, value: Any, dtype: dtypes.DType, where: str) -> Tensor:
        # The core refuses a result that does not take the hint, and names the callback.
        try:
            return _core.convert(value, None, dtype)
        except (TypeError, ValueError) as error:
            raise self._error(f"{where} must be a {dtype.name} tensor: {error}") from None

    def _error(self, problem: str) -> errors.InvalidArgumentError:
        file, line = self._source
        message = f"{file}:{line}: the host function `{self._name}`: {problem}"
        return errors.InvalidArgumentError(None, None, message)


def _call(
    func: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    Tout: Any,
    name: str | None,
    on_arrays: bool,
) -> Any:
    name = name or name_of(func)
    specs = nests.map_leaves(_as_spec, list(Tout) if type(Tout) is tuple else Tout, expand=True)
    if on_arrays:
        args, kwargs = densified((args, kwargs))
    inputs = [_as_input(arg) for arg in args], {k: _as_input(v) for k, v in kwargs.items()}
    callback = _Callback(func, name, inputs, specs, on_arrays)
    if _core.is_tracing():
        keep([callback])
    flat_inputs, flat_specs = (
        nest.flatten(each, expand_composites=True) for each in (inputs, specs)
    )
    results = _core.call_host(callback, name, flat_inputs, flat_specs, not on_arrays)
    if on_arrays and specs == []:  # As in TensorFlow, where py_function gives the empty list.
        return None
    return nest.pack_sequence_as(specs, results, expand_composites=True)


def _call_or_decorate(
    caller: str, func: Any, inp: Any, Tout: Any, name: str | None, on_arrays: bool
) -> Any:
    if Tout is _NOT_GIVEN:
        raise TypeError(f"{caller} needs `Tout`: the dtypes of the results, or [] for none")
    Tout = [] if Tout is None else Tout

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        if not callable(function):
            raise ValueError(f"{caller} needs a callable `func`, but got {function!r}")

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return _call(function, args, kwargs, Tout, name, on_arrays)

        return call

    if func is None and inp is not None:
        raise TypeError(f"{caller} as a decorator takes no `inp`: pass the inputs to the function")
    if func is None or inp is None:
        return decorate if func is None else decorate(func)
    if isinstance(inp, (list, tuple)):
        return decorate(func)(*inp)
    if nests.children(inp, expand=True) is None:
        raise TypeError(f"{caller} needs a list for `inp`, but got {inp!r}. Write inp=[x].")
    return decorate(func)(inp)


def py_function(
    func: Callable[..., Any] | None = None,
    inp: Any = None,
    Tout: Any = _NOT_GIVEN,
    name: str | None = None,
) -> Any:
    """Calls `func(*inp)` with eager tensors each time the graph runs. Gradients flow through it.

    `Tout` is a dtype or a TensorSpec, or a nest of them, and the result has its structure. A spec
    also gives its result a static shape. Without `inp` it returns a function, and without `func`
    a decorator.
    """
    return _call_or_decorate("py_function", func, inp, Tout, name, on_arrays=False)


def numpy_function(
    func: Callable[..., Any] | None = None,
    inp: Any = None,
    Tout: Any = _NOT_GIVEN,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """As `py_function`, but `func` gets NumPy arrays of its own, and there is no gradient.

    `stateful=False` allows a call to be skipped. tracefn makes every call all the same.
    """
    return _call_or_decorate("numpy_function", func, inp, Tout, name, on_arrays=True)


def py_func(
    func: Callable[..., Any], inp: Any, Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """The older name of `tf.numpy_function`."""
    return numpy_function(func, inp, Tout, stateful, name)
