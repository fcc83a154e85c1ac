"""The exceptions that ops raise.

A mistake that is found before anything runs, such as shapes that do not fit, is also a TypeError
or a ValueError, so the same `except` clause serves eager and traced code.
"""

from __future__ import annotations

import functools
from typing import Any

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "CancelledError",
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "OpError",
    "OperatorNotAllowedInGraphError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
]


class OperatorNotAllowedInGraphError(TypeError):
    """Python needed the value of a symbolic tensor, which has none."""


class OpError(Exception):
    """An op failed. `message` says where and why."""

    error_code = 2

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(message)
        self.node_def = node_def
        self.op = op
        self.message = message
        if error_code is not None:
            self.error_code = error_code

    def __reduce__(self) -> tuple[Any, ...]:
        if type(self).__module__ != __name__ or type(self) is OpError:
            return type(self), (self.node_def, self.op, self.message), vars(self)
        kinds = isinstance(self, TypeError), isinstance(self, ValueError)
        return _from_status, (self.error_code, self.message, *kinds)


class CancelledError(OpError):
    """The call was stopped."""

    error_code = 1


class UnknownError(OpError):
    """A failure of no known kind."""

    error_code = 2


class InvalidArgumentError(OpError):
    """An op cannot take the values that it was given, or an assertion failed."""

    error_code = 3


class DeadlineExceededError(OpError):
    """The time for the work ran out."""

    error_code = 4


class NotFoundError(OpError):
    """A file, a device or a name does not exist."""

    error_code = 5


class AlreadyExistsError(OpError):
    """What was to be made exists already."""

    error_code = 6


class PermissionDeniedError(OpError):
    """The process may not do this."""

    error_code = 7


class ResourceExhaustedError(OpError):
    """Memory or another resource ran out."""

    error_code = 8


class FailedPreconditionError(OpError):
    """The work cannot be done in the present state, as an export with a host callback."""

    error_code = 9


class AbortedError(OpError):
    """The work gave way to other work."""

    error_code = 10


class OutOfRangeError(OpError):
    """A read went past the end."""

    error_code = 11


class UnimplementedError(OpError):
    """tracefn lacks the op, the dtype or the option."""

    error_code = 12


class InternalError(OpError):
    """A fault in tracefn or in a plugin."""

    error_code = 13


class UnavailableError(OpError):
    """A device cannot be used now."""

    error_code = 14


class DataLossError(OpError):
    """Data is damaged."""

    error_code = 15


_BY_CODE = {kind.error_code: kind for kind in OpError.__subclasses__()}


@functools.cache
def _class_for(code: int, also: type[Exception] | None) -> type[OpError]:
    kind = _BY_CODE.get(code, UnknownError)
    return kind if also is None else type(kind.__name__, (kind, also), {"__module__": __name__})


def _from_status(code: int, message: str, is_type_error: bool, is_value_error: bool) -> OpError:
    also = TypeError if is_type_error else ValueError if is_value_error else None
    return _class_for(code, also)(None, None, message)
