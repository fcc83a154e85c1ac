"""The form in which tracefn's objects are pickled, which later versions must still read.

A pickle names one private thing, `restore` in this module, and calls it with a version, a kind
and that kind's fields. So this module must stay where it is, and all others may move. The fields of
a kind change only with a new VERSION, and tests/formats holds pickles of each.

Dask hashes pickles, and a pickle shows which of its objects are one. So a field must not be an
object that a cache happens to share, as a tensor's TensorShape is.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from typing import Any, TypeVar

VERSION = 1

Reduced = tuple[Any, ...]
_Maker = TypeVar("_Maker", bound=Callable[..., Any])

_makers: dict[str, Callable[..., Any]] = {}
_kinds: dict[Any, str] = {}

# Release 0.1 pickled a public class, such as the base of a user's model, under the name of the
# module that defined it. The top module has all those classes.
for _name in "_context _dtypes _gradients _graph _module _shape _tensor_array _variable".split():
    sys.modules[f"tracefn.{_name}"] = sys.modules["tracefn"]


def restores(kind: str) -> Callable[[_Maker], _Maker]:
    """Decorates the function or class that makes an object from the fields of `kind`."""

    def register(maker: _Maker) -> _Maker:
        _makers[kind], _kinds[maker] = maker, kind
        return maker

    return register


def kind_of(maker: Any) -> str | None:
    """What `restores` registered it for."""
    return _kinds.get(maker)


def reduced(kind: str, *fields: Any) -> Reduced:
    """A result for `__reduce__`, to which a state may be added."""
    return restore, (VERSION, kind, *fields)


def restore(version: int, kind: str, *fields: Any) -> Any:
    """Makes the object that `reduced` described."""
    if version > VERSION or kind not in _makers:
        raise pickle.UnpicklingError(
            f"this pickle is from a newer tracefn: it holds a {kind!r} in format {version}, and "
            f"this version reads format {VERSION}. Upgrade tracefn."
        )
    return _makers[kind](*fields)


def may_travel(definition: Any) -> bool:
    """Whether cloudpickle would send the code of this function or class, and not just its name."""
    module = getattr(definition, "__module__", None) or "__main__"
    if module == "__main__" or module not in sys.modules or "<" in definition.__qualname__:
        return True
    cloudpickle = sys.modules.get("cloudpickle")
    chosen: set[str] = getattr(cloudpickle, "list_registry_pickle_by_value", set)()
    return any(f"{module}.".startswith(f"{name}.") for name in chosen)
