"""Ops on matrices."""

from tracefn._ops.reductions import matmul

__all__ = ["matmul"]
