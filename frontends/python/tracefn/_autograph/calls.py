"""What crosses the boundary of a tf.function in converted code."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

from tracefn import _core
from tracefn._staging import containers, control_flow
from tracefn._staging import context as contexts
from tracefn._staging.chosen import Chosen
from tracefn._staging.context import Context
from tracefn._staging.numbers import Number
from tracefn._values import nests, origins


def as_result(context: Context, value: Any) -> Any:
    """`value`, with tensors for the numbers and the lists that tensor control flow has made."""
    if isinstance(value, (Number, Chosen)):
        return value.__tf_tensor__()
    if isinstance(value, contexts.Unusable):
        value.refuse()
    if not context.serial or isinstance(value, (_core.Tensor, nests.Composite)):
        return value
    if (
        type(value) is list
        and context.has_unusable
        and (rows := containers.rows_of(value)) is not None
    ):
        return rows.stack()
    parts = nests.children(value, expand=True, sort=False)
    if parts is None:
        return value
    results = {key: as_result(context, part) for key, part in parts.items()}
    same = all(results[key] is part for key, part in parts.items())
    return value if same else nests.rebuild(value, results)


def _function_of(target: Any) -> Any:
    return target._function if isinstance(target, _core.Bound) else target


def can_inline(target: Any) -> bool:
    """Whether it is a tf.function whose options ask for nothing that its caller's trace lacks."""
    if not isinstance(target, (_core.Dispatcher, _core.Bound)):
        return False
    options = getattr(_function_of(target), "_options", None)
    if options is None or not options.autograph or options.input_signature is not None:
        return False
    function = _function_of(target).python_function
    function = getattr(function, "__func__", function)
    is_users = type(function) is types.FunctionType and not origins.is_library(
        function.__globals__, function.__code__
    )
    return is_users and not options.autograph_options and not options.implements


def call_function(target: Any, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Makes the `call` of a tf.function, unless an argument would wrongly become a tensor.

    Eager code passes a Python number or a variable as it is. To do so too, this traces the
    function's code as part of its caller.
    """
    leaves = nests.leaves_with_paths((args, kwargs), expand=True, sort=False)
    if not any(isinstance(leaf, (Number, Chosen)) for _, leaf in leaves):
        return call(*args, **kwargs)
    context = contexts.current()
    result = context.convert(_function_of(target).python_function)(*args, **kwargs)
    return control_flow.as_tensors(as_result(context, result))
