"""Passes graphs between tracefn and real TensorFlow, which runs under $PEER_PYTHON.

The binary files are traced with known sizes, and the text files with unknown ones.
"""

import os
import pickle

import pytest

import tracefn as tf
from tests.interop import cases
from tests.interop.agreement import assert_same
from tests.interop.peer import run_peer

PROGRAMS = cases.programs(tf)
FILES = [name + suffix for name in PROGRAMS for suffix in (".pb", ".pbtxt")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("graphs")


@pytest.fixture(scope="module")
def peer(folder):
    """What TensorFlow made of each file, by its path in the folder."""
    (folder / "ours").mkdir()
    for name in FILES:
        path = folder / "ours" / name
        tf.export_graph_def(cases.trace(tf, PROGRAMS[path.stem], path.suffix == ".pb"), path)
    failing = cases.trace(tf, lambda n: cases.failing(tf, n), sizes_known=True)
    tf.export_graph_def(failing, folder / "ours" / "failing.pb")

    run_peer("tensorflow_peer.py", folder)
    results = pickle.loads((folder / "results.pickle").read_bytes())
    return {os.path.relpath(path, folder): value for path, value in results.items()}


@pytest.mark.parametrize("name", FILES)
def test_tensorflow_runs_our_graph(peer, name):
    _, expected = peer[f"theirs/{name}"]
    assert_same(peer[f"ours/{name}"], expected)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("writer", ["theirs", "ours"])
def test_we_run_the_graph(peer, folder, name, writer):
    outputs, expected = peer[f"theirs/{name}"]
    path = folder / writer / name
    arguments = cases.arguments(PROGRAMS[path.stem])
    loaded = tf.load_graph_def(path, list(arguments), outputs if writer == "theirs" else None)
    assert_same([result.numpy() for result in loaded(*arguments.values())], expected)


def test_tensorflow_runs_our_effects_in_order(peer):
    assert "assertion failed: [first]" in peer["ours/failing.pb"]
