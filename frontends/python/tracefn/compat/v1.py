"""Names from TensorFlow 1."""

from tracefn._callbacks import py_func

__all__ = ["py_func"]
