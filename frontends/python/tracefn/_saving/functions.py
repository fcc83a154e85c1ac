"""The functions of a loaded model. Each trace is built when it is first needed."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from tracefn import _core, _pickling, errors
from tracefn._core import Tensor
from tracefn._function import arguments, tracing
from tracefn._function.arguments import Call, Hole, Parameters
from tracefn._function.concrete import ConcreteFunction, _packer
from tracefn._function.function import Function, _Options
from tracefn._function.function import function as make_function
from tracefn._function.trace_pickling import Trace
from tracefn._saving import records
from tracefn._saving.graph_def import function_of
from tracefn._saving.records import SavedParameters, Structure, Unsupported
from tracefn._values import nests
from tracefn._values.shape import TensorSpec

_Parameter = inspect.Parameter
_ANYTHING = inspect.signature(lambda *args, **kwargs: None)


class _Input(Hole):
    def __init__(self, spec: TensorSpec, place: int) -> None:
        super().__init__(spec)
        self.place = place


class SavedTrace:
    """What a file says of a trace, and the way to build it.

    `build` takes nothing, or the places of the only results that are wanted.
    """

    def __init__(
        self, name: str, inputs: Structure, outputs: Structure, build: Callable[..., Any]
    ) -> None:
        self.name = name
        self._inputs = inputs
        self._outputs = outputs
        self.build = build

    @functools.cached_property
    def call(self) -> Call:
        """With a Hole for each tensor, in the order of the function's arguments."""
        args, kwargs = arguments.map_leaves(
            lambda leaf: Unsupported("a fixed tensor") if isinstance(leaf, Tensor) else leaf,
            records.decode(self._inputs, _Input),
        )
        return Call(tuple(args), kwargs)

    @functools.cached_property
    def outputs(self) -> Any:
        """With a spec for each tensor."""
        return records.decode(self._outputs)

    def with_outputs(self, keys: Collection[str]) -> SavedTrace:
        """For a result that is a dict, the trace that gives only these of its items."""
        owners = [path[0] for path, _ in nests.leaves_with_paths(self.outputs, expand=True)]
        places = [i for i, key in enumerate(owners) if key in keys]
        kind, value, every, parts = self._outputs
        kept = {key: part for key, part in zip(every, parts, strict=True) if key in keys}

        def build(some: Sequence[int] = range(len(places))) -> Any:
            return self.build([places[i] for i in some])

        outputs = kind, value, list(kept), list(kept.values())
        whole = functools.cache(build)
        return SavedTrace(self.name, self._inputs, outputs, lambda *a: (build if a else whole)(*a))

    def __reduce__(self) -> _pickling.Reduced:
        built: Trace | errors.OpError
        try:
            built = Trace(self.build())
        except errors.UnimplementedError as error:  # The model's other functions must still work.
            built = error
        return _pickling.reduced("loaded trace", self.name, self._inputs, self._outputs, built)


def _with_results(trace: Any, places: Sequence[int]) -> Any:
    graph = trace.graph()
    count = len(graph.inputs()) - len(trace.captures())
    whole = function_of(trace, [f"input_{i}" for i in range(count)], graph.outputs())

    def some(*tensors: Tensor) -> list[Tensor]:
        results = whole(*tensors)
        return [results[i] for i in places]

    specs = whole.structured_input_signature[0]
    return make_function(some, autograph=False).get_concrete_function(*specs)._trace


@_pickling.restores("loaded trace")
def _restore_trace(
    name: str, inputs: Structure, outputs: Structure, built: Trace | errors.OpError
) -> SavedTrace:
    def build(places: Sequence[int] | None = None) -> Any:
        if not isinstance(built, Trace):
            raise copy.copy(built)
        return built.native if places is None else _with_results(built.native, places)

    return SavedTrace(name, inputs, outputs, build)


def _signature(
    positional: Sequence[str] = (),
    more_positional: str = "",
    keyword_only: Sequence[str] = (),
    more_keywords: str = "",
    defaults: dict[str, Any] | None = None,
) -> inspect.Signature:
    """One that takes anything, if Python does not allow these names."""
    groups = (
        (positional, _Parameter.POSITIONAL_OR_KEYWORD),
        ([more_positional] * bool(more_positional), _Parameter.VAR_POSITIONAL),
        (keyword_only, _Parameter.KEYWORD_ONLY),
        ([more_keywords] * bool(more_keywords), _Parameter.VAR_KEYWORD),
    )
    try:
        return inspect.Signature(
            [
                _Parameter(name, kind, default=(defaults or {}).get(name, _Parameter.empty))
                for names, kind in groups
                for name in names
            ]
        )
    except (ValueError, IndexError):
        return _ANYTHING


@_pickling.restores("loaded concrete function")
@_core.keep_vectorcall
class LoadedConcreteFunction(ConcreteFunction):
    """It also takes just its tensors: by `keywords`, and the first of them by position."""

    def __init__(
        self,
        saved: SavedTrace,
        parameters: SavedParameters | None,
        keywords: Sequence[str] = (),
        max_positional: int = 0,
    ) -> None:
        args, kwargs = saved.call
        names = list(parameters.positional if parameters else keywords)[: len(args)]
        names += [f"args_{i}" for i in range(len(args) - len(names))]
        defaults = records.decode(parameters.defaults) if parameters else {}
        tensors = {k: v for k, v in defaults.items() if k in kwargs and isinstance(v, Tensor)}
        super().__init__(
            Parameters(saved.name, _signature(names, "", list(kwargs), "", tensors)),
            saved.call,
            arguments.structure_of(saved.call),
            None,
        )
        del self._outputs
        self._saved = saved
        self._fields = saved, parameters, keywords, max_positional
        self._holes = [x for _, x in self._parameters.leaves(saved.call) if isinstance(x, Hole)]
        self._keywords = list(keywords) if len(keywords) == len(self._holes) else []
        self._max_positional = max(max_positional, len(self._keywords) == 1)

    @functools.cached_property
    def _outputs(self) -> Any:
        symbols = self._saved.build().graph().outputs()
        return _packer(self._saved.outputs)(iter(symbols))

    @functools.cached_property
    def _whole(self) -> Any:
        trace = self._saved.build()
        self._install(trace)
        return trace

    @property
    def structured_outputs(self) -> Any:
        """The result, with a spec for each tensor."""
        return nests.map_leaves(lambda leaf: leaf, self._saved.outputs)

    def with_outputs(self, *keys: str) -> LoadedConcreteFunction:
        """A signature that gives only these outputs, and needs only their ops."""
        outputs = self._saved.outputs
        if not isinstance(outputs, dict):
            raise TypeError(f"`{self._saved.name}` gives no dict of outputs")
        if not keys or not all(isinstance(key, str) and key in outputs for key in keys):
            raise ValueError(f"choose among the outputs {list(outputs)}, not {list(keys)}")
        return LoadedConcreteFunction(self._saved.with_outputs(keys), *self._fields[1:])

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced("loaded concrete function", *self._fields)

    def _call_flat(self, tensors: Sequence[Any]) -> Any:
        _ = self._whole
        return super()._call_flat(tensors)

    def _call_slowly(self, /, *args: Any, **kwargs: Any) -> Any:
        _ = self._whole
        keywords = self._keywords
        is_flat = (
            keywords
            and len(args) <= min(self._max_positional, len(keywords))
            and kwargs.keys() == set(keywords[len(args) :])
        )
        if not is_flat or (args and self._template.args):
            return super()._call_slowly(*args, **kwargs)
        values = [*args, *(kwargs[name] for name in keywords[len(args) :])]
        return self._call_flat(
            [
                value
                if isinstance(value, Tensor) and not _core.is_symbolic(value)
                else arguments.conform(hole, value, (name,))
                for hole, value, name in zip(self._holes, values, keywords, strict=True)
            ]
        )


class _Match:
    """A saved trace, and a call that has been made to fit it."""

    def __init__(self, parameters: Parameters, concrete: LoadedConcreteFunction, call: Call):
        """Raises TypeError if it does not."""
        template = parameters.bind(*concrete._template)
        given = dict(parameters.named(call))
        wanted = dict(parameters.named(template))
        if given.keys() != wanted.keys():
            raise TypeError(f"it takes the arguments {list(wanted)}")
        # What the file leaves to a default is no part of the trace.
        fitted = [
            given[name] if each is given[name] else arguments.conform(each, given[name], (name,))
            for name, each in wanted.items()
        ]
        count = len(template.args)
        self.concrete = concrete
        self.call = Call(
            tuple(fitted[:count]), dict(zip(template.kwargs, fitted[count:], strict=True))
        )
        pairs = zip(parameters.leaves(template), parameters.leaves(self.call), strict=True)
        self.leaves = [(leaf, value) for (_, leaf), (_, value) in pairs]
        self.tensors = [(leaf, value) for leaf, value in self.leaves if isinstance(leaf, _Input)]

    def cost(self) -> tuple[int, bool]:
        """Least for a trace of these very Python values, that is sure to fit the shapes."""
        is_sure = all(value.shape.is_subtype_of(hole.spec.shape) for hole, value in self.tensors)
        return len(self.tensors), not is_sure


class _Traces:
    """The Python function behind a LoadedFunction, which calls the saved trace that fits."""

    def __init__(self, saved: Sequence[SavedTrace], parameters: SavedParameters | None) -> None:
        self._saved = saved
        self._saved_parameters = parameters
        self.__name__ = saved[0].name if saved else "function"
        self.__signature__ = (
            _signature(*parameters[:4], records.decode(parameters.defaults))
            if parameters
            else _ANYTHING
        )
        self._parameters = Parameters(self.__name__, self.__signature__)

    @functools.cached_property
    def concrete_functions(self) -> list[LoadedConcreteFunction]:
        return [LoadedConcreteFunction(each, self._saved_parameters) for each in self._saved]

    def _matches(self, call: Call, reasons: list[str]) -> Iterator[_Match]:
        for concrete in self.concrete_functions:
            try:
                yield _Match(self._parameters, concrete, call)
            except TypeError as error:
                reasons.append(f"{concrete.pretty_printed_signature(verbose=False)}\n    {error}")

    def match(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Match:
        call = self._parameters.bind(args, kwargs)
        # An array keeps its dtype if any trace takes that.
        typed = arguments.map_leaves(
            lambda x: _core.convert(x) if isinstance(x, (np.ndarray, np.generic)) else x, call
        )
        reasons: list[str] = []
        matches = list(self._matches(typed, [])) or list(self._matches(call, reasons))
        if matches:
            return min(matches, key=_Match.cost)
        if not reasons:
            raise ValueError(
                "the function was saved with no trace. Call it before it is saved, or give it an "
                "input_signature."
            )
        raise _NoMatchError(
            f"Could not find matching concrete function among those that `{self.__name__}` was "
            "saved with:\n  " + "\n  ".join(reasons)
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        match = self.match(args, kwargs)
        in_order = sorted(match.tensors, key=lambda pair: pair[0].place)
        return match.concrete._call_flat([value for _, value in in_order])


class _NoMatchError(errors._Blend, TypeError, ValueError):
    """TensorFlow raises the one if the function has an input_signature, and else the other."""


@_pickling.restores("loaded function")
@_core.keep_vectorcall
class LoadedFunction(Function):
    """A tf.function that has only the traces that it was saved with."""

    def __init__(self, saved: Sequence[SavedTrace], parameters: SavedParameters | None) -> None:
        self._traces = _Traces(saved, parameters)
        self._fields = saved, parameters
        specs = records.decode(parameters.input_signature) if parameters else None
        is_whole = isinstance(specs, (list, tuple)) and all(
            isinstance(leaf, TensorSpec) for _, leaf in nests.leaves_with_paths(specs, expand=True)
        )
        options = _Options(
            tuple(specs) if specs is not None and is_whole else None, False, "", None, False, False
        )
        super().__init__(self._traces, options)

    @property
    def concrete_functions(self) -> Sequence[ConcreteFunction]:
        """The traces that it was saved with."""
        return self._traces.concrete_functions

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        """The signature of each trace that it was saved with."""
        return "\n\n".join(c.pretty_printed_signature(verbose) for c in self.concrete_functions)

    def _traces_to_save(self) -> Sequence[ConcreteFunction]:
        return self.concrete_functions

    def _request(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], specs_are_tensors: bool
    ) -> tracing.Request:
        match = self._traces.match(args, kwargs)
        request = tracing.Request(self._parameters, match.call, None, specs_are_tensors)
        if not specs_are_tensors:
            # So that one trace here serves all the calls that the saved one does.
            leaves = [leaf for leaf, value in match.leaves if arguments.is_tensor_argument(value)]
            request.slots = [
                slot._replace(spec=leaf.spec) if isinstance(leaf, Hole) else slot
                for slot, leaf in zip(request.slots, leaves, strict=True)
            ]
        return request

    def __deepcopy__(self, memo: dict[int, Any]) -> LoadedFunction:
        return LoadedFunction(*copy.deepcopy(self._fields, memo))

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced("loaded function", *self._fields)
