"""Traces that take variables as inputs, which is how a SavedModel holds them.

In memory a variable argument is captured, as any other variable is. To tell the two uses apart,
the code is traced again with new variables, which it can reach only as arguments.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from tracefn import _core
from tracefn._function import arguments
from tracefn._function.arguments import Call, Hole, Parameters, VariableSpec, WeakVariable
from tracefn._function.concrete import ConcreteFunction, tensors_in
from tracefn._values.variable import from_handle


class DeferredTrace(NamedTuple):
    """What it takes to make such a trace when the function is saved. It keeps no variable alive."""

    parameters: Parameters
    template: Call  # With a Hole for each variable too.
    make_twin: Callable[[], Any]

    @classmethod
    def of(cls, concrete: ConcreteFunction) -> DeferredTrace | None:
        """Returns None if `concrete` takes no variable, or an object that no file can hold."""
        parameters = concrete._parameters
        leaves = list(parameters.leaves(concrete._template))
        kinds = {type(leaf) for _, leaf in leaves}
        if concrete._make_twin is None or WeakVariable not in kinds or arguments.Weak in kinds:
            return None
        opened = (
            Hole(VariableSpec.of(leaf.get(), arguments.input_name(path)))
            if isinstance(leaf, WeakVariable)
            else leaf
            for path, leaf in leaves
        )
        template = arguments.with_leaves(concrete._template, opened)
        return cls(parameters, template, concrete._make_twin)

    def key(self) -> bytes:
        """A key that is equal for two that would give the same trace."""
        return arguments.map_leaves(
            lambda leaf: leaf.spec if isinstance(leaf, Hole) else leaf, self.template
        ).structure()

    def trace(self) -> ConcreteFunction | None:
        """Makes the trace. Warns and returns None if the code needs the original variables."""
        inputs: list[tuple[str, Any]] = []
        tensors: list[Hole] = []

        def fill(leaf: Any) -> Any:
            if not isinstance(leaf, Hole):
                return leaf
            spec, name = leaf.spec, leaf.spec.name or ""
            if not isinstance(spec, VariableSpec):
                inputs.append((name, len(tensors)))
                tensors.append(leaf)
                return spec
            inputs.append(
                (name, _core.empty_variable(spec._inner, spec.shape, name, spec.trainable))
            )
            return from_handle(inputs[-1][1])

        call = arguments.map_leaves(fill, self.template)
        try:
            traced = self.make_twin().get_concrete_function(*call.args, **call.kwargs)
        except Exception as error:
            warnings.warn(
                f"a trace of `{self.parameters.name}` is not saved: a file's function takes any "
                f"variable, but with others this one fails: {error}",
                stacklevel=2,
            )
            return None
        outputs = traced._outputs
        structure = arguments.structure_of(self.template)
        concrete = ConcreteFunction(self.parameters, self.template, structure, outputs)
        concrete._finish(_core.with_interface(traced._trace, inputs, len(tensors_in(outputs))))
        return concrete
