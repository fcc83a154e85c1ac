import collections
import copy
import dataclasses
import enum
import functools
import gc
import inspect
import subprocess
import sys
import threading
import warnings
import weakref

import numpy as np
import pytest

import tracefn as tf

Pair = collections.namedtuple("Pair", "a b")
Mode = enum.IntEnum("Mode", "FAST SLOW")
ONE = tf.constant(1)
pytestmark = pytest.mark.filterwarnings("ignore:.*was traced 5 times")


@dataclasses.dataclass(frozen=True)
class Config:
    depth: object


class Thing:
    def method(self):
        return 1


def values(nest):
    return tf.nest.map_structure(lambda t: t if t is None else np.asarray(t).tolist(), nest)


def test_each_kind_of_argument_has_a_trace_of_its_own():
    things, variables = [Thing(), Thing()], [tf.Variable(1), tf.Variable(1)]

    def arguments():
        yield from (None, 1, 1.0, True, 0.0, -0.0, float("nan"), 2**70, 2**71, "1", b"1", "é", 1j)
        yield from ([1], (1,), [[1]], [[], 1], Pair(1, 2), (1, 2), {1}, range(1), slice(1))
        yield from ({"a": 1}, {"b": 1}, {1: 1}, {np.int64(1): 1}, {np.int64(2): 1})
        yield from (collections.OrderedDict(a=1), Config(1), Config(2), Config(ONE), Mode.FAST)
        yield from (tf.int32, tf.int64, tf.TensorShape([1]), ONE, tf.ones([1]), tf.ones([2]))
        yield from (*things, *variables, things[0].method, things[1].method, [variables[0]])

    f = tf.function(lambda x: 0)
    for count, argument in enumerate(arguments(), 1):
        f(argument)
        assert f.experimental_get_tracing_count() == count, argument
    for argument in arguments():
        f(argument)
    assert f.experimental_get_tracing_count() == count


def test_arrays_share_the_trace_of_tensors():
    f = tf.function(lambda x: x[0] * 2)
    given = [tf.constant(1.0), np.float32(2), np.array(3, np.float32)]
    assert [float(f([each])) for each in given] == [2, 4, 6]
    assert f.experimental_get_tracing_count() == 1


def mixed(a, /, b, c=3, *rest, d, e=ONE, **more):
    return [a, b, c, *rest, d, e, *more.values()]


@pytest.mark.parametrize("wrap", [int, tf.constant])
def test_arguments_bind_as_in_python(wrap):
    f = tf.function(mixed)
    calls = [
        ((1, 2), {"d": 4}),
        ((1,), {"d": 4, "b": 2}),
        ((1,), {"e": 9, "c": 7, "d": 4, "b": 2}),
        ((1, 2, 3, 4, 5), {"d": 6}),
        ((1, 2), {"z": 7, "d": 4, "a": 8}),
        ((1, 2), {"a": 8, "d": 4, "z": 7}),
    ]
    for args, kwargs in calls * 2:
        got = f(*map(wrap, args), **{name: wrap(value) for name, value in kwargs.items()})
        assert values(got) == list(map(int, mixed(*args, **kwargs)))
    assert f.experimental_get_tracing_count() == 5
    for args, kwargs in [((1, 2), {}), ((1, 2), {"b": 2, "d": 4}), ((), {"a": 1, "b": 2, "d": 4})]:
        with pytest.raises(TypeError, match="mixed"):
            f(*args, **kwargs)


def python_calls(action):
    seen = []
    sys.setprofile(lambda frame, event, _: event == "call" and seen.append(frame.f_code.co_name))
    try:
        action()
    finally:
        sys.setprofile(None)
    return seen[1:]


def test_a_cached_call_runs_no_python():
    f, v = tf.function(lambda x, v, scale=2, *, tag=None: (x[0] * scale, v + 1)), tf.Variable(1)
    concrete = tf.function(lambda x: -x).get_concrete_function(ONE)

    counter, pair = Counter(), Pair(ONE, 1)

    def call():
        counter.add(ONE)
        f([ONE], v, tag="a")[0].numpy()
        f(pair, v)
        concrete(x=ONE)

    assert python_calls(call)
    assert not python_calls(call)


@pytest.mark.parametrize(
    "result", [None, 1, (), (1,), [1, 2.5], (1, None), {"b": [1], "a": "s"}, Pair(1, {"k": 2})]
)
def test_results_keep_their_structure(result):
    f = tf.function(lambda: result)
    want = values(tf.nest.map_structure(lambda x: x if x is None else tf.constant(x), result))
    for _ in range(2):
        assert repr(values(f())) == repr(want)


def test_a_result_that_is_no_tensor_is_named():
    with pytest.raises(TypeError, match="returned a Thing"):
        tf.function(lambda: [Thing()])()


def test_other_callables():
    class Scale:
        factor = 3

        def __call__(self, x):
            return x * self.factor

        @tf.function
        @staticmethod
        def twice(x):
            return x * 2

        @classmethod
        @tf.function
        def shift(cls, x):
            return x + cls.factor

    assert int(tf.function(Scale())(ONE)) == 3
    assert int(tf.function(functools.partial(lambda a, b: a - b, b=5))(ONE)) == -4
    assert int(tf.function(tf.function(abs))(-ONE)) == 1
    assert (int(Scale().twice(ONE)), int(Scale.shift(ONE))) == (2, 4)
    assert inspect.signature(tf.function(mixed)) == inspect.signature(mixed)


class Counter:
    def __init__(self):
        self.total = None

    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
    def add(self, step):
        if self.total is None:
            self.total = tf.Variable(0)
        return self.total.assign_add(step)


def test_methods_have_a_cache_for_each_instance_held_weakly():
    first, second = Counter(), Counter()
    assert values([first.add(2), second.add(step=5), first.add(ONE)]) == [2, 5, 3]
    assert first.add == first.add != second.add
    assert list(inspect.signature(first.add).parameters) == ["step"]
    references = weakref.ref(first), weakref.ref(first.add.get_concrete_function())
    del first
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert int(Counter().add.get_concrete_function()(4)) == 4


def test_a_traced_method_may_be_an_argument():
    counter, apply = Counter(), tf.function(lambda method, x: method(x))
    counter.add(1)
    assert values(
        [apply(counter.add, ONE), apply.get_concrete_function(counter.add, ONE)(x=2)]
    ) == [2, 4]
    assert apply.experimental_get_tracing_count() == 1


def test_a_dead_argument_takes_its_traces_with_it():
    f = tf.function(lambda thing, v: v + thing.number)
    for number in range(20):
        thing = Thing()
        thing.number = number
        assert int(f(thing, tf.Variable(number))) == 2 * number
        del thing
    assert f.pretty_printed_concrete_signatures() == ""


def test_input_signature_with_nests():
    signature = [{"w": tf.TensorSpec([None]), "b": (tf.TensorSpec([], name="bias"),)}]
    f = tf.function(lambda p, scale=2: p["w"] * scale + p["b"][0], signature)
    assert values(f({"b": [1], "w": [1, 2]})) == [3, 5]
    assert values(f({"w": np.ones(1), "b": (tf.Variable(1.0),)})) == [3]
    assert [x.name for x in f.get_concrete_function().inputs] == ["p_w:0", "bias:0"]
    assert f.experimental_get_tracing_count() == 1
    with pytest.raises(TypeError, match=r"p\['w'\].*shape \(\)"):
        f({"b": [1], "w": 1})
    with pytest.raises(TypeError, match="'b'"):
        f({"w": [1]})
    with pytest.raises(TypeError, match="no spec.*scale"):
        f({"b": [1], "w": [1]}, tf.constant(2.0))


def test_a_signature_is_checked_when_an_outer_trace_cannot_tell():
    inner = tf.function(lambda x: tf.shape(x), [tf.TensorSpec([2])])
    outer = tf.function(lambda x: inner(x), [tf.TensorSpec([None])])
    assert values(outer([1, 2])) == [2]
    with pytest.raises(tf.errors.InvalidArgumentError):
        outer([1, 2, 3])


def test_the_most_specific_trace_is_used():
    f = tf.function(lambda x: str(x.shape))
    for shape in (None, [None, 2], [None, None]):
        f.get_concrete_function(tf.TensorSpec(shape))
    got = [f(tf.ones(shape)).numpy() for shape in ([1], [1, 2], [1, 3], [1, 2])]
    assert got == [b"<unknown>", b"(None, 2)", b"(None, None)", b"(None, 2)"]


def test_a_concrete_function_checks_its_arguments():
    v = tf.Variable(1.0)
    f = tf.function(lambda x, power, table: {"y": x**power * v + table["k"]})
    spec = tf.TensorSpec([None], name="base")
    concrete = f.get_concrete_function(spec, 2, {"k": tf.TensorSpec([])})
    assert values(concrete([3], table={"k": 1})) == {"y": [10]}
    assert values(concrete(base=[2], table_k=0)) == {"y": [4]}
    assert concrete.variables[0] is v and len(concrete.inputs) == 3
    assert concrete.structured_input_signature[0][:2] == (spec, 2)
    assert concrete.structured_outputs["y"].shape == [None]
    assert "power: 2" in f.pretty_printed_concrete_signatures()
    with pytest.raises(TypeError, match="`power` must be 2, but is 3"):
        concrete([3], 3, {"k": 1})
    with pytest.raises(TypeError, match="`x` must fit"):
        concrete(tf.ones([1, 1]), 2, {"k": tf.ones([])})
    with pytest.raises(TypeError, match="missing.*table"):
        concrete([3])


def test_the_graph_shows_ops_and_names():
    def f(x):
        with tf.name_scope("layer"):
            return tf.reduce_sum(tf.add(x, 1, name="shifted"), keepdims=True)

    concrete = tf.function(f).get_concrete_function(tf.TensorSpec([2]))
    add = concrete.graph.get_operation_by_name("layer/shifted")
    assert add.type == "AddV2" and add.inputs[0].name == "x:0" and add.outputs[0].op is add
    assert concrete.outputs[0].op.get_attr("keep_dims") is True
    assert "AddV2" in str(concrete.graph) and "CPU" in concrete.explain()


def test_nested_functions_see_the_outer_trace():
    @tf.function
    def outer(x):
        inner = tf.function(lambda y: x * y)
        return inner(2) + inner(x)

    assert values([outer(tf.constant(n)) for n in (3, 4)]) == [15, 24]


def test_endless_recursion_is_an_error():
    f = tf.function(lambda x: f(x))
    with pytest.raises(ValueError, match="calls itself"):
        f(ONE)


def test_a_failed_trace_raises_the_users_exception_and_is_forgotten():
    problems = [KeyError("first")]

    @tf.function(autograph=False)
    def f():
        if problems:
            raise problems.pop()
        return 1

    with pytest.raises(KeyError) as caught:
        f()
    assert caught.traceback[-1].name == "f" and tf.executing_eagerly() and int(f()) == 1


def test_a_run_time_failure_gives_the_line_and_shapes():
    f = tf.function(lambda a, b: a @ b, [tf.TensorSpec([None, None])] * 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"function_test\.py:\d+.*\[2, 3\]"):
        f(tf.ones([2, 3]), tf.ones([2, 3]))


def test_clearing_and_running_eagerly():
    seen = []
    f = tf.function(lambda: seen.append(tf.executing_eagerly()))
    f(), f(), f.clear_cache(), f()
    tf.config.run_functions_eagerly(True)
    try:
        f()
    finally:
        tf.config.run_functions_eagerly(False)
    f()
    assert seen == [False, False, True]


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (
            lambda n: {"rate": n / 10},
            r"`x\['rate'\]` is a Python float and changed from 0.3 to 0.4",
        ),
        (lambda n: tf.ones([n]), r"from \(3,\) to \(4,\).*reduce_retracing"),
        (lambda n: [ONE] * n, "a list of 3 to a list of 4"),
        (lambda n: Thing(), "different Thing"),
    ],
)
def test_retracing_warns_once(make, text):
    f = tf.function(lambda same, x: same)
    with pytest.warns(UserWarning, match=text) as caught:
        for n in range(12):
            f(ONE, make(n))
    assert [warning.filename for warning in caught] == [__file__]


def test_occasional_tracing_does_not_warn():
    f = tf.function(lambda n: n)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [int(f(n // 3)) for n in range(30)][-1] == 9


def test_threads_share_one_trace():
    barrier, results = threading.Barrier(4), []
    f = tf.function(lambda x: tf.reduce_sum(x @ x))

    def work():
        barrier.wait()
        results.extend(float(f(tf.ones([128, 128]))) for _ in range(20))

    threads = [threading.Thread(target=work) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert results == [128.0**3] * 80 and f.experimental_get_tracing_count() == 1


EXIT_WHILE_BUSY = """
import threading, tracefn as tf
started, x = threading.Event(), tf.ones([200, 200])
f = tf.function(lambda: {}, autograph=False)
def work():
    while True:
        f()
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""


@pytest.mark.parametrize(
    "body", ["x @ x", "tf.py_function(lambda: sum(range(10**5)), [], tf.int64)"]
)
def test_exit_is_clean_while_a_daemon_thread_computes(body):
    done = subprocess.run([sys.executable, "-c", EXIT_WHILE_BUSY.format(body)], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"input_signature": tf.TensorSpec([])}, TypeError),
        ({"input_signature": [tf.float32]}, TypeError),
        ({"jit_compile": True, "experimental_compile": False}, ValueError),
        ({"func": 3}, TypeError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error):
        tf.function(**options)


@dataclasses.dataclass
class Derived:
    x: object

    def __post_init__(self):
        self.twice = self.x * 2

    @functools.cached_property
    def square(self):
        return self.x * self.x


def test_attributes_of_a_dataclass_that_are_not_fields_are_never_stale():
    @tf.function
    def f(value):
        total = value.square
        for _ in tf.range(2):
            value = Derived(value.twice + 1)
        return Derived(total + value.square)

    for x in (1, 5):
        value = Derived(tf.constant(x))
        assert int(value.square) == x * x
        assert int(f(value).twice) == 2 * (x * x + (4 * x + 3) ** 2)
    assert f.experimental_get_tracing_count() == 1


def test_a_deep_copy_traces_its_own_object():
    class Model(tf.Module):
        def __init__(self):
            self.w = tf.Variable(1)
            self.scale = tf.function(self._scale)

        def _scale(self, x):
            return self.w * x

    model = Model()
    model.scale(ONE)
    target = copy.deepcopy(model)
    target.w.assign(3)
    assert (int(model.scale(ONE)), int(target.scale(ONE))) == (1, 3)


def test_a_wrapper_with_parameters_of_its_own_binds_by_those():
    def scale(x, factor):
        return x * factor

    @functools.wraps(scale)
    def double(x):
        return scale(x, 2)

    assert int(tf.function(double)(ONE)) == 2
