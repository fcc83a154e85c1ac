"""The conformance suite on lavapipe. VULKAN_SAMPLE=1 makes each sample the whole."""

import os
import re
import subprocess

import pytest

from tests.vulkan import lavapipe

COMMAND = ["tests/conformance/conformance", "--plugin=plugins/vulkan/libtracefn_vulkan.so"]


def sample(parts, part):
    return f"--sample={os.environ.get('VULKAN_SAMPLE', f'{parts}:{part}')}"


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        pytest.param(["--strict", sample(16, 0)], {}, id="unified"),
        pytest.param(["--strict", sample(48, 1)], {"TRACEFN_VULKAN_STAGING": "1"}, id="staging"),
        pytest.param(["--strict", "--large"], {}, id="large"),
        pytest.param(["--strict", "--filter=algebra"], {}, id="algebra"),
        pytest.param(["--strict", sample(64, 2)], lavapipe.mock("discrete"), id="discrete"),
        pytest.param([sample(48, 3)], lavapipe.mock("minimal"), id="minimal"),
        pytest.param(
            ["--strict", "--filter=float32 special [999]"], lavapipe.mock("loose"), id="loose32"
        ),
        pytest.param(
            ["--strict", "--filter=float64 wide [9, 57]"], lavapipe.mock("loose"), id="loose64"
        ),
    ],
)
def test_the_suite_passes_and_its_shaders_are_valid(arguments, settings, tmp_path):
    output = lavapipe.run(COMMAND + arguments, TRACEFN_VULKAN_DUMP=str(tmp_path), **settings)
    assert int(re.search(r"(\d+) of \d+ cases ran on the plugin", output)[1]) >= 5
    shaders = list(tmp_path.glob("*.spv"))
    assert len(shaders) >= 5
    for shader in shaders:
        subprocess.run(
            [lavapipe.TOOLCHAIN / "bin/spirv-val", "--target-env", "vulkan1.2", shader], check=True
        )


def test_validation_would_see_a_missing_barrier():
    with pytest.raises(AssertionError, match="READ_AFTER_WRITE"):
        lavapipe.run([*COMMAND, "--filter=attention 33"], **lavapipe.mock("careless"))
