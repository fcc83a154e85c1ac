"""Options of AutoGraph."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any

from tracefn._staging.context import refuse, thread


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
    if thread.context is not None and thread.context.journals:
        refuse("set_loop_options must be the first statement of a loop that AutoGraph converts")
