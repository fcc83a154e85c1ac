"""A call gives what the Python function would, whatever its arguments are and however they change."""

import argparse
import collections
import copy
import dataclasses
import functools
import gc
import operator
import pickle
import random
import threading
import types
import weakref

import numpy as np
import pytest

import tracefn as tf
from tracefn._function.function_test import python_calls
from tracefn._values._testing import CONTAINERS, Batch, Frames, Mirrored, Row, Scaled, Table

ONE, TWO = tf.constant(1.0), tf.constant(2.0)
pytestmark = pytest.mark.filterwarnings("ignore:.*was traced 5 times")
containers = pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)


def numbers(nest):
    return [float(leaf) for leaf in tf.nest.flatten(nest)]


def doubled(nest):
    return tf.nest.map_structure(lambda x: x * 2, nest)


@containers
def test_any_container_is_an_argument_and_a_result(make):
    f = tf.function(doubled)
    for a in (1.0, 5.0):
        given = make(tf.constant(a), TWO)
        result = f(given)
        assert numbers(result) == [2 * a, 4] and type(result) is type(doubled(given))
        assert getattr(result, "scale", 5) == 5 and type(getattr(result, "scale", 5)) is int
    assert f.experimental_get_tracing_count() == 1
    assert "_call_slowly" not in python_calls(lambda: f(given))
    concrete = f.get_concrete_function(make(tf.TensorSpec([]), tf.TensorSpec([])))
    assert numbers(concrete(make(3, 4))) == [6, 8]


@pytest.mark.parametrize("name", ["deque", "UserDict", "list subclass", "__tf_flatten__"])
def test_a_concrete_function_of_containers_is_pickled(name):
    make = CONTAINERS[name]
    concrete = tf.function(doubled).get_concrete_function(make(ONE, ONE))
    assert numbers(pickle.loads(pickle.dumps(concrete))(make(ONE, TWO))) == [2, 4]


@pytest.mark.parametrize(
    "make",
    [
        lambda s: Batch(ONE, ONE, s),
        lambda s: Row(ONE, ONE, s),
        lambda s: Table(s, a=ONE),
        lambda s: Frames(s, ONE),
        lambda s: Scaled(ONE, ONE, s),
        lambda s: types.SimpleNamespace(scale=s),
    ],
)
def test_the_attributes_of_a_container_count(make):
    f = tf.function(lambda nest: ONE * nest.scale)
    scales = [2.0, 3.0, tf.constant(4.0), tf.constant(5.0), np.float32(6), np.float32(7), 2.0]
    assert [float(f(make(scale))) for scale in scales] == numbers(scales)


def test_the_facts_of_a_container_count():
    longest = tf.function(lambda frames: frames.maxlen)
    assert [int(longest(collections.deque([ONE], n))) for n in (1, 2)] == [1, 2]
    missing = tf.function(lambda table: str(table["k"]))
    assert [missing(collections.defaultdict(kind)) for kind in (int, float)] == ["0", "0.0"]
    hidden = tf.function(lambda chain: chain.parents["k"])
    assert numbers([hidden(collections.ChainMap({"k": 0}, {"k": x})) for x in (ONE, TWO)]) == [1, 2]


def test_keys_are_a_set_and_items_are_pairs():
    f = tf.function(lambda keys, items: sum(x for key, x in items if key in keys & {"a", "b"}))
    table = {"a": ONE, "c": TWO}
    keys, items = table.keys(), table.items()
    assert float(f(keys, items)) == 1
    table["b"] = TWO
    assert float(f(keys, items)) == 3


def test_stand_ins_never_reach_a_constructor():
    class Strict(Scaled):
        def __init__(self, first, second, scale):
            super().__init__(tf.identity(first), tf.identity(second), scale)

    f = tf.function(doubled)
    assert numbers(f(Strict(1.0, 2.0, 0))) == numbers(f(Strict(1.0, 2.0, 0))) == [2, 4]
    assert "Strict" in f.pretty_printed_concrete_signatures()


@pytest.mark.parametrize("transforms", [False, True])
def test_stand_ins_never_reach_the_methods_of_a_container(transforms):
    class Lookup(collections.UserDict):
        def __getitem__(self, key):
            value = self.data[self.normal(key)]
            return value * 2 if transforms else value

    f = tf.function(lambda table: (table["A"], table))
    for x in (1.0, 3.0):
        table = Lookup(a=tf.constant(x))
        table.normal = lower
        value, result = f(table)
        assert float(value) == float(result["A"]) == x * (1 + transforms)
    assert f.experimental_get_tracing_count() == 1


def lower(text):
    return text.lower()


def test_an_array_in_a_namespace_stays_one():
    f = tf.function(lambda x, settings: (x - settings.mean) * settings.mean.max())
    settings = types.SimpleNamespace(mean=np.array([1.0, 2.0]))
    assert f(tf.ones([2]), settings).numpy().tolist() == [0, -2]
    settings.mean[0] = 3
    assert f(tf.ones([2]), settings).numpy().tolist() == [-6, -3]


class Plain:
    rate = 1.0

    def scale(self, x):
        return x * self.rate

    @property
    def twice(self):
        return 2 * self.rate


class Slotted:
    __slots__ = ("rate", "step")


class Forwarding:
    def __init__(self):
        vars(self)["table"] = {}

    def __getattr__(self, name):
        return self.table[name]

    def __setattr__(self, name, value):
        self.table[name] = value


@pytest.mark.parametrize(
    "kind", [Plain, Slotted, Forwarding, argparse.Namespace, tf.Module, types.SimpleNamespace]
)
@pytest.mark.parametrize("autograph", [True, False])
def test_a_changed_attribute_is_seen(kind, autograph):
    f, thing = tf.function(lambda t: ONE * t.rate, autograph=autograph), kind()
    rates = [2.0, 3.0, 2.0, tf.constant(4.0), tf.constant(5.0), np.float32(6), tf.Variable(7.0)]
    for rate in rates:
        thing.rate = rate
        assert numbers([f(thing), f(thing)]) == [float(rate)] * 2
    assert "__getattribute__" not in vars(kind) or kind is types.SimpleNamespace


@pytest.mark.parametrize(
    "read",
    [
        lambda t: t.scale(1.0),
        lambda t: t.twice / 2,
        lambda t: vars(t).get("rate", 1.0),
        lambda t: getattr(t, "".join("rate")),
        operator.attrgetter("rate"),
        lambda t: copy.copy(t).rate,
        tf.function(lambda t: t.rate),
    ],
)
def test_an_attribute_is_seen_however_it_is_read(read):
    f, thing = tf.function(lambda t: read(t)), Plain()
    read(thing)
    assert float(f(thing)) == 1
    for thing.rate in (2.0, 3.0):
        assert float(f(thing)) == thing.rate


def test_changes_are_seen_at_any_depth():
    f = tf.function(lambda given, scale: scale(sum(x.rate for x in given["top"].layers)))
    top, other = Plain(), Plain()
    top.layers, top.table = [Plain()], np.ones(1)
    results = []
    for change in (
        lambda: None,
        lambda: top.layers.append(Plain()),
        lambda: setattr(top.layers[0], "rate", 5.0),
        lambda: setattr(other, "rate", 10.0),
        lambda: top.layers.pop(0),
    ):
        change()
        results.append(f({"top": top}, other.scale))
    assert numbers(results) == [1, 2, 6, 60, 10]


def test_only_what_is_read_costs_a_trace():
    @tf.function
    def f(model, x):
        model.seen = x
        return x * model.rate + model.seen if model.training else x

    model = Plain()
    for model.step in range(12):
        model.training = model.step % 2 == 0
        assert float(f(model, TWO)) == (4 if model.training else 2)
    assert f.experimental_get_tracing_count() == 2


def test_a_cached_call_with_a_model_runs_no_python():
    model = tf.Module()
    model.layers, model.w = [Plain(), Plain()], tf.Variable(2.0)
    f = tf.function(lambda m, x: m.w * m.layers[0].scale(m.layers[1].scale(x)))
    f(model, ONE), f(model, ONE)
    assert not python_calls(lambda: f(model, ONE))


def test_an_argument_may_build_itself():
    class Lazy(tf.Module):
        w = None

        def __call__(self, x):
            if self.w is None:
                self.w = tf.Variable(3.0)
            return self.w * x

    f, model = tf.function(lambda m, x: m(x)), Lazy()
    assert numbers([f(model, ONE), f(model, TWO)]) == [3, 6]
    assert f.experimental_get_tracing_count() == 2


def test_watching_keeps_nothing_alive_and_bounds_its_traces():
    f, thing = tf.function(lambda t: t.child.parent.rate), Plain()
    thing.child = Plain()
    thing.child.parent = thing
    for thing.rate in range(100):
        assert int(f(thing)) == thing.rate
    assert len(f._traces_to_save()) == 64
    reference = weakref.ref(thing)
    del thing
    gc.collect()
    assert reference() is None and not f._traces_to_save() and not f._reads


def test_reads_of_other_threads_do_not_count():
    thing = Plain()

    @tf.function
    def f(t):
        thread = threading.Thread(target=lambda: t.step)
        thread.start(), thread.join()

    for thing.step in range(2):
        f(thing)
    assert f.experimental_get_tracing_count() == 1


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (lambda: (n for n in range(9)), next),
        (lambda: iter(range(9)), next),
        (lambda: np.random.default_rng(0), lambda r: int(r.integers(999))),
        (lambda: random.Random(0), lambda r: r.randrange(999)),
    ],
)
def test_each_call_draws_from_a_generator(make, draw):
    f, ours, theirs = tf.function(lambda source: draw(source)), make(), make()
    with pytest.warns(UserWarning, match="it draws from a"):
        assert [int(f(ours)) for _ in range(6)] == [draw(theirs) for _ in range(6)]


def test_a_generator_that_only_a_callback_uses_costs_no_trace():
    f = tf.function(lambda it, r: tf.py_function(lambda: next(it) + r.randrange(1), [], tf.int32))
    sources = iter(range(9)), random.Random(0)
    assert [int(f(*sources)) for _ in range(3)] == [0, 1, 2]
    assert f.experimental_get_tracing_count() == 1


@pytest.mark.parametrize("kind", [types.SimpleNamespace, Mirrored])
def test_a_container_may_link_to_its_parent(kind):
    child = kind(rate=1.0)
    top = kind(child=child)
    child.parent = top
    f = tf.function(lambda t: ONE * t.child.rate)
    for rate in (2.0, 3.0):
        child.__setitem__("rate", rate) if isinstance(child, dict) else setattr(child, "rate", rate)
        assert float(f(top)) == rate


def test_retracing_names_the_attribute():
    f, thing = tf.function(lambda t: t.rate), Plain()
    with pytest.warns(UserWarning, match="`Plain.rate` of an argument changed"):
        for thing.rate in range(6):
            f(thing)


@dataclasses.dataclass
class FlavourType(tf.types.experimental.TraceType):
    flavour: str

    def __hash__(self):
        return hash(self.flavour)

    def is_subtype_of(self, other):
        return self.flavour.startswith(other.flavour)

    def placeholder_value(self, placeholder_context):
        return Fruit(self.flavour)

    def to_tensors(self, value):
        return [] if value.weight is None else [value.weight]

    def from_tensors(self, tensors):
        return Fruit(self.flavour, next(tensors))


@dataclasses.dataclass
class Fruit:
    flavour: str
    weight: object = None
    ignored: int = 0

    def __tf_tracing_type__(self, context):
        return FlavourType(self.flavour)


def test_equal_tracing_types_share_a_trace():
    f = tf.function(lambda fruit: (fruit.flavour, fruit.weight))
    fruits = [
        Fruit("sour", None, 1),
        Fruit("sour", None, 2),
        Fruit("sweet", ONE),
        Fruit("sweet", TWO),
    ]
    assert [f(fruit) for fruit in fruits] == [(x.flavour, x.weight) for x in fruits]
    assert f.experimental_get_tracing_count() == 2
    concrete = pickle.loads(pickle.dumps(f.get_concrete_function(fruits[2])))
    assert concrete(Fruit("sweetish", TWO)) == ("sweet", 2)
    with pytest.raises(TypeError, match="sour"):
        concrete(Fruit("sour", TWO))


def test_a_tracing_type_must_be_one():
    class Odd:
        def __tf_tracing_type__(self, context):
            return 3

    with pytest.raises(TypeError, match="Odd.__tf_tracing_type__ must return"):
        tf.function(lambda x: 0)(Odd())


def test_a_default_tensor_needs_no_spec():
    def f(x, y=TWO, *, z):
        return x * y + z

    assert float(tf.function(functools.partial(f, z=ONE), [tf.TensorSpec([])])(3)) == 7


@pytest.mark.parametrize("name", ["deque", "UserList", "list subclass", "Sequence", "values"])
def test_any_sequence_fits_a_list_in_a_signature(name):
    f = tf.function(lambda pair: pair[0] - pair[1], [[tf.TensorSpec([])] * 2])
    assert float(f(CONTAINERS[name](5, 2))) == 3


@pytest.mark.parametrize("name", ["UserDict", "ChainMap", "dict subclass", "Mapping that computes"])
def test_any_mapping_fits_a_dict_in_a_signature(name):
    f = tf.function(lambda x: x["a"] - x["b"], [dict.fromkeys("ab", tf.TensorSpec([]))])
    assert float(f(CONTAINERS[name](5, 2))) == 3


def test_static_shapes_pass_through_loose_signatures():
    loose = functools.partial(tf.function, input_signature=[tf.TensorSpec(None)])
    rows = loose(lambda x: tf.reshape(x, [-1, 3]))
    either = loose(lambda x: rows(x) if tf.reduce_sum(x) > 0 else -rows(x))
    like = loose(lambda x: tf.ones(tf.shape(x)[::-1]))

    @tf.function(input_signature=[tf.TensorSpec([4, 6]), tf.TensorSpec([None, 2])])
    def outer(x, y):
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = rows(x), either(x), like(y), rows.get_concrete_function()(x)
        assert [each.shape for each in results] == [[8, 3], [8, 3], [2, None], [8, 3]]
        return tape.gradient(results, x)

    assert outer(tf.ones([4, 6]), tf.ones([1, 2])).numpy().tolist() == [[3] * 6] * 4


@pytest.mark.parametrize("name", ["deque", "UserList", "UserDict", "ChainMap", "proxy", "values"])
def test_a_saved_function_takes_any_container(name, tmp_path):
    make, model = CONTAINERS[name], tf.Module()
    model.f = tf.function(lambda nest: (doubled(nest), Batch(ONE, TWO, "note")))
    model.f(make(ONE, ONE))
    tf.saved_model.save(model, tmp_path)
    assert numbers(tf.saved_model.load(tmp_path).f(make(TWO, ONE))) == [4, 2, 1, 2]


@pytest.mark.parametrize("name", ["list subclass", "Mapping that computes", "__tf_flatten__"])
def test_a_trace_that_depends_on_more_than_a_file_holds_is_not_saved(name, tmp_path):
    model = tf.Module()
    model.f = tf.function(lambda nest: 0)
    model.f(CONTAINERS[name](ONE, ONE))
    with pytest.warns(UserWarning, match="not saved: a SavedModel cannot hold"):
        tf.saved_model.save(model, tmp_path)


def test_the_variables_of_a_module_are_listed_anew():
    f, model = tf.function(lambda m: tf.add_n(list(m.variables))), tf.Module()
    model.inner, model.log = tf.Module(), []
    model.inner.weights = [tf.Variable(1.0)]
    results = []
    for change in (
        lambda: None,
        lambda: model.log.append(0),
        lambda: model.inner.weights.append(tf.Variable(2.0)),
        lambda: setattr(model, "bias", tf.Variable(4.0)),
    ):
        change()
        results.append(f(model))
    assert numbers(results) == [1, 1, 3, 7] and f.experimental_get_tracing_count() == 3
