"""One trace of a function."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tracefn import _arguments, _context, _core, _drawing, _graph, _nest, _pickling, _variable
from tracefn._arguments import Call, Hole, Parameters
from tracefn._core import Tensor
from tracefn._shape import TensorSpec
from tracefn._trace_pickling import Trace


class _Packing(enum.IntEnum):
    """As in native/dispatcher.cc."""

    NEST = 0
    NONE = 1
    SINGLE = 2
    TUPLE = 3
    LIST = 4


def _packing_of(outputs: Any) -> _Packing:
    if outputs is None:
        return _Packing.NONE
    if isinstance(outputs, Tensor):
        return _Packing.SINGLE
    if type(outputs) in (tuple, list) and all(isinstance(each, Tensor) for each in outputs):
        return _Packing.TUPLE if type(outputs) is tuple else _Packing.LIST
    return _Packing.NEST


def _packer(outputs: Any) -> Callable[[Any], Any]:
    """A function that makes a nest like `outputs` from an iterator over its tensors."""
    parts = _nest.children(outputs, expand=True)
    if parts is None:
        return (lambda _: None) if outputs is None else next
    packers = [(key, _packer(part)) for key, part in parts.items()]
    return lambda flat: _nest.rebuild(outputs, {key: pack(flat) for key, pack in packers})


def _has_hole(template: Any) -> bool:
    leaves = _nest.leaves_with_paths(template, expand=True)
    return any(isinstance(leaf, Hole) for _, leaf in leaves)


def _public(template: Any) -> Any:
    """`template` with specs for its tensors. A composite stays as it is."""
    return _nest.map_leaves(
        lambda leaf: leaf.spec if isinstance(leaf, Hole) else _arguments.strengthen(leaf),
        template,
        expand=True,
    )


@_core.keep_vectorcall
class ConcreteFunction(_core.Dispatcher, _drawing.Drawable):
    """A graph that is called like the function that it was traced from.

    Tensors must fit the specs of the trace. Other arguments may be left out, and must otherwise
    be the ones that it was traced with.
    """

    def __init__(
        self, parameters: Parameters, template: Call, structure: bytes, outputs: Any
    ) -> None:
        self._parameters = parameters
        self._template = template
        self._structure = structure
        self._outputs = outputs
        self._callbacks: Callable[[], Sequence[Any]] = tuple
        self._trace: Any = None

    def _finish(self, trace: Any) -> None:
        """Gives it its graph, which does not exist until the traced code has returned."""
        if self._trace is None:
            self._install(trace)
            self._trace = trace

    def _install(self, trace: Any) -> None:
        self._parameters.install(self)
        packing = _packing_of(self._outputs)
        _core.set_trace(self, trace, self._structure, packing, bool(self._callbacks()))

    @property
    def name(self) -> str:
        """That of the function that was traced."""
        return self._parameters.name

    @functools.cached_property
    def graph(self) -> _graph.Graph:
        """The ops that were recorded."""
        return _graph.view_of(self._trace.graph())

    @property
    def inputs(self) -> list[Tensor]:
        """The graph's inputs: the tensor arguments, then one for each captured value."""
        return self.graph.inputs

    @property
    def outputs(self) -> list[Tensor]:
        """The graph's outputs."""
        return self.graph.outputs

    @property
    def captured_inputs(self) -> list[Tensor]:
        """The tensors from outside that it uses, and the handles of its variables."""
        return self._trace.captures()

    @property
    def variables(self) -> tuple[_variable.Variable, ...]:
        """The variables that it reads or writes."""
        return tuple(map(_variable.from_handle, self._trace.variables()))

    @property
    def trainable_variables(self) -> tuple[_variable.Variable, ...]:
        """Those of `variables` that gradient tapes watch."""
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and the keyword arguments of the trace, with a spec for each tensor."""
        return _public(tuple(self._template))

    @property
    def structured_outputs(self) -> Any:
        """The result, with symbolic tensors."""
        return self._pack(self.outputs)

    @property
    def output_dtypes(self) -> Any:
        """The result, with a dtype for each tensor."""
        return self._pack([each.dtype for each in self.outputs])

    @property
    def output_shapes(self) -> Any:
        """The result, with a shape for each tensor."""
        return self._pack([each.shape for each in self.outputs])

    @property
    def __signature__(self) -> inspect.Signature:
        return self._parameters.signature

    def explain(self) -> str:
        """The steps of a call: what was fused, where each runs and why, and the arena's size."""
        return self._trace.explain()

    def _to_draw(self) -> tuple[Any, list[str]]:
        outputs = self._outputs
        is_named = isinstance(outputs, dict) and all(
            isinstance(x, Tensor) for x in outputs.values()
        )
        names = [str(path[0]) for path, _ in _nest.leaves_with_paths(outputs)] if is_named else []
        return self._trace.graph(), names

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        """What it takes, and if `verbose` what it returns and captures."""
        call = Call(*self.structured_input_signature)
        arguments = [f"{name}: {value!r}" for name, value in self._parameters.named(call)]
        if not verbose:
            return f"{self.name}({', '.join(arguments)})"
        outputs = _nest.map_leaves(_spec_or_none, self._outputs, expand=True)
        captures = [repr(_captured_spec(each)) for each in self.captured_inputs]
        sections = {
            "Input Parameters": arguments,
            "Output Type": [repr(outputs)],
            "Captures": captures,
        }
        return "\n".join(
            "\n  ".join([f"{title}:", *(lines or ["None"])]) for title, lines in sections.items()
        )

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.pretty_printed_signature(verbose=False)}>"

    def __str__(self) -> str:
        return f"ConcreteFunction {self.pretty_printed_signature()}"

    def __copy__(self) -> ConcreteFunction:
        return self

    def __reduce__(self) -> _pickling.Reduced:
        args, kwargs = _arguments.map_leaves(_arguments.strengthen, self._template)
        outputs = self._pack([Hole(_core.spec_of(each)) for each in self.outputs])
        if self._callbacks():
            # They are bound to the original's objects, so this refuses a copy as it does a pickle.
            _core.serialize_trace(self._trace)
        fields = Trace(self._trace), self._parameters, args, kwargs, outputs
        return _pickling.reduced("concrete function", *fields)

    @functools.cached_property
    def _packer(self) -> Callable[[Any], Any]:
        return _packer(self._outputs)

    def _pack(self, results: Sequence[Any]) -> Any:
        return self._packer(iter(results))

    def _call_flat(self, tensors: Sequence[Any]) -> Any:
        _context.keep(self._callbacks())
        return _core.run(self, tensors)

    def _call_slowly(self, /, *args: Any, **kwargs: Any) -> Any:
        templates = dict(self._parameters.named(self._template))
        holes = [
            leaf for _, leaf in self._parameters.leaves(self._template) if isinstance(leaf, Hole)
        ]
        # As in TensorFlow, it may also be called with the names of its graph's inputs.
        if (
            not args
            and kwargs.keys() - templates.keys()
            and kwargs.keys() == {h.spec.name for h in holes}
        ):
            tensors = [
                _arguments.conform(h, kwargs[h.spec.name or ""], (h.spec.name,)) for h in holes
            ]
            return self._call_flat(tensors)

        fixed = {name: _public(each) for name, each in templates.items() if not _has_hole(each)}
        given = fixed | dict(self._parameters.named(self._parameters.bind(args, kwargs, fixed)))
        if given.keys() != templates.keys():
            raise TypeError(
                f"{self.name}() was traced with the arguments {list(templates)}, "
                f"but is called with {list(given)}"
            )
        try:
            fitted = [_arguments.conform(each, given[n], (n,)) for n, each in templates.items()]
        except TypeError as error:
            raise TypeError(f"the concrete function {self.name}(): {error}") from None
        leaves = _nest.leaves_with_paths(fitted, expand=True, sort=False)
        return self._call_flat(
            [leaf for _, leaf in leaves if isinstance(leaf, (Tensor, TensorSpec))]
        )


@_pickling.restores("concrete function")
def _restore(
    trace: Trace, parameters: Parameters, args: tuple[Any, ...], kwargs: dict[str, Any], holes: Any
) -> ConcreteFunction:
    template = Call(args, kwargs)
    outputs = _packer(holes)(iter(trace.native.graph().outputs()))
    concrete = ConcreteFunction(parameters, template, _arguments.structure_of(template), outputs)
    concrete._finish(trace.native)
    return concrete


def _spec_or_none(tensor: Tensor | None) -> TensorSpec | None:
    return None if tensor is None else _core.spec_of(tensor)


def _captured_spec(tensor: Tensor) -> Any:
    if tensor.dtype != "resource" or _core.is_symbolic(tensor):
        return _core.spec_of(tensor)
    variable = _variable.from_handle(tensor)
    return TensorSpec.from_tensor(variable, variable.name)
