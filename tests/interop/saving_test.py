"""Passes SavedModels and checkpoints to and from real TensorFlow, which runs under $PEER_PYTHON."""

import pickle

import numpy as np
import pytest

import tracefn as tf
from tests.interop import custom_gradients
from tests.interop import saving_cases as cases
from tests.interop.agreement import assert_same
from tests.interop.peer import run_peer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("saving")


@pytest.fixture(scope="module")
def peer(folder):
    """What each of TensorFlow's tasks found, by its name."""
    cases.save_model(tf, cases.model(tf), folder / "ours/model")
    tf.saved_model.save(cases.convolutions(tf), folder / "ours/convolutions")
    tf.saved_model.save(cases.embedding(tf), folder / "ours/embedding")
    concrete = cases.convolutions(tf).f.get_concrete_function()
    tf.export_graph_def(concrete, folder / "ours/convolutions.pb")
    for name in custom_gradients.NAMES:
        root = custom_gradients.model(tf, name)
        tf.saved_model.save(root, folder / "ours/gradients" / name)
        tf.export_graph_def(root.f.get_concrete_function(), folder / f"ours/gradients/{name}.pb")
    for name in ("SGD", "Adam"):
        checkpoint, step = cases.training(tf, tf.optimizers, name)
        step(), step()
        checkpoint.save(folder / "ours" / name / "c")
    run_peer("saving_peer.py", folder)
    results = pickle.loads((folder / "results.pickle").read_bytes())

    def result(task):
        assert not isinstance(results[task], str), results[task]
        return results[task]

    return result


def served():
    root, x = cases.model(tf), tf.constant(cases.X)
    return tf.nest.flatten([root(x), root.unroll(x, 3)])


def test_tensorflow_loads_our_objects(peer):
    assert_same(peer("objects"), cases.observe(tf, cases.model(tf)))


@pytest.mark.parametrize("task", ["signatures", "session"])
def test_tensorflow_serves_our_signatures(peer, task):
    assert_same(peer(task), served())


def test_our_saver_writes_a_checkpoint(peer, folder):
    peer("session")
    root = cases.model(tf)
    tf.train.Checkpoint(root).read(folder / "theirs/by_saver").assert_consumed()
    assert root.calls == 2


def test_we_load_tensorflow_objects_and_save_them_again(peer, folder):
    peer("write_model")
    tf.saved_model.save(tf.saved_model.load(folder / "theirs/model"), folder / "again")
    for path in (folder / "theirs/model", folder / "theirs/model_text", folder / "again"):
        expected = cases.observe(tf, cases.model(tf))
        assert_same(cases.observe(tf, tf.saved_model.load(path)), expected)
        assert_same(cases.observe_signatures(tf, tf.saved_model.load(path)), served())


def test_indexed_slices_pass_both_ways(peer, folder):
    expected = peer("embedding")
    for root in (cases.embedding(tf), tf.saved_model.load(folder / "theirs/embedding")):
        assert_same(cases.observe_embedding(tf, root, tf.optimizers), expected)


def test_we_load_custom_gradients(peer, folder):
    expected, x = peer("write_gradients"), tf.constant(cases.X)
    loaded = tf.saved_model.load(folder / "theirs/gradients")
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = loaded.f(x)
    assert_same([y, tape.gradient(y, x)], expected)


@pytest.mark.parametrize("name", custom_gradients.NAMES)
def test_tensorflow_uses_our_custom_gradient_and_saves_it_again(peer, folder, name):
    root = custom_gradients.model(tf, name)
    expected = custom_gradients.derivatives(tf, root.f, [root.w])
    found = peer(name)
    assert_same(found, expected[: len(found)])
    if name not in custom_gradients.NOT_SAVED_AGAIN:
        copy = tf.saved_model.load(folder / "theirs/copies" / name)
        assert_same(custom_gradients.derivatives(tf, copy.f, [copy.w]), expected)


def test_tensorflow_runs_grouped_and_dilated_convolutions(peer):
    assert_same(peer("convolutions"), cases.convolutions(tf).f(cases.IMAGES))


def test_tensorflow_imports_many_of_our_graphs_into_one(peer):
    expected = [custom_gradients.model(tf, n).f(custom_gradients.X) for n in custom_gradients.NAMES]
    assert_same(peer("one_graph"), expected + cases.convolutions(tf).f(cases.IMAGES))


@pytest.mark.parametrize("form", ["graph", "text"])
def test_we_load_a_graph_of_tensorflow_1(peer, folder, form):
    y, parts = peer("write_graph")
    loaded = tf.saved_model.load(folder / "theirs" / form, tags="serve")
    with tf.GradientTape() as tape:
        out = loaded.signatures["serving_default"](**{"in": cases.X})["out"]
    assert_same([out], [y])
    [asset] = loaded.asset_paths
    assert asset.asset_path.numpy().endswith(f"{form}/assets/words.txt".encode())
    gradients = tape.gradient(out, loaded.trainable_variables)
    assert [each.shape for each in gradients] == [(3, 67), (3, 67), (3, 66), ()]
    assert gradients[3] == y.size
    assert_same([loaded.prune("x:0", {"p": "product:0"})(cases.X)["p"]], [cases.X @ parts])

    named = tf.Variable(tf.zeros([3, 200]), name="parts")
    tf.train.Checkpoint(any=named).read(folder / "theirs" / form).assert_consumed()
    assert_same([named.numpy()], [parts])


def test_we_read_shards(peer, folder):
    peer("write_shards")
    assert len(list(folder.glob("theirs/shards.data-*"))) > 1
    a, b = tf.Variable(np.zeros((20, 30))), tf.Variable(["", ""])
    tf.train.Checkpoint(a=a, b=b).read(folder / "theirs/shards").assert_consumed()
    assert_same([a.numpy().ravel()], [np.arange(600.0)])
    assert b.numpy().tolist() == [b"x", b"yz"]


@pytest.mark.parametrize("name", ["SGD", "Adam"])
def test_training_passes_to_keras_and_back(peer, folder, name):
    _, step = cases.training(tf, tf.optimizers, name)
    expected = [step() for _ in range(4)]
    assert_same(peer(name), expected[2])
    checkpoint, step = cases.training(tf, tf.optimizers, name)
    checkpoint.restore(tf.train.latest_checkpoint(folder / "theirs" / name)).assert_consumed()
    assert checkpoint.save_counter == 2
    assert_same(step(), expected[3])
