"""Base classes for users' types, under TensorFlow's names."""

from tracefn._values.trace_types import TraceType

__all__ = ["TraceType"]
