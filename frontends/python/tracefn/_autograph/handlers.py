"""Refuses the `except`, `finally` and `with` that would have to act on an op's failure.

A graph stops at an op that fails. That differs from eager code only if some op in the block can
fail, and a handler would catch its error or an exit has an effect of its own.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

from tracefn import _core, errors
from tracefn._staging.context import here, refuse, thread
from tracefn._staging.scope import is_raised_by_user
from tracefn._values import origins

Handled = Callable[[], tuple[Any, ...]]

# What an op raises for data that it cannot take.
_OP_ERRORS = (errors.InvalidArgumentError, errors.OutOfRangeError)
_ADVICE = "Test the data with `if`, or put the statement around the call of the tf.function."


class Block:
    """The ops that are traced between its construction and `end`."""

    def __init__(self) -> None:
        self._context = thread.context
        self._trace, self._begin = _core.position()
        self._errors = len(self._context.errors) if self._context else 0
        self._place = here() if self._trace else ""
        self._end = self._begin
        self._handling = sys.exc_info()[1]
        self._number_error: str | None = None

    def end(self) -> None:
        self._end = _core.position()[1]
        if self._context is not None and len(self._context.errors) > self._errors:
            self._number_error = self._context.errors[self._errors]

    def _is_traced(self) -> bool:
        """False also where a generator has been resumed in another trace."""
        return bool(self._trace) and _core.position()[0] == self._trace

    def check_handlers(self, handled: Handled) -> None:
        """Ends the body of a `try`, or of a `suppress`."""
        self.end()
        if not self._is_traced() or self._end == self._begin:
            return
        # Python would not look at the classes unless something were raised.
        with contextlib.suppress(NameError, AttributeError, TypeError):
            if not any(issubclass(kind, handled()) for kind in _OP_ERRORS):
                return
        if op := _core.first_failable(self._begin, self._end):
            refuse(
                f"{self._place}: this statement would catch the error of an op that can fail "
                f"({op}), but a graph cannot catch exceptions. {_ADVICE}"
            )

    def check_exit(self, what: str) -> None:
        """Call this after the code that Python runs whether or not the block has failed."""
        error = sys.exc_info()[1]
        if error is not None and error is not self._handling and not is_raised_by_user(error):
            return  # The trace has gone wrong, and that error is the one to show.
        effect = _core.first_visible_effect(self._end) if self._is_traced() else None
        if effect and (op := self._number_error or _core.first_failable(self._begin, self._end)):
            refuse(
                f"{self._place}: {what} has an effect ({effect}), which a graph would skip after "
                f"the failure of an op before it ({op}). {_ADVICE} If the effect is not needed "
                "after a failure, move it to after the statement."
            )


class _Managed:
    def __init__(self, manager: Any) -> None:
        self._manager = manager

    def _method(self, name: str) -> Any:
        kind = type(self._manager)
        method = inspect.getattr_static(kind, name)
        return method.__get__(self._manager, kind) if hasattr(method, "__get__") else method

    def __enter__(self) -> Any:
        value = self._method("__enter__")()
        self._block = Block()
        return value

    def __exit__(self, *error: Any) -> Any:
        self._block.end()
        result = self._method("__exit__")(*error)
        self._block.check_exit(f"the exit of this `with` {type(self._manager).__name__}")
        return result


def managed(manager: Any) -> Any:
    """Wraps the context manager of a `with`, if its exit runs the user's code.

    A generator needs no watching: it goes on after a failure only through a `try` of its own.
    """
    leave = getattr(type(manager), "__exit__", None)
    if type(leave) is not types.FunctionType or not hasattr(type(manager), "__enter__"):
        return manager
    runs_users_code = origins.is_users(leave) or isinstance(
        manager, (contextlib.ExitStack, contextlib.closing)
    )
    return _Managed(manager) if runs_users_code and _core.is_tracing() else manager


class Suppress(contextlib.suppress):
    """Makes its exceptions known to a `raise` under a tensor condition."""

    def _handled(self) -> tuple[Any, ...]:
        return self._exceptions  # type: ignore[attr-defined]

    def __enter__(self) -> None:
        self._handlers = thread.context.handlers if thread.context else []
        self._handlers.append(self._handled)
        self._block = Block()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        self._handlers.pop()
        if error is not None and thread.context is not None:
            thread.context.explain(error)
        self._block.check_handlers(self._handled)
        return super().__exit__(kind, error, traceback)
