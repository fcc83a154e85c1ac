import copy
import dataclasses
import pickle

import pytest

import tracefn as tf


def test_reads_are_snapshots():
    v = tf.Variable([1.0, 2.0])
    before = v.read_value()
    v.assign_add([1, 1]).assign_sub([0, 5])
    assert before.numpy().tolist() == [1, 2] and v.numpy().tolist() == [2, -2]


def test_a_refused_assignment_keeps_the_value():
    v = tf.Variable([1, 2])
    for wrong in ([1, 2, 3], [1.5, 2], tf.ones([2])):
        with pytest.raises((TypeError, ValueError)):
            v.assign(wrong)
    with pytest.raises(RuntimeError, match="assign_add"):
        v += 1
    assert v.numpy().tolist() == [1, 2]


def test_an_open_shape():
    v = tf.Variable([1], shape=[None])
    grow = tf.function(lambda: v.assign(tf.concat([v, v], 0)))
    assert [grow().shape[0] for _ in range(2)] == [2, 4] and v.shape == [None]


def test_parts_can_be_assigned():
    v = tf.Variable([[0, 0, 0], [0, 0, 0]])
    v[:, 1].assign([1, 2])
    tf.function(lambda i: v[i, ::2].assign(7))(tf.constant(1))
    v.scatter_nd_add([[0, 0]], [5]).scatter_nd_update([[0, 2]], [9])
    assert v.numpy().tolist() == [[5, 1, 9], [7, 2, 7]]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))])
def test_a_copy_is_independent(clone):
    v = tf.Variable(1.0, trainable=False, name="rate")
    other = clone(v)
    other.assign(2)
    assert (float(v), float(other), other.name, other.trainable) == (1, 2, "rate:0", False)


def test_created_on_the_first_call_from_the_arguments():
    state = []

    @tf.function
    def accumulate(x):
        if not state:
            state.append(tf.Variable(x * 10))
        return state[0].assign_add(x)

    assert [int(accumulate(tf.constant(n))) for n in (1, 2)] == [11, 13]


def test_a_later_creation_gives_the_line():
    with pytest.raises(ValueError, match=r"variable_test\.py:\d+.*Variable"):
        tf.function(lambda: tf.Variable(1))()


def test_init_scope_runs_once_and_at_once():
    count = tf.Variable(0)

    @tf.function
    def f():
        with tf.init_scope():
            assert tf.executing_eagerly()
            count.assign_add(1)
        assert tf.inside_function()
        return count + 0

    assert [int(f()), int(f())] == [1, 1]


def test_a_scope_left_open_ends_with_its_trace():
    def suspended():
        with tf.device("/device:REFERENCE:0"):
            yield

    generator = suspended()
    tf.function(lambda: next(generator), autograph=False)()
    generator.close()
    graph = tf.function(lambda x: -x).get_concrete_function(tf.TensorSpec([])).graph
    assert [op.device for op in graph.get_operations()] == ["", ""]


class DenseLayer(tf.Module):
    def __init__(self):
        super().__init__()
        with self.name_scope:
            self.w = tf.Variable(1.0, name="w")
        self.steps = tf.Variable(0, trainable=False, name="steps")


def test_a_module_finds_each_member_once():
    model = tf.Module(name="model")
    layer = DenseLayer()
    model.layers = [layer, {"again": layer, "parent": model}]
    model.layers.append(model.layers)
    model.z = tf.Variable(0.0, name="z")
    assert [v.name for v in model.variables] == ["z:0", "steps:0", "dense_layer/w:0"]
    assert [v.name for v in model.trainable_variables] == ["z:0", "dense_layer/w:0"]
    assert model.submodules == (layer,)


def test_a_module_that_is_a_dataclass_keeps_its_identity():
    @dataclasses.dataclass
    class Lazy(tf.Module):
        v: object = None

    def build(module):
        module.v = tf.Variable(3) if module.v is None else module.v

    module = Lazy()
    tf.function(build)(module)
    assert int(module.v) == 3
