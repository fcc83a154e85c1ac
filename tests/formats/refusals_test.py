"""What a file cannot make tracefn do."""

import os
import pathlib
import shutil

import pytest

import tracefn as tf
from tests.formats.text_graphs import X, const, func, function, inner, library, node

STORED = pathlib.Path("tests/formats/0.1").absolute()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, **names):
    pathlib.Path("model").write_text(text)
    return tf.load_graph_def("model", **names)


REACHING_OPS = [
    *["PyFunc", "PyFuncStateless", "EagerPyFunc", "ReadFile", "WriteFile", "MatchingFiles"],
    *["SaveV2", "RestoreV2", "ImmutableConst", "InitializeTableFromTextFileV2", "TFRecordDataset"],
    *["DebugIdentity", "CreateSummaryFileWriter", "Rpc", "_Send", "RemoteCall", "Abort", "PrintV2"],
]


@pytest.mark.parametrize("op", REACHING_OPS)
def test_an_op_that_reaches_out_is_refused_wherever_it_is(op):
    def nodes(field):
        attrs = {"output_stream": "s: 'file://log'"} if op == "PrintV2" else {}
        text = const("path", "STRING", values="string_val: 'log'", field=field)
        if op != "InitializeTableFromTextFileV2":
            return text + node("out", op, "path", field=field, **attrs)
        types = {"key_dtype": "type: DT_STRING", "value_dtype": "type: DT_INT64"}
        text += node("t", "HashTableV2", field=field, **types)
        inputs = ("t", "path") if field == "node" else ("t:table_handle:0", "path:output:0")
        return text + node("out", op, *inputs, field=field, key_index="i: -2", value_index="i: -1")

    in_branch = X + node("y", "If", "x", "x", then_branch=func("f"), else_branch=func("f"))
    in_branch += library(function("f", nodes("node_def") + inner("n", "Neg", "x", "^out"), "n:y:0"))
    for text in (X + nodes("node") + node("y", "Neg", "x", "^out"), in_branch):
        with pytest.raises(tf.errors.UnimplementedError, match=rf"`{op}`.*node `out`"):
            load(text, outputs=["y"])

    # Loading runs an init op, without what it cannot or may not run.
    init = "collection_def { key: 'legacy_init_op' value { node_list { value: 'out' } } }"
    os.mkdir("saved")
    text = f"meta_graphs {{ graph_def {{ {nodes('node')} }} {init} }}"
    pathlib.Path("saved/saved_model.pbtxt").write_text(text)
    with pytest.raises(tf.errors.UnimplementedError, match=op):
        tf.saved_model.load("saved").prune([], "out")
    assert sorted(os.listdir()) == ["model", "saved"]


@pytest.mark.parametrize(
    "part", ["assets/words.txt", "assets", "variables/variables.data-00000-of-00001", "variables"]
)
def test_a_link_may_not_leave_the_folder(part):
    shutil.copytree(STORED / "model", "model")
    os.rename(f"model/{part}", "model/inside")
    os.symlink(os.path.abspath("model/inside"), f"model/{part}")
    tf.saved_model.load("model")
    os.rename("model/inside", "outside")
    os.symlink("../outside", "model/inside")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"leaves the model's folder.*outside"):
        tf.saved_model.load("model")


def test_a_device_or_an_idle_pipe_is_refused():
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"/dev/zero.*a device"):
        tf.load_graph_def("/dev/zero")
    os.mkfifo("pipe")
    with pytest.raises(tf.errors.FailedPreconditionError, match="a pipe"):
        tf.saved_model.load("pipe")
    with pytest.raises(tf.errors.FailedPreconditionError, match="nothing has written"):
        tf.load_graph_def("pipe")


def test_a_gradient_that_the_library_replaces_is_not_guessed():
    square = function("f", inner("n", "Square", "x"), "n:y:0")
    own = "gradient { function_name: 'f' gradient_func: 'g' }"
    loaded = load(X + node("y", "f", "x") + library(square, own))
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        [y] = loaded(x)
    assert y.numpy() == 9
    with pytest.raises(tf.errors.UnimplementedError, match="custom gradient of node `y`"):
        tape.gradient(y, x)


V = [1.0, 2.0, 3.0]
CHECKED = {
    "gather": (lambda i: tf.gather(V, i), 2, [3, -1, 2**31 - 1]),
    "gather_nd": (lambda i: tf.gather_nd([V], [[0, i]]), 2, [3, -1]),
    "scatter_nd": (lambda i: tf.scatter_nd([[i]], [1.0], [3]), 2, [3, -1]),
    "update": (lambda i: tf.tensor_scatter_nd_update(V, [[i]], [1.0]), 2, [3, -(2**31)]),
    "slice": (lambda i: tf.slice(V, [i], [2]), 1, [2, -1, 2**31 - 1]),
    "slice size": (lambda i: tf.slice(V, [1], [i]), 2, [3, -2, 2**31 - 1]),
    "index": (lambda i: tf.constant(V)[i], -3, [3, -4]),
    "list": (lambda i: tf.TensorArray(tf.float32, 3).unstack(V).read(i), 2, [3, -1]),
    "floordiv": (lambda i: 7 // i, 1, [0]),
    "mod": (lambda i: tf.cast(7, tf.uint8) % tf.cast(i, tf.uint8), 1, [0]),
    "floordiv of many": (lambda i: tf.range(99) // i, -1, [0]),
}


@pytest.mark.parametrize("device", ["/CPU:0", "/device:REFERENCE:0"])
@pytest.mark.parametrize("name", CHECKED)
def test_indices_and_divisors_are_checked(name, device):
    formula, good, bad = CHECKED[name]
    concrete = tf.function(formula).get_concrete_function(tf.TensorSpec([], tf.int32))
    tf.export_graph_def(concrete, "model")
    loaded = tf.load_graph_def("model")
    with tf.device(device):
        assert loaded(good)[0].numpy().tolist() == formula(tf.constant(good)).numpy().tolist()
        for value in bad:
            with pytest.raises(tf.errors.InvalidArgumentError, match=r"\w+ `\w+`"):
                loaded(value)[0].numpy()
