"""The benchmark runs, and gives no time to a result that differs from a peer's."""

import json
import os
import pathlib
import subprocess
import sys
from xml.etree import ElementTree

import tracefn

SCRIPT = pathlib.Path(__file__).with_name("side_by_side.py")


def test_a_kept_peer_decides_the_ratio_and_the_right_result(tmp_path):
    def run():
        options = ["--engines", "tracefn", "--rounds", "1", "--seconds", "0", "--keep", tmp_path]
        return subprocess.run(
            [sys.executable, "-B", SCRIPT, "tiny_call", *options],
            env=os.environ | {"PYTHONPATH": str(pathlib.Path(tracefn.__file__).parents[1])},
            capture_output=True,
            text=True,
            check=False,
        )

    (tmp_path / "peak").write_text("1e11")
    assert run().returncode == 0
    (ours,) = tmp_path.glob("*.tracefn.json")
    peer = json.loads(ours.read_text()) | {"seconds": 1.0}
    assert peer["results"] == [[[2], [7, 7]]] * 2
    theirs = ours.with_name(ours.name.replace("tracefn", "xla"))

    theirs.write_text(json.dumps(peer))
    assert "| `tiny_call` | – | – | 1,000,000 |" in run().stdout
    assert "x XLA" in "".join(ElementTree.parse(tmp_path / "performance.svg").getroot().itertext())

    peer["results"][1] = [[2], [7, 7.1]]
    theirs.write_text(json.dumps(peer))
    done = run()
    assert done.returncode == 1 and "tiny_call: its result is wrong" in done.stdout
