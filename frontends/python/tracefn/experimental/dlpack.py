"""Passes tensors to and from other array libraries."""

from tracefn._values.dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
