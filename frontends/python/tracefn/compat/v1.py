"""Names from TensorFlow 1."""

from tracefn._staging.callbacks import py_func

__all__ = ["py_func"]
