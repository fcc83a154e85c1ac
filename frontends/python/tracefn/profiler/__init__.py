"""Where the time goes."""

from tracefn.profiler import experimental

__all__ = ["experimental"]
