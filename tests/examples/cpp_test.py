"""Runs the examples, and checks what they print."""

import re
import subprocess

import pytest


def run(name):
    return subprocess.run(
        [f"examples/{name}"], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_quickstart():
    text = run("quickstart")
    values = re.findall(r"(?:eigenvalue is|it gives|function sees) (\d+(?:\.\d+)?)", text)
    assert [float(value) for value in values] == pytest.approx([3, 3, 3], abs=1e-4)
    assert "/device:CPU:0" in text
    assert re.search(r"cannot export `noisy`: .*`report` \(examples/quickstart.cc:\d+", text)


def test_train_classifier():
    accuracy = re.search(r"held-out accuracy: (\S+)", run("train_classifier"))[1]
    assert float(accuracy) >= 0.95
