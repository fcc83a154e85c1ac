"""Starts the `tracefn` command, which lies in the package beside the plugins.

The wheel has this outside the package, so that the command imports neither that nor NumPy.
"""

import os
import signal
import sys


def main() -> None:
    """Replaces this process with the command."""
    # Python ignores these, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(__file__), "tracefn", "_command")
    os.execv(command, ["tracefn", *sys.argv[1:]])
