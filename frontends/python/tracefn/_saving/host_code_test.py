"""Ops that touch files, and datasets, are host code: no file holds them."""

import pickle

import pytest

import tracefn as tf

TEXT = tf.TensorSpec([], tf.string)


def reads(path):
    return tf.cond(path == "", lambda: path, lambda: tf.io.read_file(path))


def writes(path):
    tf.io.write_file(path, "text")
    return path


def iterates(path):
    return next(iter(tf.data.Dataset.from_tensors(path)))


def save_model(function, path):
    tf.saved_model.save(tf.Module(), path, function)


@pytest.mark.parametrize("export", [tf.export_graph_def, save_model, lambda f, _: pickle.dumps(f)])
@pytest.mark.parametrize(
    "function, message",
    [
        (reads, r"`ReadFile` \(\S*host_code_test.py:\d+, in a branch in `reads`"),
        (writes, r"`WriteFile` \(\S*host_code_test.py:\d+, in `writes`"),
        (iterates, "it uses a dataset"),
    ],
)
def test_each_export_refuses_them_with_their_place(tmp_path, export, function, message):
    with pytest.raises((tf.errors.FailedPreconditionError, pickle.PicklingError), match=message):
        export(tf.function(function).get_concrete_function(TEXT), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_import_refuses_them(tmp_path):
    (tmp_path / "g.pbtxt").write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
        node { name: "read" op: "ReadFile" input: "x" }
        node { name: "write" op: "WriteFile" input: "x" input: "x" }
        node { name: "y" op: "Identity" input: "x" input: "^write" }
    """)
    for output, op in [("read", "ReadFile"), ("y", "WriteFile")]:
        with pytest.raises(tf.errors.UnimplementedError, match=f"`{op}`, host code"):
            tf.load_graph_def(tmp_path / "g.pbtxt", outputs=[output])
