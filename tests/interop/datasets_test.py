"""Compares tf.data with that of real TensorFlow, which runs under $PEER_PYTHON."""

import inspect
import json

import pytest

import tracefn as tf
from tests.interop import datasets
from tests.interop.peer import run_peer

# TensorFlow reads the keywords of `range` from `**kwargs`.
METHODS = [
    f"Dataset.{name}"
    for name, _ in inspect.getmembers(tf.data.Dataset, inspect.isfunction)
    if name[0] != "_" and name != "range"
]
METHODS += [
    f"experimental.{name}"
    for name in tf.data.experimental.__all__
    if inspect.isfunction(getattr(tf.data.experimental, name))
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("datasets")
    datasets.write_files(tf, path)
    return path


@pytest.fixture(scope="module")
def peer(folder):
    return json.loads(run_peer("datasets.py", folder, *METHODS).splitlines()[-1])


@pytest.mark.parametrize("code", datasets.PIPELINES)
def test_a_pipeline(peer, folder, monkeypatch, code):
    monkeypatch.chdir(folder)
    ours, theirs = datasets.outcome(tf, code), peer[0][code]
    if isinstance(theirs, dict):
        assert isinstance(ours, dict) and theirs["error"][0] in ours["error"], ours
        return
    assert isinstance(ours, list), ours
    assert (ours[0], ours[2]) == (theirs[0], theirs[2])
    # tracefn may know a cardinality that TensorFlow does not.
    assert ours[1] == theirs[1] or (theirs[1], ours[1]) == (-2, len(ours[2]))


def test_the_methods_have_the_same_parameters(peer):
    assert datasets.parameters(tf, METHODS) == peer[1]
