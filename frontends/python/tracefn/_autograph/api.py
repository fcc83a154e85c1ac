"""The ways into converted code, and their options.

The converter takes long to import, and a program that only runs ops or loaded models never needs
it. So it is imported when it is first used.
"""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tracefn._autograph.sources import SourceError
from tracefn._staging import context as contexts

if TYPE_CHECKING:
    from tracefn._autograph.conversion import Converter


class Feature(enum.Enum):
    """TensorFlow's optional conversions.

    They are always on, except that `print` runs on every call only with BUILTIN_FUNCTIONS or
    ALL, and that NAME_SCOPES is refused, as in TensorFlow.
    """

    ALL = "ALL"
    AUTO_CONTROL_DEPS = "AUTO_CONTROL_DEPS"
    ASSERT_STATEMENTS = "ASSERT_STATEMENTS"
    BUILTIN_FUNCTIONS = "BUILTIN_FUNCTIONS"
    EQUALITY_OPERATORS = "EQUALITY_OPERATORS"
    LISTS = "LISTS"
    NAME_SCOPES = "NAME_SCOPES"


def do_not_convert(func: Callable[..., Any] | None = None) -> Any:
    """A decorator that keeps AutoGraph from converting a function and those that it calls."""
    if func is None:
        return do_not_convert

    @functools.wraps(func)
    def unconverted(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **kwargs)

    return unconverted


def set_loop_options(
    parallel_iterations: Any = None,
    swap_memory: Any = None,
    maximum_iterations: Any = None,
    shape_invariants: Any = None,
) -> None:
    """As the first statement of a tensor loop, gives it options of `tf.while_loop`.

    `shape_invariants` has pairs of a loop variable and its shape. The shapes must hold before
    and after each iteration. Without them shapes widen, at the cost of tracing the body again. In
    a Python loop the call does nothing.
    """
    if contexts.thread.context is not None and contexts.thread.context.journals:
        contexts.refuse(
            "set_loop_options must be the first statement of a loop that AutoGraph converts"
        )


def load_converter(recursive: bool = True) -> Converter:
    """A `recursive` one also converts the functions that converted code calls."""
    from tracefn._autograph import conversion

    return conversion.RECURSIVE if recursive else conversion.SHALLOW


def convert_for_tracing(function: Callable[..., Any], options: Any) -> Callable[..., Any]:
    """What tf.function traces in place of `function`."""
    stages_print, converter = _stages_print(options), load_converter()

    def traced(*args: Any, **kwargs: Any) -> Any:
        with contexts.opened(fresh=True) as context:
            context.convert, context.stages_print = converter.callee, stages_print
            context.made_nest((args, kwargs))  # The containers are copies, for this trace alone.
            return converter.call(context, converter.convert(function), args, kwargs)

    return traced


def to_graph(
    entity: Callable[..., Any], recursive: bool = True, experimental_optional_features: Any = None
) -> Callable[..., Any]:
    """A function like `entity` whose control flow on symbolic tensors becomes part of the graph.

    With `recursive`, so does that of the functions that it calls. It traces nothing itself.
    """
    from tracefn._autograph.conversion import reason_unconverted

    stages_print, converter = (
        _stages_print(experimental_optional_features),
        load_converter(recursive),
    )
    if not callable(entity):
        raise ValueError(f"to_graph needs a callable, but got {entity!r}")
    converted = converter.convert(entity)
    code = getattr(entity, "__code__", None)
    if code is not None and (reason := reason_unconverted(code)):
        raise ValueError(reason)

    @functools.wraps(entity)
    def run(*args: Any, **kwargs: Any) -> Any:
        if contexts.thread.context is not None:
            return converted(*args, **kwargs)
        with contexts.opened() as context:
            context.convert, context.stages_print = converter.callee, stages_print
            return converter.call(context, converted, args, kwargs)

    return run


def to_code(
    entity: Callable[..., Any], recursive: bool = True, experimental_optional_features: Any = None
) -> str:
    """The source of the converted function. Neither option changes the text."""
    from tracefn._autograph.conversion import converted_source

    _stages_print(experimental_optional_features)
    function = getattr(entity, "python_function", entity)
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not isinstance(function, types.FunctionType):
        raise ValueError(f"to_code needs a Python function, but got {entity!r}")
    try:
        node = converted_source(function).node
    except SourceError as error:
        raise ValueError(str(error)) from None
    if isinstance(node, ast.FunctionDef):
        node.decorator_list = []
    return ast.unparse(node) + "\n"


def _stages_print(options: Any) -> bool:
    """Checks the features, and returns whether `print` is to run on every call."""
    given = options if isinstance(options, (list, tuple, set, frozenset)) else [options]
    for feature in given if options is not None else ():
        if not isinstance(feature, Feature):
            raise TypeError(f"expected a tf.autograph.experimental.Feature, but got {feature!r}")
        if feature is Feature.NAME_SCOPES:
            raise ValueError("Feature.NAME_SCOPES is not supported. Use tf.name_scope.")
    return Feature.BUILTIN_FUNCTIONS in given or Feature.ALL in given
