"""Base classes for users' types."""

from tracefn.types import experimental

__all__ = ["experimental"]
