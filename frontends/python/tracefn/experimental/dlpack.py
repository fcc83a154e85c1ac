"""Passes tensors to and from other array libraries."""

from tracefn._dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
