"""Long chains and deep nests, on the main thread's stack and on a small one."""

import contextlib
import gc
import sys
import tempfile

import numpy as np
import pytest
from running import in_own_process, on_small_stack

import tracefn as tf

TOO_DEEP = (RecursionError, ValueError, tf.errors.ResourceExhaustedError)


def chain(x, count=100_000):
    for _ in range(count // 2):
        x = -tf.abs(x)
    return x


def value_and_gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return y.numpy().tolist(), tape.gradient(y, x).numpy().tolist()


@in_own_process
def test_a_chain_of_100_000_ops():
    def work():
        x, wanted = tf.constant([2.0, -3.0]), ([-2, -3], [-1, 1])
        assert value_and_gradient(chain, x) == wanted
        concrete = tf.function(chain, autograph=False).get_concrete_function(x)
        assert value_and_gradient(concrete, x) == wanted
        with tempfile.TemporaryDirectory() as folder:
            tf.export_graph_def(concrete, f"{folder}/chain.pb")
            loaded = tf.load_graph_def(f"{folder}/chain.pb")
        assert loaded(x)[0].numpy().tolist() == wanted[0]
        del concrete, loaded
        gc.collect()

    on_small_stack(work)


def recursions():
    one = tf.constant(1.0)

    @tf.function
    def on_a_tensor(x):
        return on_a_tensor(x - 1) if x > 0 else x

    @tf.function
    def on_a_number(n):
        return on_a_number(n + 1)

    @tf.function
    def through_a_callback(x):
        return tf.py_function(through_a_callback, [x], tf.TensorSpec([]))

    def new_functions(x):
        return tf.function(lambda x: new_functions(x))(x)

    def branches(x):
        return tf.cond(x > 0, lambda: branches(x), lambda: x)

    def loops(x):
        return tf.while_loop(lambda x: x > 0, lambda x: [loops(x)], [x])[0]

    @tf.custom_gradient
    def custom(x):
        return custom(x), lambda g: g

    class Converts:
        def __tf_tensor__(self, dtype=None, name=None):
            return tf.convert_to_tensor(self)

    return [
        lambda: on_a_tensor(one),
        lambda: on_a_number(0),
        lambda: through_a_callback(one),
        lambda: new_functions(one),
        lambda: branches(one),
        lambda: loops(one),
        lambda: tf.function(branches, autograph=False)(one),
        lambda: tf.function(loops, autograph=False)(one),
        lambda: custom(one),
        lambda: tf.abs(Converts()),
    ]


@pytest.mark.parametrize("stack", [256, 8192])
@in_own_process
def test_a_recursion_without_end_is_an_error(stack):
    def work():
        for recursion in recursions():
            with pytest.raises(TOO_DEEP):
                recursion()
            assert tf.executing_eagerly() and tf.function(tf.abs)(-1).numpy() == 1

    sys.setrecursionlimit(5000)
    on_small_stack(work, stack)


def as_call(inner):
    return lambda x: inner(x) + 1


def as_branch(inner):
    return lambda x: tf.cond(x > 0, lambda: inner(x) + 1, lambda: x)


def as_loop(inner):
    return lambda x: tf.while_loop(lambda y: y <= x, lambda y: [inner(y) + 1], [x])[0]


@pytest.mark.parametrize("stack", [256, 8192])
@pytest.mark.parametrize("wrap", ["as_call", "as_branch", "as_loop"])
@in_own_process
def test_graphs_nest_up_to_a_limit(wrap, stack):
    def work():
        x, levels = tf.constant(1.0), [lambda x: x + 1]
        with pytest.raises(ValueError, match="nested more than"):
            for _ in range(100_000):
                function = tf.function(globals()[wrap](levels[-1]), autograph=False)
                levels.append(function.get_concrete_function(x))
        assert len(levels) > 50
        with contextlib.suppress(*[tf.errors.ResourceExhaustedError] * (stack < 8192)):
            assert levels[-1](x).numpy() == len(levels) + 1
            assert str(levels[-1].graph) and levels[-1].explain()
        while levels:  # The last one frees all the graphs.
            levels.pop(0)

    on_small_stack(work, stack)


@in_own_process
def test_a_switch_of_many_branches():
    branches = [lambda i=i: tf.constant(i) * 2 for i in range(3000)]
    switch = tf.function(lambda i: tf.switch_case(i, branches), autograph=False)
    assert on_small_stack(lambda: switch(np.int32(2998)).numpy()) == 5996
