import copy
import gc
import threading
import weakref

import numpy as np
import pytest

import tracefn as tf


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return tf.function if request.param == "traced" else lambda f: f


def test_nests_in_and_out(mode):
    def body(table, row):
        assert row.shape == (2,) and tf.executing_eagerly()
        return {"sum": table["a"] + table["b"][0], "rest": (row.numpy().max(), "text")}

    def f(x):
        types = {"sum": tf.int32, "rest": (tf.float32, tf.string)}
        return tf.py_function(body, [{"b": [x], "a": 1}, [x, 7]], types)

    out = mode(f)(tf.constant(2))
    assert (int(out["sum"]), [t.numpy() for t in out["rest"]]) == (3, [7.0, b"text"])


def test_the_decorator_form(mode):
    @tf.py_function(Tout=tf.float32)
    def scale(x, *, by):
        return x.numpy() * by.numpy()

    assert float(mode(lambda x: scale(x, by=3.0))(tf.constant(2.0))) == 6


@pytest.mark.parametrize(
    ("result", "types"),
    [
        ((1, 2, 3), [tf.int32, tf.int32]),
        (1, [tf.int32, tf.int32]),
        (1, []),
        (None, tf.int32),
        (1.5, tf.int32),
        (tf.constant(1.0), tf.int32),
        ({"b": 1}, {"a": tf.int32}),
        ([1, 2], tf.TensorSpec([3], tf.int32)),
    ],
)
def test_a_wrong_result_names_the_callback(mode, result, types):
    f = mode(lambda: tf.py_function(lambda: result, [], types, name="culprit"))
    line = r"callbacks_test\.py:\d+.*" if mode is tf.function else ""
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{line}culprit"):
        f()


@pytest.mark.parametrize("error", [LookupError("lost"), KeyboardInterrupt()])
def test_the_very_exception_reaches_the_caller(mode, error):
    def fail_on_one(x):
        if x == 1:
            raise error
        return x

    f = mode(lambda x: tf.py_function(fail_on_one, [x], tf.int32))
    with pytest.raises(type(error)) as caught:
        f(tf.constant(1))
    assert caught.value is error and "fail_on_one" in [entry.name for entry in caught.traceback]
    assert int(f(tf.constant(2))) == 2


def test_numpy_function_may_write_to_its_arrays(mode):
    def clear(array, scalar):
        assert type(scalar) is np.ndarray
        array[:] = 0
        return array

    x = tf.ones([5000])
    out = mode(lambda x: tf.numpy_function(clear, [x, 1], tf.float32))(x)
    assert (float(tf.reduce_sum(out)), float(tf.reduce_sum(x))) == (0, 5000)


def test_set_shape_is_checked():
    @tf.function
    def f(n):
        y = tf.py_function(lambda n: tf.range(n), [n], tf.int32)
        y.set_shape([2])
        assert y.shape == [2]
        return y

    assert f(tf.constant(2)).shape == [2]
    with pytest.raises(tf.errors.InvalidArgumentError):
        f(tf.constant(3))


def test_a_callback_outlives_the_inner_function_that_made_it():
    outer = tf.function(lambda x: tf.function(lambda: tf.py_function(lambda t: -t, [x], x.dtype))())
    concrete = outer.get_concrete_function(tf.TensorSpec([]))
    del outer
    gc.collect()
    assert float(concrete(tf.constant(2.0))) == -2


class Model:
    def __init__(self):
        self.own = tf.function(lambda: tf.py_function(self.look_up, [], tf.int32))

    def look_up(self):
        return 3

    @tf.function
    def method(self):
        return tf.py_function(self.look_up, [], tf.int32)


@pytest.mark.parametrize("name", ["own", "method"])
def test_a_cycle_through_a_callback_is_collected(name):
    model = Model()
    for _ in range(2):
        assert int(getattr(model, name)()) == 3
        gc.collect()
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_an_object_with_a_traced_callback_can_be_copied():
    model = Model()
    del model.own
    model.method()
    other = copy.deepcopy(model)
    del model
    gc.collect()
    assert int(other.method()) == 3


def test_callbacks_nest_on_several_threads():
    barrier, results = threading.Barrier(3, timeout=60), []

    def meet(x):
        barrier.wait()
        return x + 1, threading.get_ident()

    inner = tf.function(lambda x: tf.py_function(meet, [x], [tf.int32, tf.uint64]))
    outer = tf.function(lambda x: tf.py_function(inner, [x], [tf.int32, tf.uint64]))

    def work(n):
        value, thread = outer(tf.constant(n))
        results.append((int(value), int(thread) == threading.get_ident()))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sorted(results) == [(1, True), (2, True), (3, True)]


def test_a_symbolic_result_is_refused():
    f = tf.function(lambda x: tf.py_function(lambda: x, [], tf.int32))
    with pytest.raises((TypeError, ValueError, tf.errors.OpError), match="symbolic"):
        f(tf.constant(1))


@pytest.mark.parametrize(
    "arguments", [(abs, [1]), (abs, tf.constant([1]), tf.int32), (abs, [], 0.5)]
)
def test_bad_arguments(arguments):
    with pytest.raises(TypeError):
        tf.py_function(*arguments)


@pytest.mark.parametrize("items", [[], [2.0], [2.0, 1.0]])
@pytest.mark.parametrize("body", [lambda x: list(x.numpy()), lambda x: [x]])
def test_a_list_of_one_element_may_be_the_result_itself(mode, items, body):
    f = mode(lambda x: tf.py_function(body, [x], tf.TensorSpec([None], tf.float32)))
    assert f(tf.constant(items, tf.float32)).numpy().tolist() == items


def test_no_results_are_the_same_in_each_form():
    seen = []
    assert tf.numpy_function(seen.append, [1], []) is None
    assert tf.numpy_function(Tout=[])(seen.append)(2) is None
    assert tf.py_function(seen.append, [3], []) == tf.py_function(Tout=[])(seen.append)(4) == []
    assert list(map(int, seen)) == [1, 2, 3, 4]
