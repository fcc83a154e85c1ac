"""A custom gradient outlives each way of storing its function. saving_test.py asks TensorFlow."""

import copy
import pickle

import numpy as np
import pytest

import tracefn as tf
from tests.interop import custom_gradients as cases
from tests.interop.agreement import assert_same

VECTOR = tf.TensorSpec([None])


def reloaded(root, folder):
    tf.saved_model.save(root, folder / "model")
    return tf.saved_model.load(folder / "model")


def unpickled(value):
    return pickle.loads(pickle.dumps(value))


def exported(concrete, path):
    tf.export_graph_def(concrete, path)
    loaded = tf.load_graph_def(path)
    return tf.function(lambda x: loaded(x)[0]).get_concrete_function(VECTOR)


def module_of(f):
    root = tf.Module()
    root.f = tf.function(f, input_signature=[VECTOR])
    return root


def stored(root, folder):
    """The function `f`, after each kind of file."""
    concrete = root.f.get_concrete_function()
    return [reloaded(root, folder).f, unpickled(concrete), exported(concrete, folder / "graph.pb")]


def slope(f):
    return cases.derivatives(tf, f, second=False)[1]


@pytest.mark.parametrize("name", cases.NAMES)
def test_saved_models_and_pickles(name, tmp_path):
    root = cases.model(tf, name)
    expected = cases.derivatives(tf, root.f, [root.w])
    loaded = reloaded(root, tmp_path)
    for each in (loaded, reloaded(loaded, tmp_path), reloaded(unpickled(loaded), tmp_path)):
        assert_same(cases.derivatives(tf, each.f, [each.w]), expected)
    concrete, w = unpickled(unpickled((root.f.get_concrete_function(), root.w)))
    assert_same(cases.derivatives(tf, concrete, [w]), expected)
    serve = loaded.signatures["serving_default"]
    assert_same(cases.derivatives(tf, lambda x: serve(x)["output_0"], [loaded.w]), expected)


@pytest.mark.parametrize("name", cases.NAMES)
def test_graph_defs(name, tmp_path):
    f = cases.model(tf, name).f.get_concrete_function()
    again = exported(exported(f, tmp_path / "graph.pb"), tmp_path / "graph.pbtxt")
    assert_same(cases.derivatives(tf, again), cases.derivatives(tf, f))


def test_a_rule_reads_the_variable_of_its_own_copy(tmp_path):
    root = tf.Module()
    root.a = reloaded(cases.model(tf, "variable in call"), tmp_path)
    root.b = copy.deepcopy(root.a)
    root.b.w.assign(-4.0)
    expected = [cases.derivatives(tf, each.f, [each.w]) for each in (root.a, root.b)]
    loaded = reloaded(root, tmp_path)
    for each, wanted in zip((loaded.a, loaded.b), expected, strict=True):
        assert_same(cases.derivatives(tf, each.f, [each.w]), wanted)


def test_a_model_stops_growing_when_it_is_saved_again(tmp_path):
    root, sizes = cases.model(tf, "variable"), []
    for _ in range(6):
        root = reloaded(root, tmp_path)
        sizes.append(len(root.f.concrete_functions[0].graph.get_operations()))
    assert sizes[-1] == sizes[1]


def test_a_rule_may_write_a_variable_unless_it_is_frozen(tmp_path):
    @tf.custom_gradient
    def counted(x):
        def backward(dy):
            root.calls.assign_add(1)
            return 2 * dy

        return x + 1, backward

    root = module_of(counted)
    root.calls = tf.Variable(0, trainable=False)
    loaded = reloaded(root, tmp_path)
    loaded.f(cases.X)
    assert slope(loaded.f).tolist() == [2, 2, 2] and (loaded.calls == 1) and (root.calls == 0)
    frozen = exported(root.f.get_concrete_function(), tmp_path / "graph.pb")
    assert_same([frozen(cases.X)], [cases.X + 1])
    with pytest.raises(tf.errors.UnimplementedError, match="file does not hold it"):
        slope(frozen)


@pytest.mark.parametrize(
    "rule", [lambda dy: tf.numpy_function(np.negative, [dy], tf.float32), lambda dy: 1 / 0]
)
def test_a_rule_that_cannot_be_saved_is_an_error_only_under_a_tape(rule, tmp_path):
    for f in stored(module_of(tf.custom_gradient(lambda x: (x + 1, rule))), tmp_path):
        assert_same([f(cases.X)], [cases.X + 1])
        with pytest.raises(tf.errors.UnimplementedError, match="file does not hold it"):
            slope(f)


def test_a_rule_that_calls_itself(tmp_path):
    @tf.custom_gradient
    def endless(x):
        return tf.exp(x), lambda dy: 2 * dy * endless(x)

    for f in stored(module_of(endless), tmp_path):
        assert_same(cases.derivatives(tf, f), [n * np.exp(cases.X) for n in (1, 2, 4)])


def test_a_file_whose_rule_holds_itself(tmp_path):
    marks = """attr { key: "_gradient_op_type" value { s: "own" } }
               attr { key: "_tracefn_input_roles" value { s: "rt" } }"""
    (tmp_path / "graph.pbtxt").write_text(f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
        node {{ name: "y" op: "IdentityN" input: ["x", "x"] {marks} }}
        library {{
          registered_gradients {{ registered_op_type: "own" gradient_func: "g" }}
          function {{
            signature {{ name: "g" output_arg {{ name: "dx" type: DT_FLOAT }}
              input_arg [{{ name: "dy" type: DT_FLOAT }}, {{ name: "unused" type: DT_FLOAT }}] }}
            node_def {{ name: "n" op: "Neg" input: "dy" }}
            node_def {{ name: "again" op: "IdentityN" input: ["n:y:0", "dy"] {marks} }}
            ret {{ key: "dx" value: "again:output:0" }} }} }}""")
    loaded = tf.load_graph_def(tmp_path / "graph.pbtxt", outputs=["y:0"])
    assert slope(lambda x: loaded(x)[0]).tolist() == [-1, -1, -1]
