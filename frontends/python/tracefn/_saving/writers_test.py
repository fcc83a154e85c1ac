"""A save touches only its own files, whoever else writes or reads them meanwhile."""

import concurrent.futures
import multiprocessing
import os
import pathlib
import shutil

import pytest

import tracefn as tf

OWN = ["assets", "fingerprint.pb", "saved_model.pb", "variables"]
VARIABLES = ["variables.data-00000-of-00001", "variables.index"]


def save(folder, version):
    """Its graph, its variable and its asset each hold the version."""
    asset = folder.parent / f"source {version}" / "words.txt"
    asset.parent.mkdir(exist_ok=True)
    asset.write_text(str(version))
    model = tf.Module()
    model.w, model.words = tf.Variable(version), tf.saved_model.Asset(asset)
    model.f = tf.function(lambda: (model.w + 0, tf.constant(version)), input_signature=[])
    tf.saved_model.save(model, folder)


def versions_of(model):
    words = pathlib.Path(os.fsdecode(model.words.asset_path.numpy()))
    return {*map(int, model.f()), int(words.read_text())}


def test_the_folder_and_its_other_files_stay(tmp_path):
    folder = tmp_path / "model"
    save(folder, 1)
    (tmp_path / "link").symlink_to(folder)
    others = [folder / name for name in ("log", "assets/mine", "variables/variables.index.bak")]
    for path in others:
        path.touch()
    folder.chmod(0o2750), (folder / "saved_model.pb").chmod(0o600)
    kept = [folder, folder / "variables", folder / "assets", *others]
    before = [(path.stat().st_ino, path.stat().st_mode) for path in kept]
    fingerprint = (folder / "fingerprint.pb").read_bytes()
    for name in ("saved_model.pbtxt", "variables/variables.data-00001-of-00003"):
        (folder / name).touch()

    save(tmp_path / "link", 2)
    assert [(path.stat().st_ino, path.stat().st_mode) for path in kept] == before
    assert (tmp_path / "link").is_symlink()
    assert (folder / "saved_model.pb").stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(folder)) == sorted([*OWN, "log"])
    assert sorted(os.listdir(folder / "variables")) == [*VARIABLES, "variables.index.bak"]
    assert versions_of(tf.saved_model.load(folder)) == {2}
    assert (folder / "fingerprint.pb").read_bytes() != fingerprint
    save(folder, 1)
    assert (folder / "fingerprint.pb").read_bytes() == fingerprint


@pytest.mark.parametrize("name", ["saved_model.pb", "variables"])
def test_what_a_link_in_the_folder_leads_to_stays(tmp_path, name):
    folder, other = tmp_path / "model", tmp_path / "other"
    save(other, 1)
    shutil.copytree(other, folder, ignore=lambda *_: [name])
    (folder / name).symlink_to(f"../other/{name}")
    save(folder, 2)
    assert [versions_of(tf.saved_model.load(each)) for each in (other, folder)] == [{1}, {2}]
    assert sorted(os.listdir(folder)) == OWN


def test_a_loaded_model_keeps_its_asset(tmp_path):
    save(tmp_path / "model", 1)
    loaded = tf.saved_model.load(tmp_path / "model")
    save(tmp_path / "model", 1)
    assert loaded.words.asset_path == os.fsencode(tmp_path / "model/assets/words.txt")
    save(tmp_path / "model", 2)
    tf.saved_model.save(loaded, tmp_path / "again")
    assert versions_of(loaded) == versions_of(tf.saved_model.load(tmp_path / "again")) == {1}


def test_a_load_writes_nothing(tmp_path):
    save(tmp_path / "model", 1)
    paths = [tmp_path, *tmp_path.rglob("*")]
    for path in paths:
        os.utime(path, (1, 1))
    tf.saved_model.load(tmp_path / "model"), tf.train.list_variables(tmp_path / "model")
    assert {path.stat().st_mtime for path in paths} == {1}


def test_a_model_in_chunks_is_named_and_not_passed_over(tmp_path):
    save(tmp_path / "1", 1)
    (tmp_path / "2").mkdir()
    (tmp_path / "2/saved_model.cpb").touch()
    with pytest.raises(tf.errors.UnimplementedError, match="in chunks"):
        tf.saved_model.load(tmp_path)


def write_and_read(folder, worker):
    w = tf.Variable(tf.fill([1000], worker))
    checkpoint, shared = tf.train.Checkpoint(w=w), tf.train.Checkpoint(w=w)
    manager = tf.train.CheckpointManager(checkpoint, folder, 1, checkpoint_name=f"of {worker}")
    for _ in range(8):
        save(folder / "model", worker)
        model = tf.saved_model.load(folder / "model")
        assert len(set(map(int, model.f()))) == 1
        shared.read(shared.write(folder / "shared"))
        manager.save()
        assert tf.train.latest_checkpoint(folder) is not None


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_writers_and_readers_at_once(tmp_path, kind):
    if kind == "threads":
        pool = concurrent.futures.ThreadPoolExecutor(3)
    else:
        pool = concurrent.futures.ProcessPoolExecutor(3, multiprocessing.get_context("spawn"))
    with pool:
        list(pool.map(write_and_read, [tmp_path] * 3, range(3)))
    assert len(versions_of(tf.saved_model.load(tmp_path / "model"))) == 1
    assert not list(tmp_path.rglob(".*"))
    prefixes = sorted(path.stem for path in tmp_path.glob("*.index"))
    assert prefixes == ["of 0-8", "of 1-8", "of 2-8", "shared"]
    assert len(list(tmp_path.glob("*.data-*"))) == 4
    assert (tmp_path / "checkpoint").read_text().count("all_model_checkpoint_paths") == 3
