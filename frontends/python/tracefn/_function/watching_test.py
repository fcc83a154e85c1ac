"""Models that are arguments build their variables, and keep their outputs, as in eager code."""

import collections.abc
import types

import numpy as np
import pytest

import tracefn as tf

pytestmark = pytest.mark.filterwarnings("ignore:.*was traced 5 times")


class Model:
    def __init__(self):
        self.outputs, self.by_name, self.calls, self.w = [], {"n": 0}, 0, None
        self.array = np.zeros(2, np.int32)

    def state(self):
        parts = self.outputs, self.by_name, self.calls, self.array
        return tf.nest.map_structure(lambda x: np.asarray(x).tolist(), parts)


def compare(function, between=lambda model: None):
    """Returns how often it was traced."""
    traced, ours, theirs = tf.function(function), Model(), Model()
    for value in (2, 0, 3, -1, 1):
        assert int(traced(ours, tf.constant(value))) == int(function(theirs, tf.constant(value)))
        assert ours.state() == theirs.state()
        between(ours), between(theirs)
    return traced.experimental_get_tracing_count()


def appends(model, x):
    model.outputs.append(x * 2)
    return model.outputs[-1]


def refills(model, x):
    model.outputs.clear()
    for i in tf.range(abs(x)):
        model.outputs.append(i)
    return len(model.outputs)


def names(model, x):
    model.by_name["n"] = x * 2
    model.by_name["m"] = x + 1
    return model.by_name["n"]


@pytest.mark.parametrize("function", [appends, refills, names])
def test_storing_outputs_costs_no_trace(function):
    assert compare(function, lambda model: model.outputs.append(7)) == 1


def appends_and_sums(model, x):
    model.outputs.append(x)
    return sum(model.outputs)


def stores_the_same(model, x):
    model.by_name["n"] = 0
    return x


def reads_another_item(model, x):
    model.by_name["m"] = x
    return model.by_name["n"]


def changes_on_a_path(model, x):
    if x > 0:
        model.outputs.append(x)
        model.by_name["n"] = 1
    return x


def calls_another(model, x, inner=tf.function(appends)):  # noqa: B008
    return inner(model, inner(model, x))


def writes_an_array(model, x):
    model.array += 1
    return x


def builds_and_counts(model, x):
    if model.w is None:
        model.w = tf.Variable(2)
    model.calls += 1
    model.outputs.append(model.calls)
    return x * model.w * model.calls


@pytest.mark.parametrize(
    "function",
    [
        appends_and_sums,
        stores_the_same,
        reads_another_item,
        changes_on_a_path,
        calls_another,
        writes_an_array,
        builds_and_counts,
    ],
)
def test_each_call_leaves_the_eager_state(function):
    def between(model):
        model.by_name["n"] += 5
        model.array[:] = 0

    compare(function, between)


def test_an_object_that_is_not_watched_keeps_the_methods_of_its_other_bases():
    class Doubling:
        def __setattr__(self, name, value):
            super().__setattr__(name, 2 * value)

    class Both(Model, Doubling):
        def __init__(self):
            self.calls = 1

    assert tf.function(lambda model: model.calls + Both().calls)(Model()) == 2
    assert not {"__getattribute__", "__setattr__"} & vars(Model).keys()


def test_a_counter_may_say_when_to_build():
    def f(model, x):
        if model.calls == 0:
            model.w = tf.Variable(2)
        model.calls += 1
        return x * model.w

    assert tf.function(f)(Model(), tf.constant(3)) == 6


def test_a_default_item_may_be_an_object_with_variables():
    class Count:
        def __init__(self):
            self.n = tf.Variable(0)

    counts, step = collections.defaultdict(Count), tf.function(lambda c: c["a"].n.assign_add(1))
    assert [step(counts), step(counts)] == [1, 2]


def test_a_sequence_that_computes_with_numpy_keeps_its_arrays():
    class Windows(collections.abc.Sequence):
        def __init__(self, data):
            self.data = data

        def __len__(self):
            return 2

        def __getitem__(self, index):
            return self.data[range(2)[index] :][:2] * 1

    first = tf.function(lambda windows: windows[1].astype(np.float32))
    windows = Windows(np.arange(3))
    assert first(windows).numpy().tolist() == [1, 2]
    windows.data[1] = 7
    assert first(windows).numpy().tolist() == [7, 2]
    second = tf.function(lambda windows: windows[1])
    second(windows)
    for start in (3, 5):
        assert second(Windows(tf.range(start, start + 3)))[0] == start + 1
    assert second.experimental_get_tracing_count() == 2


def build_item(state):
    if "w" not in state:
        state["w"] = tf.Variable(1)
    return state["w"] * 2


def build_attribute(state):
    if not state.built:
        state.w, state.built = tf.Variable(1), True
    return state.w * 2


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (build_item, dict),
        (build_item, collections.UserDict),
        (build_attribute, lambda: types.SimpleNamespace(built=False)),
    ],
)
def test_variables_are_built_and_restored_in_a_nest(function, make, tmp_path):
    saved, restored = make(), make()
    assert tf.function(function)(saved) == 2
    (saved.w if function is build_attribute else saved["w"]).assign(5)
    path = tf.train.Checkpoint(state=saved).save(str(tmp_path / "ckpt"))
    status = tf.train.Checkpoint(state=restored).restore(path)
    traced = tf.function(function)
    assert [traced(restored), traced(restored)] == [10, 10]
    status.assert_consumed()
