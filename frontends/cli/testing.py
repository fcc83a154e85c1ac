"""Runs the command as a user would."""

import os
import pathlib
import subprocess

COMMAND = pathlib.Path(os.environ["TRACEFN_COMMAND"]).absolute()


def tracefn(*arguments: str, code: int = 0) -> str:
    """Returns standard output, or standard error for a failure."""
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    shown, silent = (done.stderr, done.stdout) if code else (done.stdout, done.stderr)
    assert not silent
    return shown
