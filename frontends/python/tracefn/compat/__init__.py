"""Names from older versions of TensorFlow."""

from tracefn.compat import v1

__all__ = ["v1"]
