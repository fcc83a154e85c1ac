"""Calls of a concrete function that give just its tensors, without the nests around them."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tracefn import _core
from tracefn._function import arguments
from tracefn._function.arguments import Call, Hole, Parameters
from tracefn._values import nests

_Input = tuple[nests.Path, Any]


def _inputs(parameters: Parameters, template: Call) -> Iterator[_Input]:
    """The tensors and variables of a trace's arguments, in the order of `tf.nest.flatten`."""
    in_order = Call(template.args, dict(sorted(template.kwargs.items())))
    for name, value in parameters.named(in_order):
        for path, leaf in nests.leaves_with_paths(value, expand=True, path=(name,)):
            if isinstance(leaf, Hole) or isinstance(arguments.strengthen(leaf), _core.VariableBase):
                yield path, leaf


def _graph_names(inputs: Sequence[_Input]) -> list[str]:
    return [
        (isinstance(leaf, Hole) and leaf.spec.name) or arguments.input_name(path)
        for path, leaf in inputs
    ]


def _tensorflow_names(inputs: Sequence[_Input]) -> list[str]:
    """Each input is named after its spec, or else its argument. A second `x` becomes `x_1`."""
    names = []
    counts: collections.Counter[str] = collections.Counter()
    for (path, _), own in zip(inputs, _graph_names(inputs), strict=True):
        name = path[0] if own == arguments.input_name(path) else own
        names.append(f"{name}_{counts[name]}" if counts[name] else name)
        counts[name] += 1
    return names


def _values(
    inputs: Sequence[_Input], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Any] | None:
    """What the call gives for each of `inputs`, or None."""
    if len(args) + len(kwargs) != len(inputs):
        return None
    for names in (_graph_names(inputs), _tensorflow_names(inputs)):
        if kwargs.keys() == set(names[len(args) :]):
            return [*args, *(kwargs[name] for name in names[len(args) :])]
    return None


def bind(
    parameters: Parameters, template: Call, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any] | None:
    """The arguments by name, with the template's own leaves for the rest. None for no such call."""
    # A number by position could as well be meant for a parameter that takes no tensor.
    if not all(arguments.is_tensor_argument(x) or isinstance(x, _core.VariableBase) for x in args):
        return None
    every = list(_inputs(parameters, template))
    for inputs in (every, [each for each in every if isinstance(each[1], Hole)]):
        if (values := _values(inputs, args, kwargs)) is not None:
            break
    else:
        return None
    given = {path: value for (path, _), value in zip(inputs, values, strict=True)}
    leaves = (given.get(path, leaf) for path, leaf in parameters.leaves(template))
    return dict(parameters.named(arguments.with_leaves(template, leaves)))
