"""The network learns the digits, and C++ and TensorFlow serve what it saves."""

import re
import subprocess
import sys

import matplotlib.image
import numpy as np
import pytest

import tracefn as tf


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits") / "new folder"
    done = run(sys.executable, "-B", "examples/digits.py", "--output", folder)
    assert done.returncode == 0, done.stderr
    return folder, done


def test_it_shows_its_progress_and_its_result(trained):
    folder, done = trained
    assert float(re.match(r"(\S+)% of 450 held-out", done.stdout)[1]) >= 97
    assert "15/15" in done.stderr
    pixels = matplotlib.image.imread(folder / "loss.png")[..., :3]
    for colour in ("C0", "C1"):  # More than the legend has of each curve.
        assert np.isclose(pixels, matplotlib.colors.to_rgb(colour), atol=0.02).all(2).sum() > 400


@pytest.mark.parametrize(
    "server", [["examples/serve_digits"], [sys.executable, "examples/serve_digits_tensorflow.py"]]
)
def test_a_server_gives_the_answers_of_the_model(trained, server):
    folder, _ = trained
    done = run(*server, folder / "model", input=(folder / "images.txt").read_text())
    assert done.returncode == 0, done.stderr
    digits, probabilities = np.loadtxt(done.stdout.splitlines(), unpack=True)
    assert np.mean(digits == np.loadtxt(folder / "labels.txt")) >= 0.97
    images = np.loadtxt(folder / "images.txt", np.float32).reshape(-1, 8, 8)
    expected = tf.saved_model.load(folder / "model").classify(images)
    np.testing.assert_array_equal(digits, expected["digit"])
    np.testing.assert_allclose(probabilities, expected["probability"], atol=1e-4)


def test_the_cpp_server_refuses_a_short_line(trained):
    done = run("examples/serve_digits", trained[0] / "model", input="1 2 3\n")
    assert done.returncode == 1 and "[1, 8, 8]" in done.stderr
