"""Assertions for the tests of control flow."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import tracefn as tf


def plain(value: Any) -> Any:
    """A nest of tensors as lists and Python numbers."""
    return tf.nest.map_structure(lambda leaf: np.asarray(leaf).tolist(), value)


def agree(function: Callable[..., Any], *calls: Any) -> Any:
    """Asserts that each call gives the same eagerly and traced. A tuple is several arguments."""
    traced = tf.function(function)
    for call in calls:
        arguments = [tf.constant(each) for each in (call if isinstance(call, tuple) else [call])]
        want, got = plain(function(*arguments)), plain(traced(*arguments))
        tf.nest.assert_same_structure(want, got)
        for ours, theirs in zip(tf.nest.flatten(want), tf.nest.flatten(got), strict=True):
            is_close = isinstance(ours, float) and np.isclose(ours, theirs, 1e-5)
            assert is_close or ours == theirs, f"{call}: eagerly {want}, but traced {got}"
    return traced


def op_types(function: Callable[..., Any], *arguments: Any) -> list[str]:
    """Those of the traced function's own graph."""
    concrete = tf.function(function).get_concrete_function(*map(tf.constant, arguments))
    return [operation.type for operation in concrete.graph.get_operations()]


def refused(function: Callable[..., Any], pattern: str, *arguments: Any) -> None:
    """Asserts that tracing fails, with a message that names a line of the function's file."""
    file = re.escape(os.path.basename(function.__code__.co_filename))
    with pytest.raises(ValueError, match=rf"(?s){file}:\d+: .*{pattern}"):
        tf.function(function)(*map(tf.constant, arguments))
