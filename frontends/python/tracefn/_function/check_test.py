import os
import subprocess
import sys

import pytest

import tracefn as tf
from tracefn._autograph._testing import plain


@pytest.fixture(autouse=True)
def checking():
    tf.config.check_functions(True)
    yield
    tf.config.check_functions(False)


def test_a_faithful_function_has_its_effects_once():
    total = tf.Variable(0.0)

    @tf.function
    def f(xs):
        seen = []
        for x in xs:
            total.assign_add(x)
            seen.append(x * tf.random.uniform([]))
        return {"seen": seen, "count": 2, "nothing": None, "total": total}

    first, second = f(tf.constant([1.0, 2.0])), f(tf.constant([1.0, 2.0]))
    assert plain(total) == 6.0
    assert plain(first["seen"]) != plain(second["seen"])


def test_imaginary_parts_are_compared():
    turn = [1j]
    f = tf.function(lambda z: z + tf.constant([0j, turn[0]]))
    f(tf.constant(1j))
    turn[0] = 2j
    with pytest.raises(AssertionError, match=r"\[1\]"):
        f(tf.constant(1j))


def test_stale_state_is_named():
    class Model:
        rate = None

        @tf.function
        def step(self, x):
            return [x, x * self.rate]

    model = Model()
    model.rate = 0.5
    model.step(tf.constant([0.0, 2.0]))
    model.rate = 0.25
    message = r"the result\[1\] at \[1\] is 0.5 eagerly but 1 .*`self.rate` was 0.5 and is now 0.25"
    with pytest.raises(AssertionError, match=message):
        model.step(tf.constant([0.0, 2.0]))


def test_a_replaced_variable_is_found():
    holder = [tf.Variable(0, name="old")]
    bump = tf.function(lambda: holder[0].assign_add(1, read_value=False))
    bump()
    old, holder[0] = holder[0], tf.Variable(0, name="new")
    with pytest.raises(AssertionError, match="the variable `old` is 1 eagerly but 2"):
        bump()
    assert plain([old, holder[0]]) == [2, 0]


def test_errors_are_compared():
    limit = 5

    @tf.function
    def f(x):
        assert x < limit, "too large"

    with pytest.raises(tf.errors.InvalidArgumentError, match="too large"):
        f(tf.constant(7))
    limit = 1
    with pytest.raises(AssertionError, match="only the eager call raised.*`limit` was 5"):
        f(tf.constant(3))


def test_an_error_of_one_run_is_the_cause_and_an_interrupt_passes():
    errors, total = [], tf.Variable(0)

    @tf.function
    def f():
        total.assign_add(1)
        if errors:
            raise errors[0]

    f()
    errors.append(KeyError("lost"))
    with pytest.raises(AssertionError, match="check_test.py:.*only the eager call") as caught:
        f()
    assert caught.value.__cause__ is errors[0]
    errors[0] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        f()
    assert plain(total) == 2


def test_an_optimizer_takes_one_step_for_each_call():
    def train():
        weight, optimizer = tf.Variable(1.0), tf.optimizers.Adam(0.1)
        step = tf.function(lambda: optimizer.apply_gradients([(weight * weight, weight)]))
        step(), step(), step()
        return plain([weight, optimizer.iterations])

    checked = train()
    tf.config.check_functions(False)
    assert checked == train()


def test_arrays_and_structures_are_compared():
    value, result = "a", None
    f = tf.function(lambda: (tf.TensorArray(tf.string, 3).write(1, value), result))
    f()
    value = "b"
    with pytest.raises(AssertionError, match=r'result\[0\]\[1\] is "b" eagerly but "a"'):
        f()
    value, result = "a", [1]
    with pytest.raises(AssertionError, match=r"result\[1\] is \[1\] eagerly but None"):
        f()


def test_the_environment_variable():
    program = "import tracefn as tf; n = 1; f = tf.function(lambda: n); f(); n = 2; f()"
    environment = {**os.environ, "TRACEFN_CHECK": "1"}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert b"`n` was 1 and is now 2" in result.stderr


@pytest.mark.parametrize(
    "draw",
    [
        tf.random.uniform,
        tf.random.normal,
        tf.random.truncated_normal,
        lambda shape: tf.random.categorical(tf.zeros([*shape, 1000]), 1),
        lambda _: tf.random.shuffle(tf.range(100)),
        lambda shape: tf.py_function(lambda: tf.random.uniform(shape), [], tf.float32),
    ],
)
def test_each_kind_of_draw_is_the_same_in_both_runs(draw):
    f = tf.function(lambda: draw([4]))
    assert plain(f()) != plain(f())
