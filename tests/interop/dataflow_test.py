"""Loads the control flow and the state that TensorFlow writes. It runs under $PEER_PYTHON."""

import pickle

import numpy as np
import pytest

import tracefn as tf
from tests.interop import dataflow_programs as programs
from tests.interop.peer import run_peer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("graphs")
    run_peer("dataflow_peer.py", made)
    return made


@pytest.mark.parametrize("name", programs.FILES)
def test_gives_what_tensorflow_does(folder, name):
    outputs, runs = pickle.loads((folder / "results.pickle").read_bytes())[name]
    loaded = tf.load_graph_def(folder / name, ["x", "n"], outputs)
    for (x, n), expected in zip(programs.FEEDS, runs, strict=True):
        results = loaded(x, n)
        if len(expected) > len(outputs):
            with tf.GradientTape() as tape:
                tape.watch(watched := tf.constant(x))
                y = loaded(watched, n)[0]
            results.append(tape.gradient(y, watched))
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", ["loop.v1.pb", "nested_loops.v1.pb", "nested_loops.lowered.pb"])
def test_frames_run_inside_the_backend(folder, name):
    outputs, _ = pickle.loads((folder / "results.pickle").read_bytes())[name]
    loaded = tf.load_graph_def(folder / name, ["x", "n"], outputs)
    loaded(*programs.FEEDS[-1])
    assert "host" not in loaded.explain().lower()


def test_a_custom_gradient_is_refused_and_not_skipped(folder):
    outputs, _ = pickle.loads((folder / "results.pickle").read_bytes())["own_gradient.v2.pb"]
    loaded = tf.load_graph_def(folder / "own_gradient.v2.pb", ["x", "n"], outputs)
    x = tf.constant(programs.FEEDS[0][0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        [rounded] = loaded(x, np.int32(0))
    with pytest.raises(tf.errors.UnimplementedError, match="custom gradient"):
        tape.gradient(rounded, x)


def test_an_assertion_in_a_branch_fails(folder):
    outputs, _ = pickle.loads((folder / "results.pickle").read_bytes())["checked.v1.pb"]
    loaded = tf.load_graph_def(folder / "checked.v1.pb", ["x", "n"], outputs)
    with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
        loaded(programs.FEEDS[0][0], np.int32(9))
