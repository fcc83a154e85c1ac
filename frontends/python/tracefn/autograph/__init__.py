"""Turns Python's control flow on tensors into graph control flow."""

from tracefn.autograph import experimental
from tracefn.autograph._api import to_code, to_graph

__all__ = ["experimental", "to_code", "to_graph"]
