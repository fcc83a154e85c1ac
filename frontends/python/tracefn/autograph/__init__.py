"""Turns Python's control flow on tensors into graph control flow."""

from tracefn._autograph.api import to_code, to_graph
from tracefn.autograph import experimental

__all__ = ["experimental", "to_code", "to_graph"]
