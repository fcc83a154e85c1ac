"""Compares tables with those of real TensorFlow, which runs under $PEER_PYTHON."""

import json
import shutil

import pytest

import tracefn as tf
from tests.interop import lookups
from tests.interop.lookups import WORDS, plain
from tests.interop.peer import run_peer

SPEC = tf.TensorSpec([None], tf.string)
IDS = [1, -1, -1, -1, 0]  # Of WORDS, in each model of TensorFlow 1.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture(scope="module")
def ours(folder):
    (folder / "marked.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n\r\n")
    root = tf.Module()
    marked = tf.lookup.StaticHashTable(lookups.from_file(tf, folder / "marked.txt"), -1)
    empty = tf.lookup.StaticVocabularyTable(None, 1)
    root.f = tf.function(lambda words: marked[words] + empty[words], input_signature=[SPEC])
    tf.saved_model.save(root, folder / "marked")
    tf.export_graph_def(root.f.get_concrete_function(), folder / "frozen.pb")
    return lookups.write(tf, folder / "ours")


@pytest.fixture(scope="module")
def peer(folder, ours):
    return json.loads(run_peer("lookups.py", folder).splitlines()[-1])


def ids_of(path):
    signature = tf.saved_model.load(path).signatures["serving_default"]
    return plain(signature(words=tf.constant(WORDS))["ids"])


def test_the_classes_have_the_same_parameters(peer):
    assert lookups.parameters(tf) == peer["parameters"]


def test_small_programs_give_the_same_results_and_errors(peer, folder):
    assert lookups.behaviours(tf, folder) == peer["behaviours"]


def test_models_and_checkpoints_pass_both_ways(peer, ours, folder):
    assert ours == peer["written"] == peer["served"]
    assert peer["read"] == lookups.read(tf, folder / "theirs") == [ours] * 3
    assert lookups.keys_in(tf, folder / "ours") == peer["keys"]
    for model in ("ours/model", "theirs/again"):
        assert (folder / model / "assets/vocabulary.txt").read_text() == "a\nb\n"
    resaved = tf.saved_model.load(folder / "ours/again")
    assert plain(resaved.step(tf.constant(WORDS))) == ours


def test_tensorflow_gets_the_right_words_of_a_file_that_it_would_misread(peer):
    assert peer["marked"] == [1, -1, 0, -1, -1]
    assert peer["frozen"] == [peer["marked"]] * 2


@pytest.mark.parametrize(
    "name",
    ["asset", "wrapped_asset", "old_asset", "old", "old_import", "old_insert", "computed", "saved"],
)
def test_a_model_of_tensorflow_1_loads_and_is_saved_again(peer, folder, tmp_path, name):
    (folder / "words.txt").write_text("not\nthe\nmodel's\n")
    assert ids_of(folder / name) == IDS
    tf.saved_model.save(tf.saved_model.load(folder / name), tmp_path)
    assert ids_of(tmp_path) == IDS
    assets = [each.name for each in tmp_path.glob("assets/*")]
    assert assets == (["words.txt"] if "asset" in name else [])


@pytest.mark.parametrize(
    "name, reason",
    [
        ("outside", "none of the model's assets"),
        ("joined", "computed or fed"),
        ("fed", "computed or fed|none of the model's assets"),
    ],
)
def test_no_other_file_fills_a_table(peer, folder, name, reason):
    with pytest.raises(tf.errors.UnimplementedError, match=reason):
        ids_of(folder / name)
    rest = tf.saved_model.load(folder / name).prune("words:0", "add:0")
    assert plain(rest(tf.constant(["a"]))) == ["a!"]


@pytest.mark.parametrize("name", ["asset", "theirs/model"])
def test_an_asset_cannot_lead_out_of_its_model(peer, folder, tmp_path, name):
    model = shutil.copytree(folder / name, tmp_path / "model")
    (asset,) = model.glob("assets/*")
    asset.symlink_to(asset.rename(tmp_path / "outside.txt"))
    with pytest.raises(tf.errors.OpError, match="outside|leads"):
        tf.saved_model.load(model)


@pytest.mark.parametrize("name", ["old", "computed"])
def test_a_graph_def_fills_its_tables(peer, folder, name):
    function = tf.load_graph_def(folder / f"{name}.pb", outputs=["ids"])
    assert plain(tf.nest.flatten(function(tf.constant(WORDS)))) == [IDS]


@pytest.mark.parametrize(
    "name, reason", [("asset", "none of the model's assets"), ("saved", "does not hold")]
)
def test_a_graph_def_that_lacks_the_entries_is_refused(peer, folder, name, reason):
    with pytest.raises(tf.errors.OpError, match=reason):
        tf.load_graph_def(folder / f"{name}.pb", outputs=["ids"])


def test_the_other_ops(peer, folder):
    outputs = [f"result{i}" for i in range(len(peer["raw"]))]
    function = tf.load_graph_def(folder / "raw.pb", outputs=outputs)
    assert plain([function(), function()]) == [peer["raw"]] * 2
