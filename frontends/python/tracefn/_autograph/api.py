"""The ways into converted code."""

from __future__ import annotations

import ast
import functools
import inspect
import traceback
import types
from collections.abc import Callable
from typing import Any

from tracefn import errors
from tracefn._autograph import calls, conversion
from tracefn._autograph.options import Feature
from tracefn._autograph.sources import SourceError
from tracefn._staging import context as contexts
from tracefn._staging.context import Context
from tracefn._values import nests

_DEEP = 20  # Branches that suggest a recursion through them.


def convert_for_tracing(function: Callable[..., Any], options: Any) -> Callable[..., Any]:
    """What tf.function traces in place of `function`."""
    stages_print = _stages_print(options)

    def traced(*args: Any, **kwargs: Any) -> Any:
        with contexts.opened(fresh=True) as context:
            context.convert, context.stages_print = conversion.RECURSIVE.callee, stages_print
            _note_containers(context, (args, kwargs))
            return _call(context, conversion.RECURSIVE.convert(function), args, kwargs)

    return traced


def to_graph(
    entity: Callable[..., Any], recursive: bool = True, experimental_optional_features: Any = None
) -> Callable[..., Any]:
    """A function like `entity` whose control flow on symbolic tensors becomes part of the graph.

    With `recursive`, so does that of the functions that it calls. It traces nothing itself.
    """
    stages_print = _stages_print(experimental_optional_features)
    converter = conversion.RECURSIVE if recursive else conversion.SHALLOW
    if not callable(entity):
        raise ValueError(f"to_graph needs a callable, but got {entity!r}")
    converted = converter.convert(entity)
    code = getattr(entity, "__code__", None)
    if code is not None and (reason := conversion.reason_unconverted(code)):
        raise ValueError(reason)

    @functools.wraps(entity)
    def run(*args: Any, **kwargs: Any) -> Any:
        if contexts.thread.context is not None:
            return converted(*args, **kwargs)
        with contexts.opened() as context:
            context.convert, context.stages_print = converter.callee, stages_print
            return _call(context, converted, args, kwargs)

    return run


def to_code(
    entity: Callable[..., Any], recursive: bool = True, experimental_optional_features: Any = None
) -> str:
    """The source of the converted function. Neither option changes the text."""
    _stages_print(experimental_optional_features)
    function = getattr(entity, "python_function", entity)
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not isinstance(function, types.FunctionType):
        raise ValueError(f"to_code needs a Python function, but got {entity!r}")
    try:
        node = conversion.converted_source(function).node
    except SourceError as error:
        raise ValueError(str(error)) from None
    if isinstance(node, ast.FunctionDef):
        node.decorator_list = []
    return ast.unparse(node) + "\n"


def _call(context: Context, converted: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """The outermost call of converted code."""
    try:
        result = converted(*args, **kwargs)
    except Exception as error:
        _explain(context, error)
        raise
    return calls.as_result(context, result)


def _stages_print(options: Any) -> bool:
    """Checks the features. All but one are always on."""
    given = options if isinstance(options, (list, tuple, set, frozenset)) else [options]
    for feature in given if options is not None else ():
        if not isinstance(feature, Feature):
            raise TypeError(f"expected a tf.autograph.experimental.Feature, but got {feature!r}")
        if feature is Feature.NAME_SCOPES:
            raise ValueError("Feature.NAME_SCOPES is not supported. Use tf.name_scope.")
    return Feature.BUILTIN_FUNCTIONS in given or Feature.ALL in given


def _note_containers(context: Context, nest: Any) -> None:
    """The arguments' containers are copies that were made for this trace."""
    parts = nests.children(nest, expand=True, sort=False)
    if parts is not None:
        context.made_with_parts(nest)  # `parts` keeps the leaves from seeming to be its own.
        for part in parts.values():
            _note_containers(context, part)


def _explain(context: Context, error: Exception) -> None:
    """Raises a better error, where AutoGraph knows the cause of this one."""
    context.explain(error)
    if isinstance(error, RecursionError) and context.serial > _DEEP:
        error.args = (
            f"{error}. Both branches of a tensor condition are traced, so a recursion that ends "
            "on one never ends. Use a loop.",
        )
    if not isinstance(error, errors.OperatorNotAllowedInGraphError):
        return
    reason = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        reason = conversion.reason_unconverted(frame.f_code) or reason
    if reason is not None and reason not in str(error):
        error.args = (f"{reason} {error}",)
