"""Files as people have them. frontends/cli/arrays_test.py has the forms of .npy and .npz."""

import gzip
import io
import os
import pathlib
import pickle
import shutil
import zipfile

import pytest

import tracefn as tf
from frontends.cli.testing import tracefn
from tests.formats import programs
from tests.formats.text_graphs import X, const, node

STORED = pathlib.Path("tests/formats/0.1").absolute()
GRAPH = (STORED / "graph.pb").read_bytes()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def served(path):
    model = tf.saved_model.load(path)
    return model.powers(tf.ones([1, 2]), 1)["sums"].numpy().tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_from_any_editor(encoding, newline):
    text = "# Größe { node \n\n" + const("c", "STRING", values="string_val: 'é#😀'")
    text += node("y", "Identity", "c") + "\t# The end"
    mark = "\ufeff" if "16" in encoding else ""
    pathlib.Path("graph.pb").write_bytes((mark + text).replace("\n", newline).encode(encoding))
    assert tf.load_graph_def("graph.pb")()[0].numpy().decode() == "é#😀"


@pytest.mark.parametrize("end", [b"\x00\xd8a\x00", b"\x00\xd8", b"a"])
def test_damaged_utf16_is_named(end):
    pathlib.Path("graph.pb").write_bytes("\ufeff# A".encode("utf-16-le") + end)
    with pytest.raises(tf.errors.InvalidArgumentError, match="UTF-16 .* byte 8 .* as UTF-8"):
        tf.load_graph_def("graph.pb")


def test_a_binary_graph_by_any_name_or_through_a_pipe():
    pathlib.Path("graph.pbtxt").write_bytes(GRAPH)
    reading, writing = os.pipe()
    os.write(writing, GRAPH)
    os.close(writing)
    for path in ("graph.pbtxt", f"/dev/fd/{reading}"):
        assert tf.load_graph_def(path)([[1.0, 1.0]], 1)[0].numpy().tolist() == [10]
    os.close(reading)


@pytest.mark.parametrize("name", ["my model [1]", "модель 模型 😀", os.fsdecode(b"caf\xe9 %s")])
def test_any_name_of_a_folder(name):
    folder = pathlib.Path(name)
    programs.save_model(folder)
    assert served(folder) == [10]
    prefix = programs.save_checkpoint(folder / name)
    assert tf.train.latest_checkpoint(folder / name) == prefix
    assert tf.train.load_variable(prefix, "save_counter/.ATTRIBUTES/VARIABLE_VALUE") == 1
    tf.export_graph_def(
        tf.function(lambda: tf.ones([])).get_concrete_function(), folder / name[::-1]
    )
    assert tf.load_graph_def(folder / name[::-1])()[0].numpy() == 1
    assert "[10]" in tracefn("run", name, "-i", "x=[[1,1]]", "-i", "n=1")


def test_a_model_by_its_file_its_versions_or_a_cache_of_links():
    shutil.copytree(STORED / "model", "versions/10")
    os.makedirs("versions/9")
    pathlib.Path("versions/9/saved_model.pb").write_bytes(b"old")
    # As the cache of Hugging Face lays it out.
    os.mkdir("blobs")
    for number, file in enumerate(p for p in (STORED / "model").rglob("*") if p.is_file()):
        link = "snapshot" / file.relative_to(STORED / "model")
        link.parent.mkdir(exist_ok=True, parents=True)
        link.symlink_to(os.path.abspath(shutil.copy(file, f"blobs/{number}")))
    os.symlink("versions/10", "latest")
    for path in ("versions", "versions/10/", "versions/10/saved_model.pb", "snapshot", "latest"):
        assert served(path) == [10]
        assert "[10]" in tracefn("run", path, "-i", "x=[[1,1]]", "-i", "n=1")


def zipped(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            archive.writestr(name, "{}")
    return stream.getvalue()


LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
FOREIGN = {
    "empty": b"",
    "a Git LFS pointer": LFS,
    "an ONNX model": b"\x08\x07\x12\x07pytorch\x1a\x032.1\x3a\x00",
    "a TFLite model": b"\x1c\0\0\0TFL3\x14\0\x20\0",
    "an HDF5 file, as Keras": b"\x89HDF\r\n\x1a\n\0\0",
    "a Keras model": zipped("metadata.json", "config.json", "model.weights.h5"),
    "JSON that describes a Keras model": b'{"class_name": "Sequential"}',
    "a PyTorch archive": zipped("model/data.pkl"),
    "a ZIP archive": zipped("model/saved_model.pb"),
    "a safetensors file": b'\x40\0\0\0\0\0\0\0{"w":{"dtype":"F32"',
    "a Python pickle": pickle.dumps({}),
    "compressed with gzip": gzip.compress(GRAPH),
    "a web page": b"<!DOCTYPE html>\n<html>",
}


@pytest.mark.parametrize("words", FOREIGN)
def test_another_format_is_named(words):
    pathlib.Path("thing").write_bytes(FOREIGN[words])
    for read in (tf.load_graph_def, tf.saved_model.load, tf.train.Checkpoint().read):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"thing: it is .*{words}"):
            read("thing")
    assert words in tracefn("inspect", "thing", code=1)


def test_another_file_of_tensorflow_is_named():
    graph = b"\x0a\x07\x0a\x01x\x12\x02Op"
    kinds = {
        b"\x0a\x04\x2a\x021.\x12\x09" + graph: "a MetaGraphDef",
        f"meta_info_def {{}} graph_def {{ {X} }}".encode(): "a MetaGraphDef",
        (STORED / "checkpoints/step-1.index").read_bytes(): "a checkpoint",
        (STORED / "model/saved_model.pb").read_bytes(): "a SavedModel",
    }
    for contents, words in kinds.items():
        pathlib.Path("thing").write_bytes(contents)
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"thing: it is {words}"):
            tf.load_graph_def("thing")
    with pytest.raises(tf.errors.InvalidArgumentError, match="it is a GraphDef"):
        tf.saved_model.load(STORED / "graph.pb")
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"saved_model\.load"):
        tf.load_graph_def(STORED / "model")


def test_a_folder_of_another_kind_is_named():
    os.mkdir("keras")
    pathlib.Path("keras/model.weights.h5").touch()
    with pytest.raises(tf.errors.InvalidArgumentError, match="a Keras model's folder"):
        tf.saved_model.load("keras")


@pytest.mark.parametrize("name", ["variables.index", "variables.data-00000-of-00001"])
def test_variables_that_git_has_not_fetched(name):
    shutil.copytree(STORED / "model", "model", copy_function=shutil.copyfile)
    pathlib.Path("model/variables", name).write_bytes(LFS)
    with pytest.raises(tf.errors.DataLossError, match=f"{name}.* is a Git LFS pointer"):
        tf.saved_model.load("model")
