"""Decorators that change how the gradient of a function is found."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tracefn import _core, nest
from tracefn._autodiff.custom_gradient import custom_gradient
from tracefn._core import Tensor
from tracefn._staging import context as contexts
from tracefn._values.variable import Variable


def _copied(value: Any) -> Any:
    """With new lists and dicts, which later changes to the old ones do not reach."""
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if type(value) is dict:
        return {key: _copied(each) for key, each in value.items()}
    return value


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, but its gradient computes the values inside it again, where it would have kept them.

    The gradient is the same, for variables and the tensors of a closure too. The second run sees
    the same random draws and values of variables, and its writes to variables have no effect. In
    eager code it is a second call of `f`.
    """

    @functools.wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        function = contexts.traceable(f)
        given = _copied((args, kwargs))
        first: list[Any] = []
        has_returned = False

        def compute() -> list[Any]:
            now_args, now_kwargs = _copied(given) if first or has_returned else (args, kwargs)
            returned = function(*now_args, **now_kwargs)
            if not has_returned:
                first[:] = [returned]
            leaves = nest.flatten(returned, expand_composites=True)
            return [each for each in leaves if isinstance(each, (Tensor, Variable))]

        results = iter(_core.recompute_gradient(compute))
        has_returned = True
        structure = first.pop()
        leaves = [
            next(results) if isinstance(each, (Tensor, Variable)) else each
            for each in nest.flatten(structure, expand_composites=True)
        ]
        return nest.pack_sequence_as(structure, leaves, expand_composites=True)

    return call


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, but the gradient of each result goes unchanged to the argument in the same place."""

    def gradient(*gradients: Tensor, variables: list[Variable] | None = None) -> Any:
        return gradients if variables is None else (gradients, [None] * len(variables))

    @functools.wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return contexts.traceable(f)(*args, **kwargs), gradient

    wrapped: Callable[..., Any] = custom_gradient(call)
    return wrapped
