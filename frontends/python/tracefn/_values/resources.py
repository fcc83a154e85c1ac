"""Objects of the core that are no variables, such as tables and iterators."""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._values import dtypes, layouts


class Resource(layouts.Opaque):
    """Holds the handle of a StatefulObject, which checkpoints save and restore as a variable."""

    _handle: Tensor
    # False if the object never changes once it is filled, so that no checkpoint holds it.
    _has_state = True

    def _saved_parts(self) -> dict[str, Any]:
        """The objects that are saved with it, by name."""
        return {}


def is_variable_handle(tensor: Tensor) -> bool:
    """Whether it refers to a variable, and not to a table or an iterator."""
    return tensor.dtype is dtypes.resource and _core.spec_of(tensor)._object is None
