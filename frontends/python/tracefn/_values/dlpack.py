"""DLPack, by the rules of the Python array API. No other library may write to a tensor's bytes."""

from __future__ import annotations

import types
from typing import Any

from tracefn import _core
from tracefn._core import Tensor

HOST = (1, 0)  # DLPack's device type for the CPU, and its index.
# These packages take a capsule that is marked read-only, and let their users write to it.
_IGNORE_READ_ONLY = frozenset({"torch"})


def export(
    tensor: Any,
    consumer: types.FrameType | None,
    stream: Any,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    """The capsule that `__dlpack__` gives when the code of `consumer` calls it."""
    if stream not in (None, -1):
        raise ValueError(f"a tensor is exported on the CPU, which has no `stream` {stream!r}")
    if dl_device is not None and tuple(dl_device) != HOST:
        raise BufferError(f"a tensor is exported only to the CPU, {HOST}, and not to {dl_device}")
    is_versioned = max_version is not None and max_version[0] >= _core.DLPACK_VERSION[0]
    if copy is None:
        module = consumer.f_globals.get("__name__") if consumer else None
        copy = True if str(module).partition(".")[0] in _IGNORE_READ_ONLY else None
    elif not copy and not is_versioned:
        raise BufferError(
            "a tensor is read-only, which a legacy DLPack capsule cannot say. Allow a copy, or "
            "pass max_version=(1, 0)."
        )
    return _core.to_capsule(tensor, is_versioned, None if copy is None else bool(copy))


def to_dlpack(tf_tensor: Any) -> Any:
    """A legacy DLPack capsule, as TensorFlow takes, with a copy of a tensor or variable.

    A library that takes the tensor itself, as `np.from_dlpack` does, may avoid the copy.
    """
    if not isinstance(tf_tensor, (Tensor, _core.VariableBase)):
        raise TypeError(f"to_dlpack needs a tensor, but got a {type(tf_tensor).__name__}")
    return _core.to_capsule(tf_tensor, False, True)


def _capsule_of(producer: Any) -> Any:
    options: dict[str, Any] = {"max_version": _core.DLPACK_VERSION}
    if hasattr(producer, "__dlpack_device__") and producer.__dlpack_device__()[0] != HOST[0]:
        options["dl_device"] = HOST
    try:
        return producer.__dlpack__(**options)
    except TypeError:  # It is older than those keywords.
        return producer.__dlpack__()


def from_dlpack(dlcapsule: Any) -> Tensor:
    """A tensor from a DLPack capsule, which it uses up, or from an object with `__dlpack__`.

    The elements are copied, so that later writes there do not change the tensor.
    """
    is_producer = hasattr(type(dlcapsule), "__dlpack__")
    return _core.from_capsule(_capsule_of(dlcapsule) if is_producer else dlcapsule)
