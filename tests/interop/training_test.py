"""The same training program gives the same losses under tracefn and TensorFlow."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.interop.peer import HERE, run_peer


@pytest.mark.parametrize("network", ["dense", "convolutional"])
def test_losses_follow_tensorflows(network):
    want = json.loads(run_peer("training.py", "tensorflow", network))
    assert want[-1] < want[0] - 0.1
    ours = subprocess.check_output([sys.executable, HERE / "training.py", "tracefn", network])
    np.testing.assert_allclose(json.loads(ours), want, rtol=0, atol=1e-3)
