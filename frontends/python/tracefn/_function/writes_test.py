"""A traced function changes its arguments as the Python function does."""

import argparse
import collections
import copy
import dataclasses
import pickle
import types

import numpy as np
import pytest

import tracefn as tf
from tracefn._values._testing import Batch, Frames, Mirrored, OwnDict, Scaled

ONE = tf.constant(1)
pytestmark = pytest.mark.filterwarnings("ignore:.*was traced 5 times")


@dataclasses.dataclass
class State:
    n: object


class Plain:
    def __init__(self, n):
        self.n = n


def count_item(state):
    state["n"] = state["n"] + 1
    return state["n"]


def count_first(state):
    state[0] += 1
    return state[0]


def count_attribute(state):
    state.n += 1
    return state.n


def count_scale(state):
    state.scale += 1
    return state.scale


def count_component(state):
    state.first += 1
    return state.first


def count_deep(state):
    return count_item(state[0].n)


def count_deep_in_object(state):
    return count_first(state.n["k"])


COUNTERS = [
    (count_item, lambda n: {"n": n}),
    (count_item, lambda n: collections.OrderedDict(n=n)),
    (count_item, lambda n: collections.UserDict(n=n)),
    (count_item, lambda n: collections.ChainMap({}, {"n": n})),
    (count_item, lambda n: Mirrored(n=n)),
    (count_attribute, lambda n: OwnDict(n=n)),
    (count_first, lambda n: [n]),
    (count_first, lambda n: collections.deque([n])),
    (count_first, lambda n: collections.UserList([n])),
    (count_attribute, State),
    (count_attribute, Plain),
    (count_attribute, lambda n: types.SimpleNamespace(n=n)),
    (count_attribute, lambda n: argparse.Namespace(n=n)),
    (count_scale, lambda n: Batch(0, 0, n)),
    (count_scale, lambda n: Frames(n, 0)),
    (count_component, lambda n: Scaled(n, 0, 0)),
    (count_deep, lambda n: (State({"n": n}),)),
    (count_deep_in_object, lambda n: Plain({"k": [n]})),
]


@pytest.mark.parametrize("wrap", [tf.constant, int])
@pytest.mark.parametrize(("count", "make"), COUNTERS)
def test_a_write_reaches_the_caller(count, make, wrap):
    f, first, second = tf.function(count), make(wrap(0)), make(wrap(0))
    assert [int(f(each)) for each in (first, first, second, first, second)] == [1, 2, 1, 3, 2]
    assert int(count(first)) == 4


def test_one_trace_serves_a_state_of_tensors():
    f, state = tf.function(count_item), {"n": ONE}
    assert [int(f(state)), int(f(state=state)), int(f.get_concrete_function(state)(state))] == [
        2,
        3,
        4,
    ]
    assert f.experimental_get_tracing_count() == 1


def rearrange(table, frames, seen, x):
    frames.append(x)
    table["old"] = table.pop("a")
    table["b"] = table.pop("b")
    table["new"] = {"sum": [frames[0] + x], "label": "text"}
    del table["c"]
    seen.add("x")


def test_items_move_and_stay_the_callers_own():
    f, made = tf.function(rearrange), []
    for _ in range(2):
        inner, array = [ONE], np.int32(7)
        table, frames, seen = (
            {"b": 2, "a": inner, "c": 3},
            collections.deque([ONE, array], 2),
            set(),
        )
        f(table, frames, seen, ONE)
        assert list(table) == ["old", "b", "new"] and table["old"] is inner and seen == {"x"}
        assert frames[0] is array and frames[1] is ONE
        assert table["new"] == {"sum": [8], "label": "text"}
        made.append(table["new"])
    assert made[0] is not made[1] and f.experimental_get_tracing_count() == 1


def test_writes_under_tensor_control_flow():
    inner = tf.function(count_item)

    @tf.function
    def f(state, steps):
        for i in tf.range(steps):
            if i % 2 == 0:
                inner(state)

    state = {"n": ONE}
    f(state, tf.constant(5)), f(state, tf.constant(1))
    assert int(state["n"]) == 5


def test_a_gradient_flows_through_a_write():
    @tf.function
    def square(state):
        state.n = state.n * state.n

    x = tf.constant(3.0)
    for state in (State(x), Plain(x)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            square(state), square(state)
        assert float(tape.gradient(state.n, x)) == 108


def test_a_tensor_array_is_written():
    f, array = tf.function(lambda a, i: a.write(i, i * 2).size()), tf.TensorArray(tf.int32, 2)
    f(array, ONE), f(array, ONE - 1)
    assert array.stack().numpy().tolist() == [0, 2]


@pytest.mark.parametrize("eagerly", [False, True])
@pytest.mark.parametrize("kind", [dict, collections.UserDict])
def test_a_write_passes_a_signature(kind, eagerly):
    f, state = tf.function(count_item, [{"n": tf.TensorSpec([], tf.int32)}]), kind(n=0)
    tf.config.run_functions_eagerly(eagerly)
    try:
        assert [int(f(state)), int(f(state))] == [1, 2]
    finally:
        tf.config.run_functions_eagerly(False)


def test_only_a_call_writes():
    state, thing = {"n": ONE}, Plain(ONE)
    tf.function(count_item).get_concrete_function(state)
    tf.function(count_attribute).get_concrete_function(thing)
    assert state["n"] is ONE and thing.n is ONE


def test_files_hold_the_results_and_pickles_the_writes_too(tmp_path):
    def serve(features):
        features["x"] = features["x"] * 2
        return features.pop("y") + features["x"]

    model = tf.Module()
    model.serve = tf.function(serve, [dict.fromkeys("xy", tf.TensorSpec([], tf.int32))])
    concrete = model.serve.get_concrete_function()
    assert len(concrete.outputs) == 1 and [x.name for x in concrete.inputs][0] == "features_x:0"
    tf.saved_model.save(model, tmp_path)
    assert int(tf.saved_model.load(tmp_path).serve({"x": 1, "y": 5})) == 7
    for clone in (pickle.loads(pickle.dumps(concrete)), copy.deepcopy(concrete)):
        features = {"x": ONE, "y": ONE}
        assert int(clone(features)) == 3 and features == {"x": 2}


def test_what_cannot_be_handed_back_is_refused_before_any_effect():
    calls = tf.Variable(0)

    @tf.function
    def both(a, b):
        calls.assign_add(1)
        return count_item(a) + b["n"]

    state = {"n": ONE}
    with pytest.raises(TypeError, match="`a` and `b` are the same dict"):
        both(state, state)
    assert int(calls) == 0

    @tf.function
    def sometimes(table, x):
        if x > 0:
            table["k"] = x

    with pytest.raises(ValueError, match="changes its argument `table`.*copy"):
        sometimes({}, ONE)


def test_a_list_grows_in_a_tensor_loop():
    @tf.function
    def grow(rows, table, steps):
        table["halves"] = []
        for i in tf.range(steps):
            rows.append(tf.fill([i], i))
            table["halves"].append(0.5)

    for steps in (3, 0):
        rows, table = [], {}
        grow(rows, table, tf.constant(steps))
        assert [row.numpy().tolist() for row in rows] == [[i] * i for i in range(steps)]
        assert repr(table) == repr({"halves": [0.5] * steps})
    with pytest.raises(TypeError, match="grows a list"):
        tf.function(lambda: grow([], {}, ONE))()


@pytest.mark.parametrize("start", [0, tf.constant(0)])
@pytest.mark.parametrize("count", [count_attribute, tf.function(count_attribute)])
def test_an_object_is_written_only_where_a_condition_holds(count, start):
    @tf.function
    def f(thing, holds):
        if holds:
            count(thing)

    thing = Plain(start)
    for holds in (False, True, False, True):
        f(thing, tf.constant(holds))
    assert int(thing.n) == 2


def test_a_write_that_changed_nothing_at_first_is_still_made():
    @tf.function
    def always(thing):
        thing.n = 1

    @tf.function
    def sometimes(thing, holds):
        if holds:
            thing.n = ONE

    thing = Plain(1)
    always(thing)
    thing.n = 2
    always(thing)
    assert thing.n == 1
    for n in (5, 6):
        thing.n = tf.constant(n)
        sometimes(thing, tf.constant(False))
        assert int(thing.n) == n


def test_a_failed_trace_leaves_no_symbolic_tensor():
    @tf.function
    def f(thing):
        thing.n += 1
        raise KeyError

    thing = Plain(ONE)
    with pytest.raises(KeyError):
        f(thing)
    assert thing.n is ONE and not {"__getattribute__", "__setattr__"} & vars(Plain).keys()
