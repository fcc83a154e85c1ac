"""What crosses the boundary of a tf.function in converted code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tracefn import _core
from tracefn._staging import containers, control_flow
from tracefn._staging import context as contexts
from tracefn._staging.chosen import ChosenVariable
from tracefn._staging.context import Context
from tracefn._staging.numbers import Number
from tracefn._values import nests, origins


def as_result(context: Context, value: Any) -> Any:
    """`value`, with tensors for the numbers and the lists that tensor control flow has made."""
    if isinstance(value, (Number, ChosenVariable)):
        return value.__tf_tensor__()
    if isinstance(value, contexts.Unusable):
        value.refuse()
    if not context.serial or isinstance(value, (_core.Tensor, nests.Composite)):
        return value
    if (
        type(value) is list
        and context.has_unusable
        and (dynamic := containers.dynamic_items(value)) is not None
    ):
        return dynamic.stack()
    return nests.map_children(lambda part: as_result(context, part), value)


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
    is_users = origins.is_users(getattr(function, "__func__", function))
    return is_users and not options.autograph_options and not options.implements


def call_function(target: Any, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Makes the `call` of a tf.function, unless an argument would wrongly become a tensor.

    Eager code passes a Python number or a variable as it is. To do so too, this traces the
    function's code as part of its caller.
    """
    leaves = nests.leaves_with_paths((args, kwargs), expand=True, sort=False)
    if not any(isinstance(leaf, (Number, ChosenVariable)) for _, leaf in leaves):
        return call(*args, **kwargs)
    context = contexts.current()
    result = context.convert(_function_of(target).python_function)(*args, **kwargs)
    return control_flow.as_tensors(as_result(context, result))
