"""What a model of TensorFlow's holds and tracefn lacks stops only the calls that need it."""

import pickle

import pytest

import tracefn as tf
from tests.interop.peer import run_peer

X = tf.constant([1.0, 4.0])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unused_parts")
    run_peer("unused_parts_peer.py", folder)
    return folder


def signature(path):
    return tf.saved_model.load(path).signatures["serving_default"]


def lists(results):
    return {key: value.numpy().tolist() for key, value in results.items()}


@pytest.mark.parametrize("name", ["some_outputs", "graph"])
def test_outputs_need_only_their_own_ops(folder, name):
    whole = signature(folder / name)
    with pytest.raises(tf.errors.UnimplementedError, match="`Fact`"):
        whole(x=X)
    assert lists(whole.with_outputs("scores")(x=X)) == {"scores": [2.0, 8.0]}
    with pytest.raises(ValueError, match="'scores'"):
        whole.with_outputs("score")


@pytest.mark.parametrize(
    "key, lack", [("label", "Fact"), ("branch", "Fact"), ("host", "PyFunc"), ("size", "Queue")]
)
def test_an_output_that_needs_more_says_what(folder, key, lack):
    with pytest.raises(tf.errors.UnimplementedError, match=lack) as error:
        signature(folder / "some_outputs").with_outputs("scores", key)(x=X)
    assert ("Fact" in str(error.value)) == (lack == "Fact")


def test_some_outputs_still_write_variables(folder):
    both = signature(folder / "some_outputs").with_outputs("scores", "calls")
    both.with_outputs("scores")(x=X)
    assert lists(both(x=X)) == {"calls": 2, "scores": [2.0, 8.0]}
    assert lists(pickle.loads(pickle.dumps(both)).with_outputs("calls")(x=X)) == {"calls": 3}


def test_an_op_that_may_write_a_variable_is_not_left_out(folder):
    with pytest.raises(tf.errors.UnimplementedError, match="ResourceCountUpTo"):
        signature(folder / "hidden_write").with_outputs("count")(x=X)


def test_some_outputs_can_be_saved_and_frozen(folder):
    model = tf.saved_model.load(folder / "some_outputs")
    scores = model.signatures["serving_default"].with_outputs("scores")
    with pytest.warns(UserWarning, match="`resource` is not saved"):
        tf.saved_model.save(model, folder / "scores", signatures=scores)
    assert lists(signature(folder / "scores")(x=X)) == {"scores": [2.0, 8.0]}
    tf.export_graph_def(scores, folder / "scores.pb")
    assert tf.load_graph_def(folder / "scores.pb")(X)[0].numpy().tolist() == [2.0, 8.0]


def test_unused_parts_stop_neither_a_load_nor_a_save(folder):
    model = tf.saved_model.load(folder / "unused")
    with pytest.warns(UserWarning, match="is not saved") as warned:
        tf.saved_model.save(model, folder / "again")
    for name in ("traced", "concrete", "callback", "resource", "quantized", "listed/1"):
        assert any(f"`{name}` is not saved" in str(each.message) for each in warned), name
    for each in (model, tf.saved_model.load(folder / "again")):
        assert lists(each.signatures["serving_default"](x=X)) == {"y": [3.0, 12.0]}
        assert each.traced(X, False).numpy().tolist() == [3.0, 12.0]
        assert each.listed[0].numpy() == 1.0
