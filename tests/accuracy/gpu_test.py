"""The other tests of this folder, on the Vulkan backend."""

import pathlib
import sys

from tests.vulkan import lavapipe


def test_on_lavapipe():
    folder = pathlib.Path(__file__).parent
    files = [str(path) for path in folder.glob("*_test.py") if path.name != "gpu_test.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    assert " passed" in lavapipe.run(command, TRACEFN_DEVICE="/GPU:0")
