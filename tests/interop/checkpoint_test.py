"""Shares folders of checkpoints and models with real TensorFlow, which runs under $PEER_PYTHON."""

import json

import numpy as np
import pytest

import tracefn as tf
from tests.interop.peer import run_peer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("checkpoints")


def save_model(folder, version):
    model = tf.Module()
    model.w = tf.Variable(version)
    tf.saved_model.save(model, folder)


def interrupt(folder, current):
    """Lays the folder out as a save does that is killed just before or after its decisive step."""
    for version, side in enumerate(("old", "new")):
        save_model(folder / ".tracefn-switch" / side, version)
    (folder / ".tracefn-switch/current").symlink_to(current)
    (folder / "variables").mkdir()
    for path in (folder / ".tracefn-switch/old").rglob("*.*"):
        name = path.relative_to(folder / ".tracefn-switch/old")
        (folder / name).symlink_to(
            "../" * (len(name.parts) - 1) + f".tracefn-switch/current/{name}"
        )


@pytest.fixture(scope="module")
def peer(folder):
    """What each of TensorFlow's tasks found, by its name."""
    checkpoint = tf.train.Checkpoint(n=tf.Variable(0))
    checkpoint.save(folder / "ours/run/ckpt")
    manager = tf.train.CheckpointManager(checkpoint, folder / "ours/run", 2)
    for _ in range(3):
        manager.save()
    save_model(folder / "ours/model", 1), save_model(folder / "ours/model", 2)
    interrupt(folder / "ours/interrupted 0", "old"), interrupt(folder / "ours/interrupted 1", "new")
    return json.loads(run_peer("checkpoint_peer.py", folder).splitlines()[-1])


def prefixes_in(folder):
    return sorted(path.stem for path in folder.glob("*.index"))


def test_tensorflow_manages_our_folder(peer, folder):
    assert peer["go_on_managing"] == ["ckpt-3", "ckpt-4"]
    assert prefixes_in(folder / "ours/run") == ["ckpt-1", "ckpt-4", "ckpt-5"]


def test_we_manage_a_folder_of_tensorflow(peer, folder):
    run = folder / "theirs/run"
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(n=tf.Variable(0)), run, 2)
    assert manager.checkpoints == [str(run / "ckpt-3"), str(run / "ckpt-4")]
    manager.restore_or_initialize()
    manager.save()
    assert prefixes_in(run) == ["ckpt-1", "ckpt-4", "ckpt-5"]


def test_we_read_a_single_file(peer, folder):
    reader = tf.train.load_checkpoint(folder / "theirs/single")
    found = {
        key: reader.get_tensor(key).tolist() for key in ("step", "half", "words", "on", "none")
    }
    assert found == {"step": 7, "half": [0.5], "words": [b"a", b""], "on": True, "none": []}
    assert reader.get_tensor("complex") == 1j
    parts = tf.Variable(tf.zeros([3, 4]), name="parts")
    tf.train.Checkpoint(any=parts).read(folder / "theirs/single/model.ckpt").assert_consumed()
    np.testing.assert_array_equal(parts.numpy().ravel(), np.arange(12))


def test_tensorflow_reads_our_fingerprint(peer):
    found = peer["fingerprints"]
    assert found["read"] == found["computed"]
    assert [int(each) > 0 for each in found["singleprint"].split("/")] == [True] * 4


def test_tensorflow_loads_a_model_whose_save_was_killed(peer):
    assert peer["load_interrupted"] == [0, 1]
