import numpy as np
import pytest

import tracefn as tf


def concrete():
    weight = tf.Variable(2.0)
    f = tf.function(lambda x, y: (tf.multiply(x, weight, name="scaled") + y, -y))
    return f.get_concrete_function(tf.TensorSpec([None]), tf.TensorSpec([], name="offset"))


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt"])
def test_round_trip(tmp_path, name):
    tf.export_graph_def(concrete(), tmp_path / name)
    loaded = tf.load_graph_def(tmp_path / name)
    for x in ([1, 2], np.array([1.0, 2.0]), tf.constant([1.0, 2.0])):
        assert [t.numpy().tolist() for t in loaded(x, tf.constant(1.0))] == [[3, 5], -1]
    part = tf.load_graph_def(tmp_path / name, ["offset:0", "scaled:0"], ["Identity:0"])
    assert tf.function(lambda x: part(1.0, x)[0])(tf.ones([1])).numpy().tolist() == [2]
    with pytest.raises(TypeError, match="must fit"):
        loaded([[1]], 1)


def test_as_graph_def():
    graph_def = concrete().graph.as_graph_def()
    assert 'op: "Mul"' in str(graph_def) and b"scaled" in graph_def.SerializeToString()


def test_a_callback_is_refused(tmp_path):
    f = tf.function(lambda: tf.py_function(print, [], [], name="culprit")).get_concrete_function()
    for export in (f.graph.as_graph_def, lambda: tf.export_graph_def(f, tmp_path / "graph.pb")):
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"culprit.*graph_def_test\.py"):
            export()
    assert not list(tmp_path.iterdir())


def test_bad_arguments(tmp_path):
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        tf.load_graph_def(tmp_path / "absent.pb")
    with pytest.raises(TypeError, match="list of names"):
        tf.load_graph_def(tmp_path / "graph.pb", "x:0")
    with pytest.raises(TypeError, match="get_concrete_function"):
        tf.export_graph_def(tf.function(abs), tmp_path / "graph.pb")
    with pytest.raises(ValueError, match="null"):
        tf.export_graph_def(concrete(), f"{tmp_path}/a\0b")
