"""The same training program gives the same losses under tracefn and TensorFlow."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest


def losses(python, module, network):
    command = [*python, "tests/interop/training.py", module, network]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.parametrize("network", ["dense", "convolutional"])
def test_losses_follow_tensorflows(network):
    # -E keeps this interpreter's packages from the other.
    want = losses([os.environ["PEER_PYTHON"], "-E"], "tensorflow", network)
    assert want[-1] < want[0] - 0.1
    np.testing.assert_allclose(
        losses([sys.executable], "tracefn", network), want, rtol=0, atol=1e-3
    )
