"""Selects the toolchain's software driver, with validation on, for tests."""

import os
import pathlib
import subprocess
import sys
import tempfile
import textwrap

LOADER = pathlib.Path(os.environ["VULKAN_LOADER"]).resolve()
TOOLCHAIN = LOADER.parent.parent
SETTINGS = {
    "TRACEFN_VULKAN_LOADER": str(LOADER),
    "TRACEFN_VULKAN_SOFTWARE": "1",
    "TRACEFN_VULKAN_VALIDATE": "1",
    "TRACEFN_VULKAN_CACHE": "0",
    "VK_DRIVER_FILES": str(TOOLCHAIN / "share/vulkan/icd.d/lvp_icd.x86_64.json"),
    "VK_LAYER_PATH": str(TOOLCHAIN / "share/vulkan/explicit_layer.d"),
    # The tests compile much and compute little.
    "GALLIVM_PERF": "nopt",
    "LP_NATIVE_VECTOR_WIDTH": "128",
    "MESA_SHADER_CACHE_DIR": os.environ.get("TEST_TMPDIR", tempfile.gettempdir()),
    # The driver needs a newer C++ library than a program may have loaded.
    "LD_PRELOAD": str(TOOLCHAIN / "lib/libstdc++.so.6"),
}


def mock(words: str) -> dict[str, str]:
    """The settings that put mock_loader.cc in front of the loader."""
    return {
        "TRACEFN_VULKAN_LOADER": os.path.abspath(os.environ["MOCK_LOADER"]),
        "MOCK_VULKAN_LOADER": str(LOADER),
        "MOCK_VULKAN": words,
    }


def run(command: list[str], **settings: str) -> str:
    """The output of a command, which must succeed, and leave its standard error empty."""
    env = os.environ | SETTINGS | settings
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout


def run_python(code: str, **settings: str) -> str:
    """Runs code in a process of its own, with `os`, `np`, `pytest` and `tf` imported."""
    imports = "import os, numpy as np, pytest, tracefn as tf\n"
    return run([sys.executable, "-c", imports + textwrap.dedent(code)], **settings)
