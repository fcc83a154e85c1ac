"""Checks that the `tracefn` command runs trained models with no fallback from the CPU plugin.

    run_command_on_models.py COMMAND FOLDER...

Each folder has a case.json that names its `model` file, `inputs` and `outputs`, and an io.npz with
TensorFlow's values for them as in0, in1... and out0, out1...
"""

import json
import os
import pathlib
import subprocess
import sys
import tempfile

import numpy as np


def check(command: str, folder: pathlib.Path, scratch: pathlib.Path) -> None:
    case = json.loads((folder / "case.json").read_text())
    values = np.load(folder / "io.npz")
    arguments = [command, "run", str(folder / case["model"]), "--device", "/CPU:0"]
    if "signature" in case:
        arguments += ["--signature", case["signature"]]
    for i, name in enumerate(case["inputs"]):
        np.save(scratch / f"in{i}.npy", values[f"in{i}"])
        arguments += ["--input", f"{name}={scratch}/in{i}.npy"]
    for i, name in enumerate(case["outputs"]):
        arguments += ["--output", f"{name}={scratch}/out{i}.npy"]
    strict = {**os.environ, "TRACEFN_STRICT_PLACEMENT": "1"}
    subprocess.run(arguments, env=strict, stdout=subprocess.DEVNULL, check=True)
    for i in range(len(case["outputs"])):
        got, expected = np.load(scratch / f"out{i}.npy"), values[f"out{i}"]
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for folder in map(pathlib.Path, sys.argv[2:]):
        with tempfile.TemporaryDirectory() as scratch:
            check(sys.argv[1], folder, pathlib.Path(scratch))
        print("ok", folder.name)


if __name__ == "__main__":
    main()
