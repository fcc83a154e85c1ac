"""Compares tf.data with that of real TensorFlow, which runs under $PEER_PYTHON."""

import inspect
import json

import pytest

import tracefn as tf
from tests.interop import datasets
from tests.interop.peer import run_peer

# TensorFlow reads the keywords of `range` from `**kwargs`.
METHODS = [
    name
    for name, _ in inspect.getmembers(tf.data.Dataset, inspect.isfunction)
    if name[0] != "_" and name != "range"
]


@pytest.fixture(scope="module")
def peer():
    return json.loads(run_peer("datasets.py", *METHODS).splitlines()[-1])


@pytest.mark.parametrize("code", datasets.PIPELINES)
def test_a_pipeline(peer, code):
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
