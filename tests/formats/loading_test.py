"""What odd but valid files load as, and how a loaded function tells of its errors."""

import copy
import inspect
import pathlib
import pickle
import re

import numpy as np
import pytest

import tracefn as tf
from tests.formats.text_graphs import X, const, node


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_constant(text):
    pathlib.Path("graph.pbtxt").write_text(text)
    return tf.load_graph_def("graph.pbtxt", outputs=["c"])


def load_model(graph, rest):
    pathlib.Path("saved_model.pbtxt").write_text(
        f"meta_graphs {{ graph_def {{ {graph} }} {rest} }}"
    )
    return tf.saved_model.load(".")


def signature(inputs, outputs):
    ports = [
        f"{side} {{ key: '{key}' value {{ name: '{name}' dtype: DT_FLOAT }} }}"
        for side, names in (("inputs", inputs), ("outputs", outputs))
        for key, name in names.items()
    ]
    return f"signature_def {{ key: 'serve' value {{ {' '.join(ports)} }} }}"


# The values are TensorFlow's.
@pytest.mark.parametrize(
    ("dtype", "sizes", "values", "expected"),
    [
        ("FLOAT", [2], "float_val: [1, 2, 3]", [1, 2]),
        ("FLOAT", [], "float_val: [1, 2, 3]", 1),
        ("HALF", [1], "half_val: [15360, 2]", [1]),
        ("STRING", [1], "string_val: ['a', 'b']", [b"a"]),
        ("FLOAT", [2], "int_val: [1, 2]", [0, 0]),
        ("DOUBLE", [2], "float_val: 1 double_val: 3", [3, 3]),
        ("FLOAT", [0], "tensor_content: 'abcd'", []),
        ("STRING", [0], r"tensor_content: '\001ab'", []),
        ("INT8", [2], "int_val: [300, -200]", [44, 56]),
    ],
)
def test_a_constant_is_read_as_tensorflow_reads_it(dtype, sizes, values, expected):
    [value] = load_constant(const("c", dtype, sizes, values))()
    assert np.asarray(value.numpy()).tolist() == expected


@pytest.mark.parametrize("sizes", [[], [2]])
def test_a_constant_has_its_sizes_even_if_its_rank_is_marked_unknown(sizes):
    text = const("c", "FLOAT", sizes, "float_val: 2")
    [value] = load_constant(text.replace("tensor_shape {", "tensor_shape { unknown_rank: true"))()
    assert value.shape == sizes and np.all(value == 2)


def test_the_elements_of_another_dtype_do_not_hide_a_large_constant():
    pathlib.Path("graph").write_text(const("c", "DOUBLE", [4], "bool_val: [1, 1, 1, 1]"))
    with pytest.raises(tf.errors.ResourceExhaustedError, match="max_expanded_bytes"):
        tf.load_graph_def("graph", outputs=["c"], limits={"max_expanded_bytes": 31})


def test_a_model_in_chunks_is_named():
    pathlib.Path("graph.cpb").write_bytes(bytes.fromhex("83af70d10d884a3f") + bytes(56))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"in chunks \(\.cpb\)"):
        tf.load_graph_def("graph.cpb")
    with pytest.raises(tf.errors.UnimplementedError, match=r"in chunks \(\.cpb\)"):
        tf.saved_model.load("graph.cpb")


@pytest.mark.parametrize(
    "asset",
    [
        "[type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: 'p:0' } filename: 'a' }",
        r"type_url: 'type.googleapis.com/tensorflow.AssetFileDef' value: '\n\005\n\003p:0\022\001a'",
    ],
)
@pytest.mark.parametrize("other", ["", "value { [example.com/Unknown] { size: 1 part { x: 2 } } }"])
def test_a_text_model_keeps_its_assets(asset, other, tmp_path):
    loaded = load_model(
        const("p", "STRING"),
        f"collection_def {{ key: 'other' value {{ any_list {{ {other} }} }} }}"
        f"collection_def {{ key: 'saved_model_assets' value {{ any_list {{ value {{ {asset} }} }} }} }}",
    )
    [path] = [each.asset_path.numpy().decode() for each in loaded.asset_paths]
    assert pathlib.Path(path) == tmp_path / "assets/a"


def test_several_keys_for_one_tensor_must_agree():
    graph = X + node("z", "Placeholder", dtype="type: DT_FLOAT") + node("y", "Sub", "x", "z")
    inputs = {"a": "x:0", "b": "z:0", "c": "x"}
    serve = load_model(graph, signature(inputs, {"y": "y:0", "same": "y"})).signatures["serve"]
    result = serve(a=[3.0, np.nan], b=1.0, c=[3.0, np.nan])
    np.testing.assert_array_equal([result["y"], result["same"]], [[2, np.nan]] * 2)
    for c in ([3.0, 4.0], [3.0], 3.0, [[3.0, 3.0]], [3.0] * 3):
        with pytest.raises(tf.errors.InvalidArgumentError, match="`a` and `c` are both the tensor"):
            serve(a=[3.0, 3.0], b=1.0, c=c)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_tensorflow_1_model_prunes_to_its_own_variables(clone):
    scalar = {"dtype": "type: DT_FLOAT", "shape": "shape {}"}
    graph = X + node("v", "VariableV2", **scalar) + node("w", "VariableV2", **scalar)
    graph += node("y", "Sub", "x", "w", T="type: DT_FLOAT") + node("set", "Assign", "w", "x")
    original = load_model(graph, "")
    for variable, value in zip(original.variables, (1.0, 2.0), strict=True):
        variable.assign(value)
    other = clone(clone(original))
    assert other.prune("x:0", "y:0")(10.0) == 8
    other.prune("x:0", "set")(5.0)
    assert [float(each) for each in (*original.variables, *other.variables)] == [1, 2, 1, 5]
    assert other.prune("x:0", "y:0")(10.0) == 5 and original.prune("x:0", "y:0")(10.0) == 8


def test_an_error_names_the_signature_and_the_line_of_each_call():
    root = tf.Module()
    root.pick = tf.function(lambda i: tf.gather([1.0, 2.0], i), [tf.TensorSpec([], tf.int32)])
    tf.saved_model.save(root, "model", signatures={"choose": root.pick})
    tf.export_graph_def(root.pick.get_concrete_function(), "graph.pb")
    loaded = tf.saved_model.load("model")
    choose = loaded.signatures["choose"]
    for name, f in [
        ("choose", choose),
        ("choose", pickle.loads(pickle.dumps(choose))),
        ("choose", tf.function(lambda i: choose(i))),
        ("_lambda_", loaded.pick),
        ("graph", tf.load_graph_def("graph.pb")),
    ]:
        f(tf.constant(1))
        line = inspect.currentframe().f_lineno + 2
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            f(tf.constant(2))
        assert f"loading_test.py:{line}: in the loaded `{name}`: Gather" in str(caught.value)
    with pytest.raises(TypeError, match="choose") as caught:
        choose(i=tf.constant([1.5]))
    assert "signature_wrapper" not in str(caught.value)


def test_a_function_is_named_after_its_content():
    def names(factor):
        inner = tf.function(lambda x: x * factor)
        outer = tf.function(lambda x: tf.cond(x > 0, lambda: inner(x), lambda: x))
        tf.export_graph_def(outer.get_concrete_function(tf.TensorSpec([])), "graph.pbtxt")
        text = pathlib.Path("graph.pbtxt").read_text()
        return set(re.findall(r'signature {\s+name: "(\w+)"', text))

    assert names(2) == names(2) and len(names(2)) == 3
    assert len(names(2) & names(3)) == 1  # The branch that gives `x`.


def test_a_pickle_keeps_device_scopes():
    def f(x):
        with tf.device("/device:REFERENCE:0"):
            y = tf.cond(x > 0, lambda: tf.sin(x), lambda: x)
        return tf.exp(y)

    data = pickle.dumps(tf.function(f).get_concrete_function(tf.TensorSpec([])))
    for bytes_, kept in ((data, True), (data.replace(b"REFERENCE", b"ELSEWHERE"), False)):
        again = pickle.loads(bytes_)
        devices = {op.type: op.device for op in again.graph.get_operations()}
        assert ("REFERENCE" in devices["If"]) == kept and devices["Exp"] == ""
        assert float(again(0.0)) == 1
