import os
import re
import tarfile

from tests.vulkan import lavapipe

ARCHIVE = "tests/vulkan/tracefn-vulkan.tar.gz"


def test_the_bundle_runs_by_itself(tmp_path):
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(tmp_path, filter="data")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert os.path.getsize(ARCHIVE) < sum(path.stat().st_size for path in files) < 50e6
    run_path = bytes(lavapipe.TOOLCHAIN / "lib") + b"\0"
    assert not [path for path in files if run_path in path.read_bytes()]

    output = lavapipe.run([tmp_path / "tracefn-vulkan/run", "--quick"], TRACEFN_VULKAN_VALIDATE="0")
    for figure in ["gemm 256", "copy", "fused chain", "latency", "mobilenet", "mlp_train"]:
        assert re.search(rf"^{figure}: \d", output, re.MULTILINE), output
    assert re.search(
        r"^transformer: .*\n.* submits=1\b.*\n +[\d.]+ us  matmul", output, re.MULTILINE
    ), output
    assert "\n0 failures" in output
