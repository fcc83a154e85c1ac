import os
import pathlib
import subprocess


def test_the_page_is_what_the_registry_gives():
    fresh = subprocess.run([os.environ["OPS_PAGE"]], capture_output=True, text=True, check=True)
    assert "| `MatMul` |" in fresh.stdout
    assert pathlib.Path("docs/ops.md").read_text() == fresh.stdout, "run the command at its top"
