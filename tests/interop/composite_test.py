"""Passes models of sparse and ragged tensors to and from real TensorFlow."""

import json

import pytest

import tracefn as tf
from tests.interop import composite_cases as cases
from tests.interop.peer import run_peer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("composites")
    cases.save(tf, cases.model(tf), folder / "ours")
    run_peer("composite_peer.py", folder)
    return folder


@pytest.fixture
def found(folder):
    return json.loads((folder / "found.json").read_text())


def test_tensorflow_loads_ours(found):
    assert found["objects"] == found["signatures"] == found["expected"]
    assert found["served"] == ["SparseTensor", "RaggedTensor"]


@pytest.mark.parametrize("name", ["ours", "theirs"])
def test_we_load_either_and_save_it_again(folder, found, name, tmp_path):
    tf.saved_model.save(tf.saved_model.load(folder / name), tmp_path)
    for root in map(tf.saved_model.load, (folder / name, tmp_path)):
        assert list(cases.observe(tf, root)) == found["expected"]
        assert list(cases.observe_signatures(tf, root)) == found["expected"]


def test_a_gradient_through_their_map_over_ragged_rows_is_an_error(folder):
    def slopes(name):
        root = tf.saved_model.load(folder / name)
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(root.sums(tf.ragged.constant([[1], [2]])))
        return tf.convert_to_tensor(tape.gradient(total, root.table))[:, 0].numpy().tolist()

    assert slopes("ours") == [0, 1, 1, 0, 0, 0]
    with pytest.raises(tf.errors.UnimplementedError, match="map_fn over ragged rows"):
        slopes("theirs")


def test_we_serve_a_graph_of_tensorflow_1(folder):
    serve = tf.saved_model.load(folder / "graph").signatures["serving_default"]
    words = tf.ragged.constant([[1.0], [], [2.0]])
    results = serve(words_component_0=words.values, words_component_1=words.row_splits)
    assert results["longer"].to_list() == [[1, 1], [], [2, 2]]
    assert results["listed"].indices.numpy().tolist() == [[0, 0], [2, 0]]
