"""Runs a script under $PEER_PYTHON, which has real TensorFlow."""

import os
import pathlib
import subprocess

HERE = pathlib.Path(__file__).parent


def run_peer(script, *arguments):
    """What a script of this folder prints."""
    # -E keeps this interpreter's packages from the other.
    command = [os.environ["PEER_PYTHON"], "-B", "-E", HERE / script, *arguments]
    # TensorFlow turns oneDNN on for some processors, and then raises other errors.
    env = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"}
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout
