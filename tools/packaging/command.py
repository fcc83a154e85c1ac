#!python
"""Starts the `tracefn` command, which lies in the package beside the plugins."""

import importlib.util
import os
import signal
import sys

# Finding the package does not import it, or NumPy.
spec = importlib.util.find_spec("tracefn")
if spec is None or spec.origin is None:
    sys.exit(f"tracefn: the package is not installed for {sys.executable}")
# Python ignores these, and the command would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(spec.origin), "_command"), ["tracefn", *sys.argv[1:]])
