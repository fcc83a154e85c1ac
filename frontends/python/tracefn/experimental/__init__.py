"""What TensorFlow has under this name. In tracefn it is as stable as the rest."""

from tracefn.experimental import dlpack

__all__ = ["dlpack"]
