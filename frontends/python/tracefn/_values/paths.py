"""Paths of files."""

import os
from typing import Any


def path_bytes(path: Any) -> bytes:
    """A path for the extension."""
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"a path cannot hold a null byte: {path!r}")
    return encoded
